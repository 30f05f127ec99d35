package cli_test

import (
	"os"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

// sampledNode has runc use so many cores, beside a kubelet that uses a tenth of one.
func sampledNode(t *testing.T, runcCores float64) fake.Files {
	p, err := profile.ParseData(fake.CPU(30, fake.Values{"kubelet;vfs_read": 0.1, "runc;copy_process": runcCores}))
	must(t, err)
	for _, sample := range p.Sample {
		sample.Label = map[string][]string{artifact.ProcessLabel: {sample.Location[1].Line[0].Function.Name}}
	}
	return fake.Files{"node-cpu.pprof": fake.Encode(p)}
}

func TestMergeTakesTheWholeNodesCPU(t *testing.T) {
	g := gomega.NewWithT(t)
	both := sampledNode(t, 0.2)
	both["kubelet-cpu.pprof"] = fake.CPU(30, fake.Values{fake.PLEG: 0.1})
	mixed, alone := fake.Run{Nodes: map[string]fake.Files{"a": both, "b": {}}}.Write(t), fake.Fleet(sampledNode(t, 0.2)).Write(t)
	t.Chdir(t.TempDir())

	g.Expect(start(t.Context(), "merge", mixed).exits(t, 0)).To(gomega.Equal("merged-kubelet-cpu.pprof\n"))
	g.Expect(start(t.Context(), "merge", alone).exits(t, 0)).To(gomega.Equal("merged-node-cpu.pprof\n"))
	start(t.Context(), "merge", mixed, "--profile", "NodeCPU", "--force").exits(t, 0, "There is no node CPU profile from b.")
	start(t.Context(), "merge", mixed, "--profile", "nodecpu", "--target", "kubelet").exits(t, 1, "drop --target")

	data, err := os.ReadFile("merged-node-cpu.pprof")
	must(t, err)
	merged, err := profile.ParseData(data)
	must(t, err)
	g.Expect(merged.Sample).To(gomega.ContainElement(gomega.HaveField("Label", map[string][]string{"node": {"a"}, "process": {"runc"}})))
}

func TestDiffDividesTheWholeNodesCPUByProcess(t *testing.T) {
	before, after := fake.Fleet(sampledNode(t, 0.2)).Write(t), fake.Fleet(sampledNode(t, 1.2)).Write(t)
	printed := start(t.Context(), "diff", before, after).exits(t, 0)
	gomega.NewWithT(t).Expect(printed).To(gomega.And(
		gomega.ContainSubstring("node CPU"), gomega.MatchRegexp(`PROCESS.*\n.*runc`), gomega.ContainSubstring("copy_process"), gomega.Not(gomega.ContainSubstring("vfs_read"))))
}

func TestAReportSaysThatNodeCPUIsMissing(t *testing.T) {
	run := fake.Fleet(fake.Busy(0.1, 0.1))
	run.EditManifest = func(m *artifact.Manifest) { m.Request.Profiles = append(m.Request.Profiles, "NodeCPU") }
	gomega.NewWithT(t).Expect(start(t.Context(), "report", run.Write(t)).exits(t, 0)).To(gomega.ContainSubstring("Asked for and not collected: NodeCPU."))
}
