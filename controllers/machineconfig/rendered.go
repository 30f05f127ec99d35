package machineconfig

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigs,verbs=get

const profilingVariable = "ENABLE_PROFILE_UNIX_SOCKET"

// rendered is the systemd units of a MachineConfig, which every version of Ignition spells alike.
type rendered struct {
	Spec struct {
		Config struct {
			Systemd struct {
				Units []unit `json:"units"`
			} `json:"systemd"`
		} `json:"config"`
	} `json:"spec"`
}

// unit is a systemd unit, or a drop-in of one.
type unit struct {
	Name     string `json:"name"`
	Contents string `json:"contents"`
	Dropins  []unit `json:"dropins"`
}

func getRendered(ctx context.Context, reader client.Reader, name string) (*rendered, error) {
	var object unstructured.Unstructured
	object.SetGroupVersionKind(machineConfiguration.WithKind("MachineConfig"))
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, &object); err != nil {
		return nil, err
	}
	config := &rendered{}
	return config, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, config)
}

// profiling reports whether CRI-O starts with its profiling on. systemd reads the unit
// and then its drop-ins in order of name, and the last assignment holds.
func (r *rendered) profiling() (on bool) {
	var files, dropins []unit
	for _, u := range r.Spec.Config.Systemd.Units {
		if u.Name == "crio.service" {
			files, dropins = append(files, u), append(dropins, u.Dropins...)
		}
	}
	slices.SortStableFunc(dropins, func(a, b unit) int { return strings.Compare(a.Name, b.Name) })
	for _, file := range append(files, dropins...) {
		on = file.profilingAfter(on)
	}
	return on
}

var unquote = strings.NewReplacer(`"`, "", `'`, "")

// profilingAfter returns the switch's state after this file, given that before it.
func (u unit) profilingAfter(on bool) bool {
	for line := range strings.Lines(strings.ReplaceAll(u.Contents, "\\\n", " ")) {
		key, value, _ := strings.Cut(line, "=")
		if strings.TrimSpace(key) != "Environment" {
			continue
		}
		assignments := strings.Fields(unquote.Replace(value))
		if len(assignments) == 0 {
			on = false // An empty value clears the environment.
		}
		for _, assignment := range assignments {
			if setting, ok := strings.CutPrefix(assignment, profilingVariable+"="); ok {
				on, _ = strconv.ParseBool(setting)
			}
		}
	}
	return on
}
