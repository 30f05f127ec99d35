package diagnosis_test

import (
	"cmp"
	"os"
	"slices"
	"testing"

	"github.com/nodeobs/node-observability-operator/e2e/faults/saved"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

func readArchive(t *testing.T, name string) []saved.Case {
	t.Helper()
	archive, err := os.Open("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	cases, err := saved.Read(archive)
	if err != nil {
		t.Fatal(err)
	}
	return cases
}

// The archives have the files of real nodes, sick and healthy. `make save-diagnosis` writes them.
func TestTheRulesOnRealNodes(t *testing.T) {
	cases := slices.Concat(readArchive(t, "faults.tar.zst"), readArchive(t, "vm.tar.zst"))
	var checked []diagnosis.FindingKind
	for _, c := range cases {
		report, key, err := c.Diagnose(t.Context())
		if err != nil {
			t.Fatalf("%s: %v", c.Name, err)
		}
		if err := cmp.Or(key.Check(report.Causes), key.CheckCount(report.Causes)); err != nil {
			t.Errorf("%s: %v", c.Name, err)
		}
		if len(key.Faults) == 0 && report.Verdict == diagnosis.SymptomsOnly {
			t.Errorf("%s is healthy, and has the findings %+v", c.Name, report.Findings)
		}
		for _, gap := range report.Missing {
			if gap.Reason == bundle.FileUnreadable {
				t.Errorf("%s: %+v", c.Name, gap)
			}
		}
		checked = append(checked, report.Checked...)
	}
	for _, rule := range diagnosis.Rules {
		if rule.Family != "" && !slices.Contains(checked, rule.Name) {
			t.Errorf("none of the %d saved runs has the evidence for %s", len(cases), rule.Name)
		}
	}
}
