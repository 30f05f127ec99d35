//go:build diagnosis

package diagnosis_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/e2e/faults"
	"github.com/nodeobs/node-observability-operator/e2e/faults/answer"
)

// tryFault stages a fault on the node that is wanted, and scores one diagnosis of it.
func tryFault(ctx context.Context, group group, name string, fault faults.Fault, want answer.Fault) {
	GinkgoHelper()
	t := newTrial(group, name, answer.Key{Nodes: []string{want.Node}, Faults: []answer.Fault{want}})
	scene := newScene(want.Node)
	Expect(fault.Stage(ctx, scene)).To(Succeed())
	t.diagnose(ctx)
	Expect(scene.Undo(ctx)).To(Succeed())
	t.review(ctx)
}

// tryLoad puts a load on a healthy node, and scores some diagnoses of it.
func tryLoad(ctx context.Context, group group, node string, load faults.Load, runs int) {
	GinkgoHelper()
	scene := newScene(node)
	if load.Stage != nil {
		Expect(load.Stage(ctx, scene)).To(Succeed())
	}
	for run := range runs {
		if load.BeforeRun != nil {
			Expect(load.BeforeRun(ctx, scene)).To(Succeed())
		}
		t := newTrial(group, fmt.Sprint("healthy-", load.Name, "-", run+1), answer.Key{Nodes: []string{scene.Node()}})
		t.diagnose(ctx)
		t.review(ctx)
	}
}

// One container keeps the specs in this order, which Ginkgo would otherwise shuffle.
var _ = Describe("diagnose", Ordered, ContinueOnFailure, func() {
	Context("healthy", func() {
		for _, load := range faults.Healthy {
			It(load.Name, func(ctx context.Context) { tryLoad(ctx, healthy, sickNode, load, runsPerLoad) })
		}
	})

	Context("two-faults", func() {
		It("on two nodes", func(ctx context.Context) {
			first, second := newScene("node-2"), newScene("node-3")
			t := newTrial(twoFaults, "two-faults", answer.Key{
				Nodes:  []string{first.Node(), second.Node()},
				Faults: []answer.Fault{faults.LogFlood.On(first.Node()), faults.CNISleeps.On(second.Node())},
			})
			Expect(faults.LogFlood.Stage(ctx, first)).To(Succeed())
			Expect(faults.CNISleeps.Stage(ctx, second)).To(Succeed())
			t.diagnose(ctx)
			t.review(ctx)
		})
	})

	Context("by-job", func() {
		for _, fault := range faults.All {
			if fault.Blocks == nil && !fault.NeedsAgent {
				It(fault.Name, func(ctx context.Context) { tryFault(ctx, oneFault, fault.Name, fault, fault.On(sickNode)) })
			}
		}
	})

	Context("by-agent", func() {
		BeforeAll(func(ctx context.Context) { enableAgents(ctx) })
		for _, fault := range faults.All {
			if fault.Blocks != nil || fault.NeedsAgent {
				It(fault.Name, func(ctx context.Context) { tryFault(ctx, oneFault, fault.Name, fault, fault.On(sickNode)) })
			}
		}
	})

	Context("no-agent", func() {
		for _, fault := range faults.All {
			if fault.Blocks != nil {
				It(fault.Name, func(ctx context.Context) {
					tryFault(ctx, noAgent, fault.Name+"-noagent", fault, fault.SeenFromOutside(sickNode))
				})
			}
		}
	})

	Context("on-the-vm", func() {
		BeforeAll(addVM)
		for _, load := range faults.HealthyVM {
			It(load.Name, func(ctx context.Context) { tryLoad(ctx, healthyVM, cluster.VMName, load, min(runsPerLoad, 2)) })
		}
		// The faults have a bucket, as the VM cannot start a reader pod under many of them.
		for _, fault := range faults.OnVM {
			if !fault.NeedsAgent {
				It(fault.Name, func(ctx context.Context) {
					settings := []string{withBucket(ctx)}
					if fault.NeedsPriority {
						settings = append(settings, "pod: {priorityClassName: system-node-critical}")
					}
					applySettings(ctx, settings...)
					tryFault(ctx, faultOnVM, fault.Name, fault, fault.On(cluster.VMName))
				})
			}
		}
		Context("with agents", func() {
			// Some of these faults end in a reboot, after which an agent's pod still shows as ready before it has started again.
			BeforeEach(func(ctx context.Context) { enableAgents(ctx, withBucket(ctx)) })
			for _, fault := range faults.OnVM {
				if fault.NeedsAgent {
					It(fault.Name, func(ctx context.Context) { tryFault(ctx, faultOnVM, fault.Name, fault, fault.On(cluster.VMName)) })
				}
			}
		})
	})
})
