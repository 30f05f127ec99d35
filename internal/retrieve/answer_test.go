package retrieve

import (
	"slices"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

func TestACauseThatOnlyAPeerHasComesLast(t *testing.T) {
	report := &diagnosis.Report{Causes: []diagnosis.Cause{
		{Kind: diagnosis.DeadMount, Node: "peer"},
		{Kind: diagnosis.LogFlood, Node: "peer", OtherNodes: []string{"asked"}},
		{Kind: diagnosis.Zombies, Node: "asked"},
	}}
	putPeersLast(report, []string{"peer"})
	var got []diagnosis.FindingKind
	for _, cause := range report.Causes {
		got = append(got, cause.Kind)
	}
	if want := []diagnosis.FindingKind{diagnosis.LogFlood, diagnosis.Zombies, diagnosis.DeadMount}; !slices.Equal(got, want) {
		t.Errorf("the causes are %v, want %v", got, want)
	}
}
