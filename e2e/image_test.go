package e2e_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
)

// useImage runs the manager, and so the nodes' pods, from an image that the nodes have.
func useImage(ctx context.Context, image string) {
	GinkgoHelper()
	DeferCleanup(func(ctx context.Context) error { return dev.InstallOperator(ctx) })
	kubectl(ctx, "set", "image", "deployment/"+managerName, "manager="+image)
	kubectl(ctx, "rollout", "status", "deployment", managerName, "--timeout="+patience.String())
	Eventually(ctx, managerPods).Should(ConsistOf(HaveField("Spec.Containers", ConsistOf(HaveField("Image", image)))))
}

// inManager runs a command in the manager's container.
func inManager(ctx context.Context, command ...string) string {
	GinkgoHelper()
	return kubectl(ctx, append([]string{"exec", "deployment/" + managerName, "--"}, command...)...)
}

var _ = Describe("The built image", devClusterOnly, slow, func() {
	const image = "localhost/node-observability-operator:verify"
	dir, version := os.Getenv("NODEOBS_IMAGES"), os.Getenv("NODEOBS_VERSION")
	BeforeEach(func() {
		if dir == "" {
			Skip("`make verify-image` builds the image and runs this spec.")
		}
	})

	It("runs a confined manager, a profile and both built-in scripts", func(ctx context.Context) {
		Expect(dev.LoadArchive(ctx, filepath.Join(dir, runtime.GOARCH+".tar"))).To(Succeed())
		useImage(ctx, image)

		Expect(inManager(ctx, "manager", "--version")).To(Equal(version + "\n"))
		Expect(inManager(ctx, "cat", "/proc/1/status")).To(And(
			MatchRegexp(`Name:\s+manager\n`), MatchRegexp(`Uid:(\s+65532){4}\n`), MatchRegexp(`CapBnd:\s+0+\n`), MatchRegexp(`NoNewPrivs:\s+1\n`)))
		Expect(inManager(ctx, "findmnt", "--noheadings", "--output=VFS-OPTIONS", "/")).To(HavePrefix("ro,"))
		Expect(strings.Count(inManager(ctx, "cat", "/etc/ssl/certs/ca-certificates.crt"), "BEGIN CERTIFICATE")).To(BeNumerically(">", 50))

		keepBusy(node2)
		run := applyRun(ctx, "image", "{nodes: {names: [%s]}, duration: 3s, profiles: [CPU, Heap], scripts: [metrics, network-metrics]}", node2)
		folder := run.expectOutcome(ctx, v1alpha2.OutcomeSucceeded).folder(ctx, node2)
		Expect(run.pods(ctx)).To(ConsistOf(HaveField("Spec.Containers", ConsistOf(HaveField("Image", image)))))
		folder.expectProfiles(profileFiles(daemonsOf(node2), "cpu", "heap")...)
		folder.expectBuiltInScripts(ctx, node2)
	})
})

var _ = Describe("go install, in a fresh clone", devClusterOnly, slow, func() {
	It("gives programs that know their commit and complete a Run", func(ctx context.Context) {
		origin, err := filepath.Abs(checkout)
		Expect(err).NotTo(HaveOccurred())
		clone, bin, downloads := GinkgoT().TempDir(), GinkgoT().TempDir(), GinkgoT().TempDir()
		mustRun(exec.CommandContext(ctx, "git", "clone", "--quiet", "file://"+origin, clone))
		install := exec.CommandContext(ctx, "go", "install", "./cmd/...")
		// -buildvcs=auto is Go's default, which a machine's settings may have changed.
		install.Dir, install.Env = clone, append(os.Environ(), "GOBIN="+bin, "GOFLAGS=-buildvcs=auto", "CGO_ENABLED=0")
		mustRun(install)

		// Go names a build by its commit's tag, or else by a pseudo-version that ends in its hash.
		names := strings.Fields(mustRun(exec.CommandContext(ctx, "git", "-C", clone, "tag", "--points-at=HEAD")))
		hash := mustRun(exec.CommandContext(ctx, "git", "-C", clone, "rev-parse", "HEAD"))
		names = append(names, fmt.Sprintf(`v\d+\.\d+\.\d+-\S+-%.12s`, hash))
		manager, runner, plugin := filepath.Join(bin, "manager"), filepath.Join(bin, "runner"), filepath.Join(bin, "kubectl-nodeobs")
		for _, command := range [][]string{{manager, "--version"}, {runner, "--version"}, {plugin, "version", "--client"}} {
			Expect(mustRun(exec.CommandContext(ctx, command[0], command[1:]...))).To(MatchRegexp(`(^| )(%s)\n$`, strings.Join(names, "|")))
		}

		image := cluster.Image{Name: "localhost/go-install:dev", Programs: []string{manager, runner}, User: "65532:65532"}
		Expect(dev.LoadImage(ctx, image)).Error().NotTo(HaveOccurred())
		useImage(ctx, image.Name)
		expectExit(startPlugin(exec.CommandContext(ctx, plugin, "run", node2, "--name=installed", "--duration=2s", "-d", downloads)), 0)
		adoptRun(ctx, namespace, "installed").expectDownloaded(ctx, downloads, node2).expectProfiles(defaultProfiles(daemonsOf(node2)...)...)
	})
})
