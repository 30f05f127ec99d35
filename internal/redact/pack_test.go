package redact_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
	"github.com/nodeobs/node-observability-operator/internal/redact"
)

func quietNode() fake.Files { return fake.KubeletCPU(fake.Values{fake.PLEG: 0.02}) }

func twoNodes(t *testing.T) string {
	return fake.Run{Nodes: map[string]fake.Files{"acme-1": quietNode(), "acme-2": quietNode()}}.Write(t)
}

func contentOf(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[must(filepath.Rel(dir, name))] = string(must(os.ReadFile(name)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestOnlyTheArchiveAndItsKeyAreWritten(t *testing.T) {
	dir, out := twoNodes(t), t.TempDir()
	original := contentOf(t, dir)
	p := pack(t, dir, redact.Options{Archive: filepath.Join(out, "case.tar.gz")})
	if !maps.Equal(original, contentOf(t, dir)) {
		t.Error("the run was changed")
	}
	if left := must(os.ReadDir(out)); len(left) != 2 || left[0].Name() != "case.key.tsv" || must(left[0].Info()).Mode() != 0o600 {
		t.Errorf("it left %v, want the archive and a key that only its owner can read", left)
	}
	const top = "ns-a/20260302T120000Z_run-a_"
	var names []string
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		names = append(names, strings.TrimPrefix(name, top)[len("0123abcd/"):])
	}
	want := "bundle.txt nodes/node-a/kubelet-cpu.pprof nodes/node-a/manifest.json nodes/node-b/kubelet-cpu.pprof nodes/node-b/manifest.json report.html run.json"
	if got := strings.Join(names, " "); got != want || p.key["node-b"] != "acme-2" || p.Verdict != diagnosis.Healthy {
		t.Errorf("the archive has %s with the verdict %s, and the key %v", got, p.Verdict, p.key)
	}
}

func TestThePageLinksToFilesBesideIt(t *testing.T) {
	p := pack(t, fake.Fleet(fake.Busy(0, 0), fake.Busy(0, 0), fake.Busy(0, 0), fake.Busy(0.9, 0)).Write(t), redact.Options{})
	if page := p.file(redact.ReportFile); !strings.Contains(page, `href="./nodes/node-d/kubelet-cpu.pprof"`) {
		t.Errorf("the page has %q", around(page, "kubelet-cpu.pprof"))
	}
}

func TestANodeThatIsLeftOutIsNotNamed(t *testing.T) {
	files := quietNode()
	files[artifact.LogFile] = []byte("no answer from ledger or vault")
	dir := fake.Run{Nodes: map[string]fake.Files{"acme-1": files, "ledger": quietNode()}, Absent: []artifact.NodeRecord{{Name: "vault"}}}.Write(t)
	o := redact.Options{Archive: filepath.Join(t.TempDir(), "case.tar.gz")}
	summary := must(redact.Pack(t.Context(), must(must(bundle.Open(dir)).Only("acme-1")), o))
	if all := string(gunzip(must(os.ReadFile(o.Archive)))); summary.Nodes != 1 || !strings.Contains(all, "no answer from node-b or node-c") {
		t.Errorf("it packed %d nodes, and %q", summary.Nodes, around(all, "no answer from"))
	}
}

func TestAKeyIsNeverLost(t *testing.T) {
	dir, o := twoNodes(t), redact.Options{Archive: filepath.Join(t.TempDir(), "case.tgz")}
	first := pack(t, dir, o)
	key := string(must(os.ReadFile(first.Key)))
	for _, inTheWay := range []string{"the archive and the key", "the key"} {
		if _, err := redact.Pack(t.Context(), must(bundle.Open(dir)), o); !errors.Is(err, redact.ErrExists) {
			t.Errorf("with %s in the way: %v", inTheWay, err)
		}
		os.Remove(o.Archive)
	}
	o.Force = true
	second, third := pack(t, dir, o), pack(t, dir, o)
	if string(must(os.ReadFile(second.EarlierKey))) != key || third.EarlierKey != first.Key+".2" {
		t.Errorf("the earlier keys are %s and %s", second.EarlierKey, third.EarlierKey)
	}
}

func TestALinkIsNotReplaced(t *testing.T) {
	o := redact.Options{Archive: filepath.Join(t.TempDir(), "case.tar.gz"), Force: true}
	if err := os.Symlink("elsewhere", o.Archive); err != nil {
		t.Fatal(err)
	}
	if err := o.Check(); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Error(err)
	}
}

func TestAnInterruptionLeavesNothing(t *testing.T) {
	out := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := redact.Pack(ctx, must(bundle.Open(twoNodes(t))), redact.Options{Archive: filepath.Join(out, "case.tar.gz")})
	if left := must(os.ReadDir(out)); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("it left %v, with the error %v", left, err)
	}
}

