package local

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

const gathered = "must-gather.local.123/quay-io-release-sha256-ab/"

// mustGather has no profiles, but all that could be taken for some, or for a run.
func mustGather() fake.Files {
	return fake.Files{
		gathered + "nodes/worker-1/dmesg":                       []byte("[0.0] Linux version\n"),
		gathered + "nodes/worker-1/worker-1_logs_kubelet.gz":    fake.Gzip([]byte("Mar 02 kubelet[1]: started\n")),
		gathered + "cluster-scoped-resources/core/nodes/a.yaml": []byte("kind: Node\n"),
		gathered + "namespaces/a/pods/b/logs/previous.log":      nil,
		gathered + "plugins/manifest.json":                      []byte(`{"name": "console"}`),
		gathered + "plugins/run.json":                           []byte(`{"name": "console"}`),
		gathered + "etcd_info/ceo_pprof_goroutine_dump.txt":     []byte(fake.Dump(1, 2, "select", "github.com/openshift/cluster-etcd-operator/pkg.Run")),
		"must-gather.local.123/event-filter.html":               []byte("<html>"),
	}
}

func TestAMustGather(t *testing.T) {
	files := mustGather()
	inEveryForm(t, files, func(t *testing.T) { wantError(t, "holds no run, and no profile or goroutine dump", "in") })
	maps.Copy(files, fake.Files{
		gathered + "pprof/kubelet/worker-1_prof.out":    kubeletCPU,
		gathered + "pprof/kubelet/worker-1_heap.out":    kubeletHeap,
		gathered + "pprof/kubelet/kubelet-b.x_prof.out": kubeletCPU,
		gathered + "pprof/kubelet/kubelet-b.x_heap.out": nil,
		gathered + "pprof/crio/worker-1_prof.out":       crioCPU,
		gathered + "pprof/crio/worker-1_heap.out":       []byte("404 page not found\n"),
		gathered + "pprof/crio/kubelet-b.x_prof.out":    idleCPU,
	})
	inEveryForm(t, files, func(t *testing.T) {
		run := open(t, "in")
		wantFiles(t, run,
			"worker-1: kubelet CPU profile from kubelet/worker-1_prof.out", "worker-1: kubelet Heap profile from kubelet/worker-1_heap.out",
			"worker-1: crio CPU profile from crio/worker-1_prof.out",
			"kubelet-b.x: kubelet CPU profile from kubelet/kubelet-b.x_prof.out", "kubelet-b.x: crio CPU profile from crio/kubelet-b.x_prof.out")
		wantGaps(t, run, "kubelet/kubelet-b.x_heap.out: Skipped: it is empty", `crio/worker-1_heap.out: Skipped: it is an error page: "404 page not found"`)
		if notes := strings.Join(run.Loose.Notes, "\n"); run.Dir != "in/"+gathered+"pprof" || !strings.Contains(notes, "ceo_pprof_goroutine_dump.txt") || !strings.Contains(notes, "not read: 7.") {
			t.Errorf("it is in %s, with the notes %s", run.Dir, notes)
		}
	})
}

func TestTheOpenShiftOperatorsFiles(t *testing.T) {
	at := func(second int64, packed []byte) []byte {
		return edited(t, packed, func(p *profile.Profile) { p.TimeNanos = second * 1e9 })
	}
	const a, b = "node-observability-agent-x7k2p", "node-observability-agent-q9z4m"
	inEveryForm(t, fake.Files{
		a + "/kubelet-0a.pprof": at(200, kubeletCPU), a + "/crio-0a.pprof": at(200, crioCPU), a + "/kubelet-ff.pprof": at(100, kubeletCPU),
		b + "/kubelet-1b.pprof": at(200, kubeletCPU), b + "/crio-1b.pprof": nil,
	}, func(t *testing.T) {
		run := open(t, "in")
		wantFiles(t, run, a+": kubelet CPU profile from "+a+"/kubelet-0a.pprof", a+": crio CPU profile from "+a+"/crio-0a.pprof", b+": kubelet CPU profile from "+b+"/kubelet-1b.pprof")
		wantGaps(t, run, "kubelet-ff.pprof: Skipped: of a node's files of one kind only the newest", "crio-1b.pprof: Skipped: it is empty")
	})
}

func TestWhichNodeAFileIsOf(t *testing.T) {
	for name, test := range map[string]struct {
		files fake.Files
		want  []string
	}{
		"names that mislead": {
			fake.Files{"crio-heap.txt": kubeletCPU, "kubelet-cpu.pprof": crioCPU, "1.bin": kubeletDump},
			[]string{"unnamed-node: kubelet CPU profile from crio-heap.txt", "unnamed-node: crio CPU profile from kubelet-cpu.pprof", "unnamed-node: kubelet goroutine dump from 1.bin"},
		},
		"two of a kind": {
			fake.Files{"Worker 1.cpu.pprof": kubeletCPU, "kubelet-heap-Worker 1.pb.gz": kubeletHeap, "cpu-2.pprof": kubeletCPU},
			[]string{"worker-1: kubelet CPU profile from Worker 1.cpu.pprof", "worker-1: kubelet Heap profile from kubelet-heap-Worker 1.pb.gz", "file-2: kubelet CPU profile from cpu-2.pprof"},
		},
		"a folder each": {
			fake.Files{"a/kubelet/cpu": kubeletCPU, "a/containerd/cpu": idleCPU, "b/cpu": kubeletCPU, "c/b/cpu": kubeletCPU},
			[]string{"a: kubelet CPU profile from a/kubelet/cpu", "a: containerd CPU profile from a/containerd/cpu", "b: kubelet CPU profile from b/cpu", "b_2: kubelet CPU profile from c/b/cpu"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inEveryForm(t, test.files, func(t *testing.T) { wantFiles(t, open(t, "in"), test.want...) })
		})
	}
}

