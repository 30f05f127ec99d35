package bundle

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

func TestAnEarlyLookStandsInUntilTheNodeHasAFolder(t *testing.T) {
	g, root, files := NewWithT(t), t.TempDir(), fake.KubeletCPU(fake.Values{fake.PLEG: 0.1})
	notStarted := artifact.NodeRecord{Name: "a", Outcome: "Failed", Errors: []artifact.Problem{{Reason: "PodNotStarted"}}}
	dir := fake.Run{Nodes: map[string]fake.Files{"b": files}, Absent: []artifact.NodeRecord{notStarted}}.WriteIn(t, root)
	look := fake.Run{Run: artifact.Run{Name: "early"}, Nodes: map[string]fake.Files{"a": {"kubelet-goroutine.pprof": {}}}}.Write(t)
	must(t, os.CopyFS(filepath.Join(dir, "early"), os.DirFS(filepath.Join(look, "nodes"))))
	expectEarly := func() {
		t.Helper()
		run, err := Open(dir)
		must(t, err)
		g.Expect(run.Nodes).To(HaveExactElements(HaveField("Result.Outcome", "Partial"), HaveField("Name", "b")))
		g.Expect(run.Nodes[0].Path("x")).To(Equal("early/a/x"))
		g.Expect(run.Shortfalls()).To(HaveExactElements(HaveField("Reason", EarlyLook), HaveField("Reason", "PodNotStarted")))
		g.Expect(run.Request().Profiles).To(Equal([]string{"CPU"}))
	}
	expectEarly()

	// A download that was cut short has no manifest.
	fake.WriteFile(t, filepath.Join(dir, "nodes/a/runner.log"), nil)
	expectEarly()

	// Nor has a runner that was killed, but its logs may say why.
	fake.WriteFile(t, filepath.Join(dir, "nodes/a", artifact.KernelLogFile), nil)
	run, err := Open(dir)
	must(t, err)
	g.Expect([]string{run.Nodes[0].Path("x"), run.Nodes[0].Unfinished.Path("x")}).To(Equal([]string{"early/a/x", "nodes/a/x"}))
	g.Expect(run.Gaps).To(ConsistOf(HaveField("Message", ContainSubstring("used unverified"))))

	fake.WriteFile(t, filepath.Join(dir, "nodes/a/census/logs.json"), nil)
	run, err = Open(dir)
	must(t, err)
	g.Expect(run.Nodes[0].Path("x")).To(Equal("nodes/a/x"))

	fake.Run{Nodes: map[string]fake.Files{"a": files, "b": files}}.WriteIn(t, root)
	run, err = Open(dir)
	must(t, err)
	g.Expect(run.Nodes).To(HaveLen(2))
	g.Expect(run.Nodes[0].Path("x")).To(Equal("nodes/a/x"))
	g.Expect(run.Shortfalls()).To(BeEmpty())
}