func TestWhatIsLeftOutDoesNotCostTheVerdict(t *testing.T) {
	files := quietNode()
	files["kubelet-trace.out"], files["scripts/mine/stdout"] = []byte("\x00trace"), []byte("customers")
	dir := fake.Run{Nodes: map[string]fake.Files{"acme-1": files}, EditManifest: func(m *artifact.Manifest) {
		m.Request.Profiles, m.Request.Scripts = append(m.Request.Profiles, "Trace"), []string{"mine"}
	}}.Write(t)
	const list = "execution trace (1), script's output (1)"
	if p := pack(t, dir, redact.Options{}); p.Verdict != diagnosis.Healthy || p.LeftOut.String() != list || !strings.Contains(p.file(redact.NoteFile), list) {
		t.Errorf("the verdict is %s, and the note says:\n%s", p.Verdict, p.file(redact.NoteFile))
	}
	if p := pack(t, dir, redact.Options{IncludeUnvouched: true}); p.Verdict != diagnosis.Healthy || p.file("/stdout") != "customers" {
		t.Errorf("with them, the verdict is %s, and the script wrote %q", p.Verdict, p.file("/stdout"))
	}
	p := pack(t, dir, redact.Options{NoRedact: true})
	for name, content := range files {
		if p.file("nodes/acme-1/"+name) != string(gunzip(content)) || p.Key != "" {
			t.Errorf("with no redaction, %s is changed, or there is the key %q", name, p.Key)
		}
	}
}

func TestADamagedRunIsNotSealedAsWhole(t *testing.T) {
	for damage, content := range map[string]struct{ listed, stored string }{
		"another checksum": {"at acme-1", "at acme-9"}, "not of its kind": {`{"pods": "acme`, `{"pods": "acme`},
	} {
		files := quietNode()
		files[artifact.CensusPods.Pattern] = []byte(content.listed)
		dir := fake.Run{Nodes: map[string]fake.Files{"acme-1": files}}.Write(t)
		fake.WriteFile(t, filepath.Join(dir, "nodes/acme-1", artifact.CensusPods.Pattern), []byte(content.stored))
		fake.WriteFile(t, filepath.Join(dir, "nodes/acme-1/acme-notes.txt"), []byte("acme"))
		fake.WriteFile(t, filepath.Join(dir, "acme-notes.txt"), []byte("acme"))
		p := pack(t, dir, redact.Options{IncludeUnvouched: true})
		if !p.Damaged || p.GapCount != 2 || p.Verdict != diagnosis.NoVerdict || strings.Contains(string(p.tar), "acme") {
			t.Errorf("with %s, the summary is %+v, and the archive has %q", damage, p.Summary, around(string(p.tar), "acme"))
		}
	}
}

func TestUnfinishedAndEarlyFoldersStaySo(t *testing.T) {
	dir := twoNodes(t)
	err := errors.Join(os.Remove(filepath.Join(dir, "nodes/acme-1/manifest.json")), os.Mkdir(filepath.Join(dir, "early"), 0o700),
		os.Rename(filepath.Join(dir, "nodes/acme-2"), filepath.Join(dir, "early/acme-2")))
	if err != nil {
		t.Fatal(err)
	}
	nodes := must(bundle.OpenFS(pack(t, dir, redact.Options{}).files, "case")).Nodes
	if len(nodes) != 2 || nodes[0].Manifest != nil || !nodes[0].Has("kubelet-cpu.pprof") || !nodes[1].Early {
		t.Errorf("the nodes are %+v", nodes)
	}
}

