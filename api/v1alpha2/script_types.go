package v1alpha2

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
