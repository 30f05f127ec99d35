package diagnosis

import (
	"math"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

func TestARealLoadedKubelet(t *testing.T) {
	report := analyze(t, fake.Real(t, fake.Loaded))
	expectFindings(t, report.Findings, "CPUOutlier node-2 container stats")
	if len(report.Missing) > 0 {
		t.Errorf("missing: %+v", report.Missing)
	}
	for _, node := range report.Nodes {
		kubelet := node.Daemons[artifact.Kubelet]
		if kubelet.UserCores == nil || kubelet.RSSBytes == nil || kubelet.Goroutines == nil || node.Pods == nil || node.PLEG.Count < 20 || node.Runtime.Count < 40 {
			t.Errorf("%s lacks numbers: %+v and %+v", node.Name, node, kubelet)
		}
	}
	cpu := report.Profiles[0]
	if i := slices.IndexFunc(cpu.Subsystems, func(s analysis.Share) bool { return s.Name == string(analysis.Other) }); i >= 0 && cpu.Subsystems[i].Value > 0.05*cpu.Value {
		t.Errorf("the rules miss over 5%% of the kubelets' CPU: %+v", cpu.Subsystems)
	}
}

func TestARealFrozenRuntime(t *testing.T) {
	report := analyze(t, fake.Real(t, fake.Frozen))
	expectFindings(t, report.Findings, "WaitingOnRuntime node-3 PLEG")
	expectText(t, report.Findings[0].Message, "ListPodSandbox (PLEG)")
}

var (
	pprofTotal = regexp.MustCompile(`% of (\d+)\w* total`)
	pprofRow   = regexp.MustCompile(`(?m)^ *(\d+)\w* +\S+% +\S+% +\d+\w* +\S+% +(.*?)(?: \((?:partial-)?inline\))?$`)
)

// pprofTop returns the total and each function's flat value, as `go tool pprof -top` prints them.
func pprofTop(t *testing.T, kind analysis.Kind, args ...string) (total int64, flat map[string]float64) {
	t.Helper()
	unit := map[analysis.Kind]string{analysis.CPU: "ns", analysis.Heap: "B", analysis.Goroutine: "minimum"}[kind]
	printed, err := exec.Command("go", append([]string{"tool", "pprof", "-top", "-nodefraction=0", "-symbolize=none", "-unit=" + unit}, args...)...).CombinedOutput()
	match := pprofTotal.FindSubmatch(printed)
	if err != nil || match == nil {
		t.Fatalf("go tool pprof: %v\n%s", err, printed)
	}
	total, err = strconv.ParseInt(string(match[1]), 10, 64)
	must(t, err)
	flat = map[string]float64{}
	for _, row := range pprofRow.FindAllStringSubmatch(string(printed), -1) {
		value, err := strconv.ParseFloat(row[1], 64)
		must(t, err)
		flat[row[2]] += value
	}
	return total, flat
}

func TestTotalsAgreeWithPprof(t *testing.T) {
	run := open(t, fake.Real(t, fake.Loaded))
	report := analyze(t, run.Dir)
	if len(report.Profiles) != 6 {
		t.Fatalf("the run has %d kinds of profile, want 6", len(report.Profiles))
	}
	for _, source := range analysis.Sources(run) {
		var sum int64
		for _, node := range report.Nodes {
			m, _ := node.Measure(source)
			if want, _ := pprofTop(t, source.Kind, run.Locate(node.Folder.Path(source.File()))); m.Total != want {
				t.Errorf("%s of %s totals %d, and pprof says %d", source, node.Name, m.Total, want)
			}
			sum += m.Total
		}

		merged, _, err := analysis.Merge(t.Context(), run, source)
		must(t, err)
		file := filepath.Join(t.TempDir(), "merged.pprof")
		fake.WriteFile(t, file, fake.Encode(merged))
		if got, _ := pprofTop(t, source.Kind, file); got != sum {
			t.Errorf("pprof totals the merged %s at %d, want %d", source, got, sum)
		}
	}
}

func TestFunctionsAgreeWithPprof(t *testing.T) {
	run := open(t, fake.Real(t, fake.Loaded))
	alone := analyze(t, filepath.Join(run.Dir, "nodes/node-2"))
	for _, b := range alone.Profiles {
		if b.Daemon != artifact.Kubelet || b.Kind == analysis.Goroutine {
			continue
		}
		merged, _, err := analysis.Merge(t.Context(), run, b.Source)
		must(t, err)
		file := filepath.Join(t.TempDir(), "merged.pprof")
		fake.WriteFile(t, file, fake.Encode(merged))
		_, flat := pprofTop(t, b.Kind, "-tagfocus=node=node-2", file)

		m, _ := alone.Nodes[0].Measure(b.Source)
		for _, function := range b.Functions {
			// pprof shortens the names of generic functions.
			if got := function.Value / m.Value * float64(m.Total); math.Abs(got/flat[function.Name]-1) > 0.01 && !strings.Contains(function.Name, "[") {
				t.Errorf("%s: %s has %.0f, and pprof says %.0f", b.Source, function.Name, got, flat[function.Name])
			}
		}
	}
}