func TestAKilledRunnersLogGoesAlongWithTheEarlyLook(t *testing.T) {
	dir := twoNodes(t)
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "early"), 0o700), os.Rename(filepath.Join(dir, "nodes/acme-2"), filepath.Join(dir, "early/acme-2"))); err != nil {
		t.Fatal(err)
	}
	fake.WriteFile(t, filepath.Join(dir, "nodes/acme-2", artifact.KernelLogFile), []byte(
		"# Newest first. 2026-03-01T12:00:00.000Z is 1000.50 s after boot.\n<6>[ 1000.000000] Set hostname to acme-2\n"))

	p := pack(t, dir, redact.Options{})
	node := must(bundle.OpenFS(p.files, "case")).Nodes[1]
	logs := evidence.ReadCensus(node.NewReader()).Logs
	if !node.Early || logs == nil || len(logs.Kernel.Lines) != 1 || logs.Kernel.Lines[0].Text != "Set hostname to "+node.Name || node.Name == "acme-2" {
		t.Errorf("%+v has the log %q", node, p.file(artifact.KernelLogFile))
	}
}

func TestAManifestCannotLeadAWriteElsewhere(t *testing.T) {
	for _, edit := range []func(*artifact.Manifest){
		func(m *artifact.Manifest) { m.Node = "../../../outside" }, func(m *artifact.Manifest) { m.Run.Namespace = "../outside" },
	} {
		dir, out := fake.Run{Nodes: map[string]fake.Files{"acme-1": quietNode()}, EditManifest: edit}.Write(t), t.TempDir()
		run := must(bundle.Open(filepath.Join(dir, "nodes/acme-1")))
		_, err := redact.Pack(t.Context(), run, redact.Options{Archive: filepath.Join(out, "case.tar.gz"), NoRedact: true})
		if left := must(os.ReadDir(out)); err == nil || len(left) > 0 {
			t.Errorf("it left %v, with the error %v", left, err)
		}
	}
}

func TestItSaysWhenTheCopyGivesOtherCauses(t *testing.T) {
	mounts := &census.FileSystems{Header: census.Header{FormatVersion: census.Version, Seconds: 30}, FileSystems: []census.FileSystem{{Path: "/mnt/acme", Hung: true}}}
	files := quietNode()
	files[artifact.CensusFileSystems.Pattern] = fake.JSON(mounts)
	dir := fake.Run{Nodes: map[string]fake.Files{"acme-1": files}}.Write(t)
	if p := pack(t, dir, redact.Options{}); p.Verdict != diagnosis.CauseFound || p.CausesDiffer {
		t.Fatalf("the summary is %+v", p.Summary)
	}
	defer func(cleaning artifact.Cleaning) { artifact.CensusFileSystems.Cleaning = cleaning }(artifact.CensusFileSystems.Cleaning)
	artifact.CensusFileSystems.Cleaning = ""
	if p := pack(t, dir, redact.Options{}); !p.CausesDiffer || p.file("filesystems.json") != "" {
		t.Errorf("with the evidence left out, the summary is %+v", p.Summary)
	}
}

// heapWatcher measures the live heap each time that Pack looks for an interruption, which it does before each file.
type heapWatcher struct {
	context.Context
	peak chan uint64
}

func (w heapWatcher) Err() error {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	w.peak <- max(<-w.peak, stats.HeapAlloc)
	return w.Context.Err()
}

func TestMemoryDoesNotGrowWithTheNodesFiles(t *testing.T) {
	const linesPerNode = 1500
	peak := func(nodes int) (bytes uint64, journalSize int) {
		run := fake.Run{Nodes: map[string]fake.Files{}}
		for node := range nodes {
			var journal []byte
			for line := range linesPerNode {
				journal = fmt.Appendf(journal, "shim disconnected id=a%063x of pod=\"shop/cart-%d\"\n", node*linesPerNode+line, node)
			}
			run.Nodes[fmt.Sprint("acme-", node)], journalSize = fake.Files{artifact.JournalFile(artifact.Kubelet): journal}, len(journal)
		}
		opened := must(bundle.Open(run.Write(t)))
		clear(run.Nodes)
		watcher := heapWatcher{t.Context(), make(chan uint64, 1)}
		watcher.peak <- 0
		must(redact.Pack(watcher, opened, redact.Options{Archive: filepath.Join(t.TempDir(), "case.tar.gz")}))
		return <-watcher.peak, journalSize
	}
	peak(1) // It fills what is made only once, such as the page's templates.
	few, size := peak(2)
	if many, _ := peak(18); many > few+uint64(4*size) {
		t.Errorf("the heap is %d KiB with 2 nodes, and %d KiB with 18, each of which has %d KiB", few>>10, many>>10, size>>10)
	}
}
