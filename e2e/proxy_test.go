package e2e_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

var _ = Describe("Behind a proxy that is down", devClusterOnly, slow, func() {
	It("loses only the upload, and shows the password nowhere", func(ctx context.Context) {
		const password = "hunter2"
		const proxy = "http://me:" + password + "@127.0.0.1:1"
		setEnv := func(ctx context.Context, variables ...string) {
			kubectl(ctx, append([]string{"set", "env", "deployment/" + managerName, "--containers=manager"}, variables...)...)
			kubectl(ctx, "rollout", "status", "deployment", managerName, "--timeout="+patience.String())
			Eventually(ctx, managerPods).Should(HaveLen(1))
		}
		DeferCleanup(func(ctx context.Context) { setEnv(ctx, "HTTP_PROXY-", "https_proxy-") })
		setEnv(ctx, "HTTP_PROXY="+proxy, "https_proxy="+proxy) // With no NO_PROXY.
		awaitAgentsLeaving()
		applySettings(ctx, "{agent: {enabled: true}, storage: {s3: %s}}", newBucket(ctx))
		awaitSettings(ctx, "StorageReady=false")
		awaitAgents(ctx, allNodes...)

		const spec = "{executor: %s, duration: 1s, profiles: [Heap], nodes: {names: [%s]}%s}"
		runs := []*testRun{
			applyRun(ctx, "by-job", spec, "Job", node2, ", scripts: [metrics]"),
			applyRun(ctx, "by-agent", spec, "Agent", node3, ""),
			applyRun(ctx, "by-relay", spec, "Relay", node1, ""),
		}
		for _, run := range runs {
			run.expectOutcome(ctx, v1alpha2.OutcomePartial)
			Expect(run.Status.Failures).To(HaveExactElements(And(
				HaveField("Reason", v1alpha2.ReasonUploadFailed), HaveField("Message", ContainSubstring("check the proxy")))))
		}

		shown := kubectl(ctx, "get", "nodeobs,events", "--output=yaml") + kubectl(ctx, "logs", "deployment/"+managerName) +
			kubectl(ctx, "logs", "--tail=-1", "--selector=app.kubernetes.io/managed-by="+managerName)
		Expect(shown).NotTo(ContainSubstring(password))
		Expect(filepath.WalkDir(string(runs[0].folder(ctx, node2)), func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				Expect(os.ReadFile(name)).NotTo(ContainSubstring(password), name)
			}
			return err
		})).To(Succeed())
	})
})
