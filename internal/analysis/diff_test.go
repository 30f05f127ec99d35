package analysis

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

func TestDiffIsFairToDurationsAndNodeCounts(t *testing.T) {
	long := func(values fake.Values) fake.Run {
		return fake.Fleet(fake.Files{"kubelet-cpu.pprof": fake.CPU(300, values), "kubelet-heap.pprof": fake.Heap(values)})
	}
	base := open(t, fake.Fleet(fake.Busy(0.1, 0.2), fake.Busy(0.1, 0.2), fake.Busy(0.1, 0.2)).Write(t))

	same, err := DiffRuns(t.Context(), base, open(t, long(fake.Values{fake.PLEG: 0.05, fake.Stats: 0.1, fake.Probes: 0.2}).Write(t)))
	must(t, err)
	if c := same.Comparisons[0]; len(same.Comparisons) != 1 || !c.WithinNoise || len(c.Subsystems)+len(c.Functions) > 0 {
		t.Errorf("the same load gave %+v", same.Comparisons)
	}
	expectText(t, strings.Join(same.Notes, "\n"), "no kubelet heap profile")

	changed, err := DiffRuns(t.Context(), base, open(t, long(fake.Values{fake.PLEG: 0.05, fake.Stats: 0.6}).Write(t)))
	must(t, err)
	c := changed.Comparisons[0]
	if want := []Share{{"container stats", 0.6, 0.1}, {"probes", 0, 0.2}}; c.WithinNoise || !slices.Equal(c.Subsystems, want) {
		t.Errorf("got %+v, want %+v", c, want)
	}
	if !slices.ContainsFunc(c.Flame.Children, func(f *Frame) bool { return strings.Contains(f.Name, "prober") && f.Value == 0 && f.Base > 0 }) {
		t.Error("the flame graph lacks the stack that is gone")
	}
}

func TestTheQuietSidesSamplesDoNotExplainTheBusySide(t *testing.T) {
	brief := open(t, fake.Fleet(fake.Files{"kubelet-cpu.pprof": fake.CPU(1, fake.Values{fake.Stats: 0.6})}).Write(t))
	quiet := open(t, fake.Fleet(fake.Busy(0, 0)).Write(t))
	for _, sides := range [][2]*bundle.Run{{quiet, brief}, {brief, quiet}} {
		d, err := DiffRuns(t.Context(), sides[0], sides[1])
		must(t, err)
		if c := d.Comparisons[0]; !c.TooFewSamples || c.Busier().Samples != 60 {
			t.Errorf("got %+v, want 60 samples called too few", c)
		}
	}
}

func TestDiffNodes(t *testing.T) {
	run := open(t, fake.Fleet(fake.Busy(0.1, 0), fake.Busy(0.5, 0), fake.Busy(0.2, 0)).Write(t))
	d, err := DiffNodes(t.Context(), run, "n2")
	must(t, err)
	expectNear(t, "the node", d.Comparisons[0].Value, 0.55)
	expectNear(t, "the others", d.Comparisons[0].Base.Value, 0.2)

	for want, nodes := range map[string][]string{`no files from the node "n9"; it has n1, n2, n3`: {"n9"}, "no other node": {"n1", "n2", "n3"}} {
		if _, err := DiffNodes(t.Context(), run, nodes...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: %v, want %q", nodes, err, want)
		}
	}
}

func TestDiffNodesNamesAGapOfTheRunOnce(t *testing.T) {
	dir := fake.Fleet(fake.Busy(0, 0), fake.Busy(0, 0)).Write(t)
	fake.WriteFile(t, dir+"/nodes/notes.txt", nil)
	d, err := DiffNodes(t.Context(), open(t, dir), "n1")
	must(t, err)
	if len(d.Missing) != 1 || d.Missing[0].Reason != bundle.FileForeign {
		t.Errorf("missing: %+v, want the foreign file once", d.Missing)
	}
}

func TestMergeLabelsEverySampleWithItsNode(t *testing.T) {
	nodes := slices.Repeat([]fake.Files{fake.Busy(0.1, 0)}, 2*mergeBatch+1)
	run := open(t, fake.Fleet(append(nodes, fake.Files{"kubelet-cpu.pprof": []byte("junk")})...).Write(t))
	merged, gaps, err := Merge(t.Context(), run, Source{artifact.Kubelet, CPU})
	must(t, err)
	if len(gaps) != 1 || gaps[0].Node != "n130" {
		t.Errorf("skipped %+v, want n130", gaps)
	}
	reread, err := profile.ParseData(fake.Encode(merged))
	must(t, err)
	byNode := map[string]int64{}
	for _, sample := range reread.Sample {
		byNode[sample.Label[NodeLabel][0]] += sample.Value[0]
	}
	if totals := slices.Compact(slices.Collect(maps.Values(byNode))); len(byNode) != len(nodes) || !slices.Equal(totals, []int64{4.5e9}) {
		t.Errorf("%d nodes have the totals %v, want %d with 4.5 s each", len(byNode), totals, len(nodes))
	}

	if _, _, err := Merge(t.Context(), run, Source{artifact.CRIO, Heap}); err == nil || !strings.Contains(err.Error(), "it has kubelet CPU") {
		t.Errorf("merging what is not there: %v", err)
	}
}

func TestALostProfileIsStillTheFirstToMerge(t *testing.T) {
	files := fake.Busy(0, 0)
	files["containerd-cpu.pprof"] = files["kubelet-cpu.pprof"]
	dir := fake.Fleet(files).Write(t)
	must(t, os.Remove(filepath.Join(dir, "nodes/n1/kubelet-cpu.pprof")))
	run := open(t, dir)
	_, gaps, err := Merge(t.Context(), run, Sources(run)[0])
	if err == nil || len(gaps) != 1 || gaps[0].File != "nodes/n1/kubelet-cpu.pprof" {
		t.Fatalf("got %v and the gaps %+v, want an error and the lost file", err, gaps)
	}
	expectText(t, err.Error(), "no kubelet CPU profile that can be read; it has containerd CPU")
}

func TestMergeNamesALostNode(t *testing.T) {
	dir := fake.Fleet(fake.Busy(0, 0), fake.Busy(0, 0)).Write(t)
	must(t, os.RemoveAll(filepath.Join(dir, "nodes/n2")))
	run := open(t, dir)
	if _, gaps, err := Merge(t.Context(), run, Sources(run)[0]); err != nil || len(gaps) != 1 || gaps[0].Node != "n2" || gaps[0].Reason != bundle.NodeMissing {
		t.Errorf("got %v and the gaps %+v, want only that n2 is missing", err, gaps)
	}
}
