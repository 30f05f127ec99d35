package diagnosis

import (
	"fmt"
	"slices"
	"testing"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
)

func TestCausesFromAStatusJoinAReport(t *testing.T) {
	cart := func(node string) v1alpha2.Cause {
		return v1alpha2.Cause{Kind: string(LogFlood), Node: node, Culprit: v1alpha2.Culprit{Kind: v1alpha2.CulpritPod, Name: "cart-" + node, Owner: "DaemonSet/cart"}}
	}
	runtime := v1alpha2.Culprit{Kind: v1alpha2.CulpritDaemon, Name: "containerd"}
	r := &Report{
		Causes: []Cause{
			{Kind: RuntimeUnanswered, Node: "stuck", Culprit: runtime},
			{Kind: LogFlood, Node: "fetched", Culprit: cart("fetched").Culprit, Evidence: []Evidence{{Says: "It grew."}}},
		},
		Findings: []Finding{{Kind: WaitingOnRuntime, Node: "stuck"}, {Kind: Restarted, Node: "other"}},
	}
	r.Nodes = []*analysis.Node{{Name: "stuck"}, {Name: "down"}}
	r.Notes = r.noteOnEmptyNodes()
	r.AddStatus([]v1alpha2.Cause{{Kind: "Newer", Node: "a"}, cart("a"), cart("b"), {Kind: string(DaemonStopped), Node: "stuck", Culprit: runtime}})

	var got []string
	for _, c := range r.Causes {
		got = append(got, fmt.Sprint(c.Kind, c.Nodes(), len(c.Evidence)))
	}
	if want := []string{"DaemonStopped[stuck] 0", "LogFlood[fetched a b] 1", "Newer[a] 0"}; !slices.Equal(got, want) || r.Verdict != CauseFound {
		t.Errorf("the verdict is %s, and the causes %q, want %q", r.Verdict, got, want)
	}
	if want := []string{"There is nothing to judge by for 1 of 2 nodes: down."}; !slices.Equal(r.Notes[1:], want) {
		t.Errorf("the notes are %q", r.Notes)
	}
	if _, others := r.SplitFindings(); len(others) != 1 || others[0].Node != "other" {
		t.Errorf("the findings beside the causes are %+v", others)
	}
}
