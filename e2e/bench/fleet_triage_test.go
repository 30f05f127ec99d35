//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"runtime"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/kube/triage"
)

// recordTriage measures the one step of diagnose that grows with the cluster: it lists every Node to choose a few.
// Nothing else may be at work in this process, whose allocations are counted.
func (f *fleet) recordTriage(ctx context.Context) {
	GinkgoHelper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	choice, err := triage.Choose(ctx, f.api, triage.Request{Nodes: &v1alpha2.NodeSelection{Names: []string{poolNodeName(0)}}, Peers: 2}, start)
	took := time.Since(start)
	runtime.ReadMemStats(&after)
	Expect(err).NotTo(HaveOccurred())
	Expect(choice.Peers).To(HaveLen(2))

	var nodes corev1.NodeList
	Expect(f.api.List(ctx, &nodes)).To(Succeed())
	perNode := func(bytes float64) float64 { return bytes / kib / float64(len(nodes.Items)) }
	record(figure{
		What: fmt.Sprintf("diagnose chooses a node's peers among %d", len(nodes.Items)), Value: took.Seconds(), Unit: "s",
		Detail: fmt.Sprintf("for each node it reads %.1f KiB, and allocates %.0f KiB", perNode(float64(nodes.Size())), perNode(float64(after.TotalAlloc-before.TotalAlloc))),
	})
}
