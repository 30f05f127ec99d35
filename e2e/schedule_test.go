package e2e_test

import (
	"context"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

var _ = Describe("A per-minute Schedule that keeps one Run", devClusterOnly, slow, Ordered, ContinueOnFailure, func() {
	const name = "minutely"
	var (
		first, second *testRun
		firstOnNode   nodeFolder
	)
	runNames := func(ctx context.Context) (names []string) {
		var list v1alpha2.NodeObservabilityRunList
		Expect(api.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{v1alpha2.LabelSchedule: name})).To(Succeed())
		for i := range list.Items {
			names = append(names, list.Items[i].Name)
		}
		return names
	}
	awaitRun := func(ctx context.Context, slot time.Time) *testRun {
		GinkgoHelper()
		runName := fmt.Sprintf("%s-%d", name, slot.Unix()/60)
		Eventually(ctx, runNames).Should(ContainElement(runName))
		return adoptRun(ctx, namespace, runName)
	}

	BeforeAll(func(ctx context.Context) {
		applySettings(ctx, "{storage: {s3: %s}}", newBucket(ctx))

		Expect(tryApply(ctx, "NodeObservabilitySchedule", name, `{schedule: "* * * * *", timeZone: Asia/Kathmandu, `+
			"successfulRunsHistoryLimit: 1, runTemplate: {spec: {duration: 1s, nodes: {names: ["+node3+"]}}}}")).To(Succeed())
		DeferCleanup(kubectlLater("delete", "nobs", name, "--ignore-not-found"))
		var schedule v1alpha2.NodeObservabilitySchedule
		Expect(api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &schedule)).To(Succeed())
		slot := schedule.CreationTimestamp.Truncate(time.Minute).Add(time.Minute)

		first = awaitRun(ctx, slot)
		firstOnNode = first.folder(ctx, node3)
		By("restarting the manager while the first Run is active")
		stopManager(ctx)
		kubectl(ctx, "scale", "deployment", managerName, "--replicas=1")
		first.expectOutcome(ctx, v1alpha2.OutcomeSucceeded)

		second = awaitRun(ctx, slot.Add(time.Minute))
		kubectl(ctx, "patch", "nobs", name, "--type=merge", `--patch={"spec":{"suspend":true}}`)
		second.expectOutcome(ctx, v1alpha2.OutcomeSucceeded)
	})

	It("fires within 2 s of its slots, before and after a restart of the manager", func() {
		for _, run := range []*testRun{first, second} {
			// The timestamp is cut to the second, so 2 s on it could be nearly 3.
			Expect(run.CreationTimestamp.Sub(run.Slot())).To(And(BeNumerically(">=", 0), BeNumerically("<", 2*time.Second)), run.Name)
		}
	})

	It("trims the older Run, and shows the last result", func(ctx context.Context) {
		Eventually(ctx, runNames).Should(ConsistOf(second.Name))
		Expect(kubectl(ctx, "get", "nobs", name, "--no-headers")).
			To(MatchRegexp(`^minutely +\* \* \* \* \* +Asia/Kathmandu +true +Suspended +Succeeded `))
		Expect(firstOnNode.verify().Run.Schedule).To(Equal(name))
	})

	It("gives the trimmed run back from the bucket", func(ctx context.Context) {
		Eventually(ctx, runNames).ShouldNot(ContainElement(first.Name))
		dir := GinkgoT().TempDir()
		mustRun(exec.CommandContext(ctx, program("kubectl-nodeobs"), "get", first.Name, "-d", dir))

		var folders []nodeFolder
		Expect(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if filepath.Base(path) == artifact.ManifestFile {
				folders = append(folders, nodeFolder(filepath.Dir(path)))
			}
			return err
		})).To(Succeed())
		Expect(folders).To(HaveLen(1))
		folders[0].expectProfiles(defaultProfiles(daemonsOf(node3)...)...)
		Expect(folders[0].verify().Files).To(ConsistOf(firstOnNode.verify().Files))
		// Only the bucket has the run's record.
		Expect(folders[0].file("../../" + artifact.RecordFile)).To(BeARegularFile())
	})

	It("takes its Runs with it when it is deleted, and leaves their files", func(ctx context.Context) {
		folder := second.folder(ctx, node3)
		kubectl(ctx, "delete", "nobs", name)
		Eventually(ctx, runNames).Should(BeEmpty())
		Eventually(ctx, second.tasks).Should(BeEmpty())
		folder.expectProfiles(defaultProfiles(daemonsOf(node3)...)...)
	})
})
