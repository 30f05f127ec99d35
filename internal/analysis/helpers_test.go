package analysis

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	fake "github.com/nodeobs/node-observability-operator/internal/analysis/analysistest"
)

func open(t testing.TB, dir string) *Run {
	t.Helper()
	run, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func analyze(t testing.TB, dir string) *Report {
	t.Helper()
	report, err := Analyze(t.Context(), open(t, dir))
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// fleetOf names the nodes n1, n2 and so on.
func fleetOf(nodes ...fake.Files) fake.Run {
	run := fake.Run{Nodes: map[string]fake.Files{}}
	for i, files := range nodes {
		run.Nodes[fmt.Sprintf("n%d", i+1)] = files
	}
	return run
}

// expectFindings takes each finding as its kind, node and subsystem.
func expectFindings(t *testing.T, findings []Finding, want ...string) {
	t.Helper()
	var got []string
	for _, f := range findings {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %s", f.Kind, f.Node, f.Subsystem)))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("found %q, want %q\n%+v", got, want, findings)
	}
}

func expectText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want it to have %q", got, want)
	}
}

func expectNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 1e-5 {
		t.Errorf("%s is %g, want %g", what, got, want)
	}
}
