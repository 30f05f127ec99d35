package e2e_test

import (
	"context"
	"encoding/json"
	"os/exec"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/e2e/faults"
	"github.com/nodeobs/node-observability-operator/e2e/faults/answer"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// `make test-diagnosis` stages all of the faults.
var _ = DescribeTable("With a staged fault, diagnose names the culprit", devClusterOnly, func(ctx context.Context, fault faults.Fault) {
	lab, err := faults.Open(ctx, dev, program("workload"))
	Expect(err).NotTo(HaveOccurred())
	scene := lab.On(node2)
	DeferCleanup(func(ctx context.Context) error { return scene.Undo(ctx) })
	Expect(fault.Stage(ctx, scene)).To(Succeed())

	var report diagnosis.Report
	printed := mustRun(exec.CommandContext(ctx, program("kubectl-nodeobs"), "diagnose", node2, "--dir", GinkgoT().TempDir(), "--output=json"))
	Expect(json.Unmarshal([]byte(printed), &report)).To(Succeed())
	DeferCleanup(kubectlLater("delete", "nodeobservabilityrun", report.Run.Name, "--ignore-not-found"))

	key := answer.Key{Faults: []answer.Fault{fault.On(node2)}}
	Expect(key.Check(report.Causes)).To(Succeed())
	Expect(key.CheckCount(report.Causes)).To(Succeed())
	Expect(report.NodeCPU).NotTo(BeNil(), "a diagnosis takes the whole node's CPU unasked")
},
	Entry("a CNI plugin that sleeps", faults.CNISleeps),
	Entry("zombies", faults.Zombies),
)
