package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

var _ = Describe("The host directory", devClusterOnly, func() {
	const dir = "/var/lib/limited"
	limit := func(ctx context.Context, limits string) {
		GinkgoHelper()
		applySettings(ctx, "{storage: {hostPath: {path: %s, %s}}}", dir, limits)
	}
	collect := func(ctx context.Context) nodeFolder {
		GinkgoHelper()
		run := applyRun(ctx, "kept", "{profiles: [Heap], nodes: {names: [%s]}}", node3)
		return run.expectOutcome(ctx, v1alpha2.OutcomeSucceeded).folder(ctx, node3)
	}
	BeforeEach(func() { DeferCleanup(os.RemoveAll, dev.Node(node3).Path(dir)) })

	It("drops the oldest runs past maxSize and maxAge, and nothing else", func(ctx context.Context) {
		limit(ctx, "maxSize: 1Gi")
		folders := []nodeFolder{collect(ctx)}
		// A run's size depends on how many metrics the kubelet has by now.
		maxSize := max(1<<20, diskUsage(string(folders[0]))*7/2)
		limit(ctx, fmt.Sprint("maxSize: ", maxSize))
		foreign := nodeFolder(dev.Node(node3).Path(dir + "/" + namespace + "/20200101T000000Z_foreign_00000000"))
		Expect(os.Mkdir(string(foreign), 0o700)).To(Succeed())
		Expect(os.WriteFile(foreign.file("notes"), []byte("mine"), 0o600)).To(Succeed())
		Expect(os.Symlink("../../../"+filepath.Base(string(foreign)), folders[0].file("link"))).To(Succeed())
		Expect(folders[0].file("link/notes")).To(BeARegularFile())

		By("collecting until the first run has to go")
		for exists(folders[0]) {
			Expect(len(folders)).To(BeNumerically("<", 10))
			folders = append(folders, collect(ctx))
			Expect(diskUsage(dev.Node(node3).Path(dir))).To(BeNumerically("<=", maxSize))
		}
		Expect(len(folders)).To(BeNumerically(">", 2), "Two runs must fit, or this shows no order.")
		for _, kept := range folders[len(folders)-2:] {
			kept.verify()
		}

		By("lowering maxAge, with room to spare")
		limit(ctx, "maxAge: 1s")
		Eventually(ctx, time.Since).WithArguments(folders[len(folders)-1].verify().Finished).Should(BeNumerically(">", 2*time.Second))
		collect(ctx).verify()
		Expect(folders).NotTo(ContainElement(Satisfy(exists)))
		Expect(foreign.read("notes")).To(BeEquivalentTo("mine"))
	})

	It("cuts a Trace at its share, and keeps its start and the other profiles", func(ctx context.Context) {
		const maxSize = 2 << 20
		limit(ctx, fmt.Sprint("maxSize: ", maxSize))
		keepBusy(node3)
		run := applyRun(ctx, "capped", "{duration: 1h, targets: [Kubelet], profiles: [Heap, Trace], nodes: {names: [%s]}}", node3)
		run.expectOutcome(ctx, v1alpha2.OutcomePartial).expectFailure(ctx, node3, v1alpha2.ReasonDiskFull, "storage.hostPath.maxSize")
		folder := run.folder(ctx, node3)
		folder.expectProfiles("kubelet-heap.pprof")
		Expect(diskUsage(folder.file("kubelet-trace.out"))).To(BeEquivalentTo(maxSize / 4))
		Expect(diskUsage(dev.Node(node3).Path(dir))).To(BeNumerically("<=", maxSize))
	})
})

func exists(folder nodeFolder) bool {
	_, err := os.Stat(string(folder))
	return err == nil
}

// diskUsage adds up the sizes of the files below dir.
func diskUsage(dir string) (bytes int64) {
	GinkgoHelper()
	Expect(filepath.Walk(dir, func(_ string, info os.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			bytes += info.Size()
		}
		return err
	})).To(Succeed())
	return bytes
}
