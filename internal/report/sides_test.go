package report

import (
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

func TestADiffOpensWithItsSummaryAndTheVersions(t *testing.T) {
	side := func(name string, day int, stats float64, versions map[string]artifact.Versions) *bundle.Run {
		run := fake.Fleet(fake.Busy(stats, 0), fake.Busy(stats, 0))
		run.Name, run.Created = name, fake.Noon.AddDate(0, 0, day)
		run.EditManifest = func(m *artifact.Manifest) { m.Versions = versions[m.Node] }
		return open(t, run.Write(t))
	}
	old := artifact.Versions{Kubelet: "v1.33.0", Runtime: "cri-o://1.33"}
	before := side("before", 0, 0.1, map[string]artifact.Versions{"n1": old, "n2": old})
	after := side("after", 1, 0.6, map[string]artifact.Versions{"n1": old, "n2": {Kubelet: "v1.34.3", Runtime: old.Runtime, Kernel: "6.1"}})
	diff, err := analysis.DiffRuns(t.Context(), before, after)
	must(t, err)

	const want = `Differences in 1 of 1 profile: kubelet CPU (+0.500 cores).
From before to after
            FROM                   TO
  taken     2026-03-02 12:00 UTC   2026-03-03 12:00 UTC
  nodes     n1, n2                 n1, n2
  kubelet   v1.33.0                v1.33.0 (1 node), v1.34.3 (1 node)   differs
  runtime   cri-o://1.33           cri-o://1.33
  kernel    unknown                6.1 (1 node)

KUBELET CPU`
	if got := render(t, Text, diff); !strings.HasPrefix(got, want) {
		t.Errorf("got\n%s\nwant it to start with\n%s", got, want)
	}
	expectInOrder(t, render(t, HTML, diff), "Differences in 1 of 1", "<td>v1.33.0 (1 node), v1.34.3 (1 node)</td><td><b>differs</b>", `id="flames"`)
	expectInOrder(t, render(t, JSON, diff), `"base": "before"`, `"differs": true`, `"baseSide"`, `"kubelet": "v1.33.0"`, `"subjectSide"`, `"kubelet": "v1.34.3"`, `"comparisons"`)

	same, err := analysis.DiffNodes(t.Context(), before, "n2")
	must(t, err)
	if got := render(t, Text, same); same.Differs || strings.Contains(got, "differs") || strings.Contains(got, "taken") {
		t.Errorf("two like nodes of one run give\n%s", got)
	}
}

func TestASidesVersionsStayText(t *testing.T) {
	_, diff, _ := hostileResults(t)
	const line = hostile + "\nFORGED"
	diff.SubjectSide.Nodes[0].Versions = artifact.Versions{Kubelet: line, Runtime: line, Kernel: line, Runner: line}
	expectInert(t, diff)
}