func TestRealDumpsOfOneProcessAndOfTwo(t *testing.T) {
	one, two := fake.FilesOf(t, fake.Flooded, "node-1"), fake.FilesOf(t, fake.Flooded, "node-2")
	enter(t, fake.Files{
		"a-9.txt": one["containerd-stacks-1.txt"], "a-10.txt": one["containerd-stacks-3.txt"], "copy": one["containerd-stacks-1.txt"],
		"b.txt": two["containerd-stacks-1.txt"],
	})
	run := open(t, "a-10.txt", "a-9.txt", "copy", "b.txt", "./b.txt")
	wantFiles(t, run, "a-10: containerd goroutine dump from a-9.txt", "a-10: containerd goroutine dump from a-10.txt", "b: containerd goroutine dump from b.txt")
	wantGaps(t, run, "copy: Skipped: another file has the same dump")
}

func TestADumpFarIntoALog(t *testing.T) {
	shim := fake.Dump(1, 2, "select", "github.com/containerd/containerd/runtime/v2/shim.Run")
	log := slices.Concat([]byte(strings.Repeat("kubelet[1]: all is well\n", 10_000)), kubeletDump, []byte(shim), kubeletDump)
	inEveryForm(t, fake.Files{"node.log": log, "old.log": []byte("nothing")}, func(t *testing.T) {
		for _, name := range []string{"in", "in/node.log"} {
			run := open(t, name)
			wantFiles(t, run, "unnamed-node: kubelet goroutine dump from node.log")
			wantGaps(t, run, "It has 2 dumps of kubelet, and only the last is read", "Skipped its dumps of other programs")
		}
	})
}

func TestAWholeDumpIsReadBeforeALaterPart(t *testing.T) {
	enter(t, fake.Files{"node.log": slices.Concat(kubeletDump, []byte(fake.Dump(2, 1, "select", fake.PLEG)))})
	wantGaps(t, open(t, "node.log"), "It has 2 dumps of kubelet")
}

func TestWhatIsWrongWithANamedFile(t *testing.T) {
	enter(t, fake.Files{
		"empty": nil, "denied": []byte("Unauthorized"), "idle": idleCPU, "good": kubeletCPU, "big.log": kubeletDump, "folder/x.zip": fake.Files{"a": nil}.Zip(),
		"kubelet.pprof": edited(t, idleCPU, func(p *profile.Profile) { p.Mapping = []*profile.Mapping{{ID: 1, File: "/usr/bin/etcd"}} }),
	})
	must(t, os.Truncate("big.log", 65<<20))
	for name, want := range map[string]string{
		"empty": "empty cannot be read: it is empty", "denied": `it is an error page: "Unauthorized"`, "idle": "put kubelet, containerd or crio in its name",
		"kubelet.pprof": `of the program "etcd"`, "big.log": "over the limit of 64 MiB", "folder": "name it by itself", os.DevNull: "save it to a file first",
		"folder/x.zip/b": "it has no b", "good/x": "not a directory",
	} {
		wantError(t, want, name)
	}
	wantError(t, "no such file", "good", "absent")
	wantGaps(t, open(t, "good", "empty", "idle"), "empty: Skipped: it is empty", "idle: Skipped: it is a CPU profile with no function of")
}

func TestNoNamedFileIsOutdated(t *testing.T) {
	const agent = "node-observability-agent-x7k2p"
	enter(t, fake.Files{
		"in/cpu.pprof": kubeletCPU, "in/profile.out": kubeletCPU, "in/prof": kubeletCPU,
		agent + "/kubelet-0a.pprof": kubeletCPU, agent + "/crio-0a.pprof": crioCPU, agent + "/kubelet-ff.pprof": kubeletCPU, agent + "/crio-ff.pprof": crioCPU,
	})
	run := open(t, "in/cpu.pprof", "in/profile.out", "in/prof")
	wantFiles(t, run, "unnamed-node: kubelet CPU profile from cpu.pprof", "unnamed-node_2: kubelet CPU profile from profile.out", "unnamed-node_3: kubelet CPU profile from prof")
	wantGaps(t, run)

	wantFiles(t, open(t, agent+"/kubelet-0a.pprof", agent+"/kubelet-ff.pprof", agent+"/crio-0a.pprof", agent+"/crio-ff.pprof"),
		agent+": kubelet CPU profile from kubelet-0a.pprof", agent+": crio CPU profile from crio-0a.pprof",
		agent+"_2: kubelet CPU profile from kubelet-ff.pprof", agent+"_2: crio CPU profile from crio-ff.pprof")

	// A file that is named beside its folder does not count twice.
	wantFiles(t, open(t, "in", "in/prof"), "unnamed-node: kubelet CPU profile from prof")
}
