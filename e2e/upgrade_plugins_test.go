package e2e_test

import (
	"context"
	"encoding/json"
	"os/exec"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// pluginProgram is the path of one version's plugin.
type pluginProgram string

// command runs in an empty directory, as report downloads into the current one.
func (p pluginProgram) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, string(p), args...)
	cmd.Dir = GinkgoT().TempDir()
	return cmd
}

// succeeds returns all that the plugin printed.
func (p pluginProgram) succeeds(ctx context.Context, args ...string) string {
	GinkgoHelper()
	return expectExit(startPlugin(p.command(ctx, args...)), 0)
}

// decode reads what a verb prints with -o json.
func (p pluginProgram) decode(ctx context.Context, into any, args ...string) {
	GinkgoHelper()
	printed := mustRun(p.command(ctx, append(args, "-o", "json")...))
	Expect(json.Unmarshal([]byte(printed), into)).To(Succeed())
}

// expectReads checks list, status, get and report on a Run that succeeded on the nodes.
func (p pluginProgram) expectReads(ctx context.Context, run *testRun, nodes ...string) {
	GinkgoHelper()
	Expect(p.succeeds(ctx, "list")).To(MatchRegexp(`%s +Succeeded +%d/%[2]d `, run.Name, len(nodes)))
	status, dir := p.succeeds(ctx, "status", run.Name), GinkgoT().TempDir()
	Expect(p.succeeds(ctx, "get", run.Name, "--from-nodes", "-d", dir)).To(ContainSubstring("from the node"))
	for _, node := range nodes {
		Expect(status).To(MatchRegexp(node + " .*Succeeded"))
		run.expectDownloaded(ctx, dir, node)
	}

	var report struct {
		Nodes   []struct{ Name string }
		Missing []json.RawMessage
	}
	p.decode(ctx, &report, "report", run.Name)
	Expect(report.Nodes).To(HaveLen(len(nodes)))
	Expect(report.Missing).To(BeEmpty())
}

// expectReadsUploaded is expectReads, and the same from the bucket.
func (p pluginProgram) expectReadsUploaded(ctx context.Context, run *testRun, nodes ...string) {
	GinkgoHelper()
	p.expectReads(ctx, run, nodes...)
	Expect(p.succeeds(ctx, "list", "--from-bucket")).To(MatchRegexp(`%s +Succeeded +%d/%[2]d +%[2]d `, run.Name, len(nodes)))
	dir := GinkgoT().TempDir()
	Expect(p.succeeds(ctx, "get", run.Name, "-d", dir)).To(And(ContainSubstring("from the bucket"), Not(ContainSubstring("from the node"))))
	for _, node := range nodes {
		run.expectDownloaded(ctx, dir, node)
	}
}
