package agent

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

func TestLinksFollowTheRuns(t *testing.T) {
	g, root, storage := NewWithT(t), t.TempDir(), t.TempDir()
	collect := func(uid string, files ...string) (folder string) {
		a := &protocol.Assignment{
			Run: artifact.Run{Namespace: "ns", Name: "run", UID: uid}, Node: protocol.Node{Name: "n"},
			Collection: v1alpha2.Collection{Scripts: []v1alpha2.ScriptName{v1alpha2.ScriptMetrics}},
		}
		folder = filepath.Join(storage, a.Folder())
		for _, name := range files {
			g.Expect(os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700)).To(Succeed())
			g.Expect(os.WriteFile(filepath.Join(folder, name), []byte(name), 0o600)).To(Succeed())
		}
		g.Expect(Link(root, storage, a)).To(Succeed())
		return folder
	}
	links := func() (found []string) {
		for _, pattern := range []string{"run/*/*", "node-*", "node-*/*"} {
			matches, _ := fs.Glob(os.DirFS(root), pattern)
			found = append(found, matches...)
		}
		return found
	}

	first := collect("1", "kubelet-cpu.pprof", "kubelet-heap.pprof", "crio-cpu.pprof", "scripts/metrics/deep/ps.txt")
	g.Expect(links()).To(ConsistOf(
		"run/node-observability/kubelet-1.pprof", "run/node-observability/crio-1.pprof",
		"node-observability-agent-metrics-1", "node-observability-agent-metrics-1/deep_ps.txt"))
	g.Expect(os.ReadFile(filepath.Join(root, "run/node-observability/crio-1.pprof"))).To(BeEquivalentTo("crio-cpu.pprof"))

	g.Expect(os.RemoveAll(first)).To(Succeed())
	collect("2", "kubelet-cpu.pprof")
	g.Expect(links()).To(ConsistOf("run/node-observability/kubelet-2.pprof"))
}
