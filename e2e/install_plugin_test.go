package e2e_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/e2e/faults"
	"github.com/nodeobs/node-observability-operator/e2e/faults/answer"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// newcomer is the home folder of someone who has no checkout.
type newcomer string

func (n newcomer) bin() string { return filepath.Join(string(n), ".local", "bin") }

// follow runs the first commands under a heading of docs/install.md, in a folder that is removed afterwards.
func (n newcomer) follow(ctx context.Context, heading string, variables ...string) {
	GinkgoHelper()
	page, err := os.ReadFile(filepath.Join(checkout, "docs", "install.md"))
	Expect(err).NotTo(HaveOccurred())
	_, section, _ := strings.Cut(string(page), "\n### "+heading+"\n")
	_, block, _ := strings.Cut(section, "```sh\n")
	commands, _, found := strings.Cut(block, "```")
	Expect(found).To(BeTrue(), "docs/install.md has no commands under %q.", heading)

	shell := exec.CommandContext(ctx, "sh", "-ec", commands)
	shell.Dir = GinkgoT().TempDir()
	shell.Env = append(append(os.Environ(), "HOME="+string(n)), variables...)
	mustRun(shell)
	Expect(os.RemoveAll(shell.Dir)).To(Succeed())
}

// nodeobs is kubectl nodeobs in a folder, with nothing on PATH but what the newcomer has installed.
func (n newcomer) nodeobs(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := plainKubectl(ctx, append([]string{"nodeobs"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + string(n), "PATH=" + n.bin(), "KUBECONFIG=" + dev.Kubeconfig()}
	return cmd
}

// expectToDiagnose stages a fault, and has the plugin name it from an empty folder, into which the files must come.
func (n newcomer) expectToDiagnose(ctx context.Context) {
	GinkgoHelper()
	lab, err := faults.Open(ctx, dev, program("workload"))
	Expect(err).NotTo(HaveOccurred())
	scene := lab.On(node2)
	DeferCleanup(func(ctx context.Context) error { return scene.Undo(ctx) })
	Expect(faults.Zombies.Stage(ctx, scene)).To(Succeed())

	var report diagnosis.Report
	dir := GinkgoT().TempDir()
	Expect(json.Unmarshal([]byte(mustRun(n.nodeobs(ctx, dir, "diagnose", node2, "--output=json"))), &report)).To(Succeed())
	run := adoptRun(ctx, namespace, report.Run.Name)
	Expect(answer.Key{Faults: []answer.Fault{faults.Zombies.On(node2)}}.Check(report.Causes)).To(Succeed())
	Expect(run.expectDownloaded(ctx, dir, node2).file(artifact.CensusProcesses.Pattern)).To(BeARegularFile())
}

var _ = Describe("Away from the checkout, the plugin diagnoses a node", devClusterOnly, slow, func() {
	It("when installed from make dist's archive", func(ctx context.Context) {
		r, person := makeRelease(ctx, "1.0.0", cluster.OperatorImage, "dist"), newcomer(GinkgoT().TempDir())
		person.follow(ctx, "From an archive", "ARCHIVE="+r.pluginArchive())
		Expect(mustRun(person.nodeobs(ctx, GinkgoT().TempDir(), "version"))).To(ContainSubstring("Plugin: v1.0.0"))
		person.expectToDiagnose(ctx)
	})

	// A clone has what is committed, and none of the checkout's other changes.
	It("when installed from a git URL", func(ctx context.Context) {
		repository, err := filepath.Abs(checkout)
		Expect(err).NotTo(HaveOccurred())
		// The new home would have empty caches. With this machine's, Go needs no network.
		variables := []string{"URL=file://" + repository, "GOPROXY=off"}
		for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
			variables = append(variables, name+"="+strings.TrimSpace(mustRun(exec.CommandContext(ctx, "go", "env", name))))
		}
		person := newcomer(GinkgoT().TempDir())
		person.follow(ctx, "From a git URL", variables...)
		person.expectToDiagnose(ctx)
	})
})
