package diagnosis

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *bundle.Run {
	t.Helper()
	run, err := bundle.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func analyze(t testing.TB, dir string) *Report {
	t.Helper()
	report, err := Diagnose(t.Context(), open(t, dir), Rules)
	if err != nil {
		t.Fatal(err)
	}
	return report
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

// inconclusive returns what a report could not check although it had the evidence.
func inconclusive(r *Report) []Unchecked {
	return slices.DeleteFunc(slices.Clone(r.NotChecked), func(u Unchecked) bool { return u.Lacking })
}
