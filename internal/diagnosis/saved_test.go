package diagnosis_test

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/nodeobs/node-observability-operator/e2e/faults/answer"
	"github.com/nodeobs/node-observability-operator/e2e/faults/saved"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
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

// A runner that is killed early in its window leaves little but the kernel's log.
func TestTheKernelsLogAloneGivesNoWrongAnswer(t *testing.T) {
	answers := map[string]string{}
	for _, c := range readArchive(t, "vm.tar.zst") {
		if c = c.WithOnly(artifact.KernelLogFile); c.IsEmpty() {
			continue
		}
		report, key, err := c.Diagnose(t.Context())
		if err != nil {
			t.Fatalf("%s: %v", c.Name, err)
		}
		if len(key.Faults) == 0 && len(report.Findings) > 0 {
			t.Errorf("%s is healthy, and has the findings %+v", c.Name, report.Findings)
		}
		if len(report.Causes) > 0 {
			answers[c.Name] = answer.Describe(report.Causes)
		}
	}
	want := map[string]string{
		"vm-service-oom": "NodeOutOfMemory: Process scanner-agent on vm",
		// The log says which table is full. It takes a census to say who filled it.
		"vm-conntrack": "TableOverflow: Kernel net.netfilter.nf_conntrack_max on vm",
		"vm-files":     "TableOverflow: Kernel fs.file-max on vm",
	}
	if !maps.Equal(answers, want) {
		t.Errorf("the answers are %v, want %v", answers, want)
	}
}
