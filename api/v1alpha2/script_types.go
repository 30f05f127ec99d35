package v1alpha2

import (
	"path/filepath"
	"regexp"
	"strings"
)

// ScriptName names a script, and its folder among a node's files.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9._]*[a-z0-9])?$`
type ScriptName string

// The scripts that the runner has built in.
const (
	// ScriptMetrics samples the node's processes, CPU, memory, interrupts and I/O.
	ScriptMetrics ScriptName = "metrics"
	// ScriptNetworkMetrics samples the node's network stack.
	ScriptNetworkMetrics ScriptName = "network-metrics"
)

// BuiltIn reports whether the runner has the script.
func (n ScriptName) BuiltIn() bool { return n == ScriptMetrics || n == ScriptNetworkMetrics }

// maxScriptName is the limit in ScriptName's marker.
const maxScriptName = 63

var notInScriptName = regexp.MustCompile(`[^-a-z0-9._]+`)

// Valid applies the rule on a script's name where there is no API server to do it.
func (n ScriptName) Valid() bool {
	name := string(n)
	return name != "" && len(name) <= maxScriptName && !notInScriptName.MatchString(name) && strings.Trim(name, "-._") == name
}

// ScriptNameOf names a file's script after it, and never like a built-in one.
func ScriptNameOf(file string) ScriptName {
	base := strings.ToLower(filepath.Base(file))
	base = notInScriptName.ReplaceAllString(strings.TrimSuffix(base, filepath.Ext(base)), "-")
	name := ScriptName(strings.Trim(base[:min(len(base), maxScriptName)], "-._"))
	if name == "" || name.BuiltIn() {
		return ScriptName(strings.TrimSuffix("own-"+string(name), "-"))
	}
	return name
}

// Script is one of the administrator's scripts.
// +kubebuilder:validation:XValidation:rule="!(self.name in ['metrics', 'network-metrics'])",fieldPath=".name",message="is the name of a built-in script; pick another"
type Script struct {
	// name is what a Run asks for.
	// +required
	Name ScriptName `json:"name"`
	// configMap holds the script's text.
	// +required
	ConfigMap ConfigMapKey `json:"configMap"`
}

// ConfigMapKey is one value of a ConfigMap in the operator's namespace.
type ConfigMapKey struct {
	// name is the ConfigMap's name.
	// +required
	Name ObjectName `json:"name"`
	// key is the value's key.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-._a-zA-Z0-9]+$`
	Key string `json:"key"`
}
