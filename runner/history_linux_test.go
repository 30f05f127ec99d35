package runner

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
)

func TestAnAgentSavesItsHistoryWhichNeverCountsAsCollected(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Targets: []v1alpha2.Target{v1alpha2.TargetKubelet}})
	n.askOnlyForHeap()
	n.startKubelet(daemonConfig{})
	n.link("/proc/uptime", filepath.Join(n.env.Host.Proc, "uptime"))
	saved := func() ([]byte, error) {
		return os.ReadFile(filepath.Join(n.env.StorageDir, n.assignment.Folder(), artifact.History.Pattern))
	}
	succeed := func() {
		n.Expect(Run(t.Context(), &n.assignment, n.env)).To(And(HaveField("Collected", 1), HaveField("Failures", BeEmpty()), HaveField("Warnings", BeEmpty())))
	}
	succeed()
	n.Expect(saved()).Error().To(MatchError(os.ErrNotExist), "a Job has none")

	n.env.History, n.assignment.Run.Name = KeepHistory(t.Context(), n.env.Host, slog.New(slog.NewTextHandler(t.Output(), nil))), "too-early"
	succeed()
	n.Eventually(func() *history.File { return n.env.History.recorder.Clip().File() }, time.Minute, 100*time.Millisecond).ShouldNot(BeNil())
	n.assignment.Run.Name = "later"
	succeed()
	file := must(history.Read(must(saved())))
	n.Expect(file.Began).To(BeTemporally("~", time.Now(), time.Minute))
	n.Expect(file.Times[0]).To(BeNumerically("<=", -5))
	n.Expect(file.Daemons).To(ConsistOf(And(HaveField("Name", artifact.Kubelet), HaveField("RSSBytes", ContainElement(BeNumerically(">", 1<<20))))))
}
