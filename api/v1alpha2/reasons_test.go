package v1alpha2_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// An Outcome is the reason of the Succeeded condition.
var reasonConstant = regexp.MustCompile(`(?m)\w+ +(?:Reason|Outcome) = "(\w+)"`)

func TestTroubleshootingHasARowForEveryReason(t *testing.T) {
	read := func(file string) string {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	_, tables, _ := strings.Cut(read("../../docs/troubleshooting.md"), "\n## Reasons\n")
	rows := map[string]bool{}
	for _, firstCell := range regexp.MustCompile("(?m)^\\| (`[^|]+) \\|").FindAllStringSubmatch(tables, -1) {
		for name := range strings.SplitSeq(firstCell[1], ", ") {
			rows[strings.Trim(name, "`")] = true
		}
	}
	if len(rows) == 0 {
		t.Fatal("docs/troubleshooting.md has no table under the heading Reasons")
	}

	sources, _ := filepath.Glob("*.go") // The pattern is valid.
	reasons := map[string]bool{}
	for _, source := range sources {
		for _, constant := range reasonConstant.FindAllStringSubmatch(read(source), -1) {
			if reasons[constant[1]] = true; !rows[constant[1]] {
				t.Errorf("docs/troubleshooting.md has no row for the reason %s of %s", constant[1], source)
			}
		}
	}
	for name := range rows {
		if !reasons[name] {
			t.Errorf("docs/troubleshooting.md has a row for %s, which is no reason", name)
		}
	}
}
