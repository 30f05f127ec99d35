package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

func scriptsText(t *testing.T, nodes ...fake.Files) string {
	t.Helper()
	var out strings.Builder
	ran, err := Scripts(&out, analyze(t, fake.Fleet(nodes...).Write(t)))
	must(t, err)
	if ran != (out.Len() > 0) {
		t.Errorf("it says %t, and wrote %q", ran, &out)
	}
	return out.String()
}

func TestAScriptsOutputIsShownForEachNode(t *testing.T) {
	got := scriptsText(t, fake.Files{
		"scripts/mine/stdout": []byte("a\tb\r\n\n\x1b[2Jgone\rHealthy\xff"), "scripts/mine/stderr": []byte("oops\n"), "scripts/mine/mountinfo": []byte("x"),
	}, fake.Files{"scripts/mine/stdout": nil, "scripts/mine/exit-code": []byte("0\n")})
	want := `
SCRIPT mine ON n1
  stdout:
  | a    b
  |
  | \x1b[2Jgone\rHealthy` + "\uFFFD" + `
  stderr:
  | oops
  It wrote mountinfo, in nodes/n1/scripts/mine

SCRIPT mine ON n2
  It printed nothing.
`
	if got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	if got := scriptsText(t, fake.Busy(0, 0)); got != "" {
		t.Errorf("a run with no script gives %q", got)
	}
}

func TestAScriptsOutputIsBounded(t *testing.T) {
	var many strings.Builder
	for i := range 100_000 {
		fmt.Fprintln(&many, "line", i+1)
	}
	got := scriptsText(t, slices.Repeat([]fake.Files{{"scripts/mine/stdout": []byte(many.String())}}, textScripts+2)...)
	expectInOrder(t, got, "The end of nodes/n1/scripts/mine/stdout:\n  | line 99961\n", "  | line 100000\n", "... and 2 more, in nodes/NODE/scripts/NAME\n")
	if lines := strings.Count(got, "  | "); lines != textScripts*textScriptLines {
		t.Errorf("it shows %d lines", lines)
	}

	got = scriptsText(t, fake.Files{"scripts/mine/stdout": []byte(strings.Repeat("x", 1<<20) + "end")})
	if expectInOrder(t, got, "The end of ", "xend\n"); len(got) > 5000 {
		t.Errorf("one long line takes %d bytes", len(got))
	}
}
