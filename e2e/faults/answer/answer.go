// Package answer says what a diagnosis of a staged fault must name, and judges one.
// It needs no cluster, so it also judges the runs that were saved.
package answer

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// File holds a [Key], beside a saved run.
const File = "expected.json"

// Key is the right answer for one run.
type Key struct {
	// Nodes are those that were staged, healthy or not. The run's other nodes are their peers.
	Nodes []string `json:"nodes"`
	// Faults is empty for a healthy fleet.
	Faults []Fault `json:"faults"`
}

// Fault is what one cause must name. The kind of the cause is not judged.
type Fault struct {
	Node string `json:"node"`
	// AnyOf has several entries only where the one culprit goes by several names.
	AnyOf []Culprit `json:"anyOf"`
	// Calls is set where the node's own evidence is out of reach. The cause must then name one of these
	// CRI methods, and it is enough to blame the runtime.
	Calls []string `json:"calls,omitempty"`
}

// Culprit is a pattern for a [v1alpha2.Culprit]. An empty field fits anything.
type Culprit struct {
	Kind      v1alpha2.CulpritKind `json:"kind"`
	Namespace string               `json:"namespace,omitempty"`
	// Name is a pattern, as in [path.Match]. A program may also be named by its path.
	Name  string `json:"name,omitempty"`
	Owner string `json:"owner,omitempty"`
}

func (c Culprit) String() string {
	return strings.Join(strings.Fields(fmt.Sprint(c.Kind, " ", c.Owner, " ", c.Name)), " ")
}

func (c Culprit) fits(got v1alpha2.Culprit) bool {
	name := got.Name
	if c.Kind != v1alpha2.CulpritMount && c.Kind != v1alpha2.CulpritImage {
		name = path.Base(name)
	}
	named, _ := path.Match(c.Name, name) // A bad pattern fits nothing.
	return c.Kind == got.Kind && (c.Name == "" || named) &&
		(c.Namespace == "" || c.Namespace == got.Namespace) && (c.Owner == "" || c.Owner == got.Owner)
}

func (f Fault) namedBy(cause diagnosis.Cause) bool {
	if !slices.Equal(cause.Nodes(), []string{f.Node}) || !slices.ContainsFunc(f.AnyOf, func(c Culprit) bool { return c.fits(cause.Culprit) }) {
		return false
	}
	text := cause.Message
	for _, evidence := range cause.Evidence {
		text += "\n" + evidence.Says
	}
	return len(f.Calls) == 0 || slices.ContainsFunc(f.Calls, func(call string) bool { return strings.Contains(text, call) })
}

// On returns the key for one of the nodes, diagnosed alone.
func (k Key) On(node string) Key {
	return Key{Nodes: []string{node}, Faults: slices.DeleteFunc(slices.Clone(k.Faults), func(f Fault) bool { return f.Node != node })}
}

// Check returns nil if the first causes, one for each fault, name the faults' nodes and culprits.
// A healthy fleet must have no cause at all.
func (k Key) Check(causes []diagnosis.Cause) error {
	if len(k.Faults) == 0 {
		return k.CheckCount(causes)
	}
	first := causes[:min(len(causes), len(k.Faults))]
	for _, fault := range k.Faults {
		if !slices.ContainsFunc(first, fault.namedBy) {
			want := fmt.Sprintf("%v on %s", fault.AnyOf, fault.Node)
			if len(fault.Calls) > 0 {
				want += fmt.Sprintf(" and one of the calls %v", fault.Calls)
			}
			return fmt.Errorf("want %s, got %s", want, Describe(causes))
		}
	}
	return nil
}

// CheckCount returns nil if there are as many causes as faults.
func (k Key) CheckCount(causes []diagnosis.Cause) error {
	if len(causes) != len(k.Faults) {
		return fmt.Errorf("want %d causes, got %s", len(k.Faults), Describe(causes))
	}
	return nil
}

// Describe lists causes on one line.
func Describe(causes []diagnosis.Cause) string {
	if len(causes) == 0 {
		return "no cause"
	}
	var parts []string
	for _, c := range causes {
		parts = append(parts, fmt.Sprintf("%s: %s %s on %s", c.Kind, c.Culprit.Kind, c.Culprit, strings.Join(c.Nodes(), ",")))
	}
	return strings.Join(parts, "; ")
}

// Write stores the key in a file.
func (k Key) Write(file string) error {
	data, err := json.MarshalIndent(k, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, append(data, '\n'), 0o644)
}
