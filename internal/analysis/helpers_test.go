package analysis

import (
	"math"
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
