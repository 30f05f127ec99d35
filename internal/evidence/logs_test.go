package evidence

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

const kernelLogStart = "# Newest first. 2026-03-01T12:00:00.000Z is 1000.50 s after boot.\n"

var kernelLogWritten = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func TestTheCopyOfTheKernelsLogGivesTheLinesThatACensusKeeps(t *testing.T) {
	g := NewWithT(t)
	logs, booted, err := parseKernelLogFile(kernelLogStart + `<4>[ 1000.500000] with a Windows line end` + "\r" + `
<11>[  999.000000] Out of memory: Killed process 7 (written by a program)
<3>[  990.500000][  T123] with its caller
<6>[  400.500000] ten minutes old
<6>[  400.400000] older
<3>[  100.500000] Aborting journal on device sda1-8.
`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(booted).To(Equal(kernelLogWritten.Add(-1000500 * time.Millisecond)))
	g.Expect(logs.Header).To(Equal(census.Between(kernelLogWritten, kernelLogWritten)))
	g.Expect(logs.Kernel.Lines).To(Equal([]census.Line{
		{Time: kernelLogWritten.Add(-10 * time.Minute), Text: "ten minutes old"},
		{Time: kernelLogWritten.Add(-10 * time.Second), Text: "with its caller"},
		{Time: kernelLogWritten, Text: "with a Windows line end"},
	}))

	g.Expect(logs.Kernel.Earlier).To(Equal([]census.Line{{Time: kernelLogWritten.Add(-15 * time.Minute), Text: "Aborting journal on device sda1-8."}}))

	logs, _, err = parseKernelLogFile(kernelLogStart + "<6>[ 1400.0] stamped ahead of the uptime\n<6>[ 1100.0] five minutes before\n")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(logs.Kernel.Lines).To(HaveExactElements(HaveField("Time", kernelLogWritten.Add(-5*time.Minute)), HaveField("Time", kernelLogWritten)))

	logs, _, err = parseKernelLogFile(kernelLogStart + "<6>[ 1000.0] newest\n" + strings.Repeat("<6>[  999.0] flood\n", census.MaxLines))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(logs.Kernel.Lines).To(HaveLen(census.MaxLines))
	g.Expect(logs.Kernel.Lines[census.MaxLines-1].Text).To(Equal("newest"))
}

func TestACopyOfTheKernelsLogWithoutTimesIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "does not say when the node booted",
		"<6>[    1.000000] a line\n": "does not say when the node booted",
		"# Newest first. noon is 5 s after boot.\n":                          `parsing time "noon"`,
		kernelLogStart + "<6>printk.time is off\n<6>[   1196]     0  1196\n": "none of the kernel's lines has a time",
	} {
		NewWithT(t).Expect(parseKernelLogFile(text)).Error().To(MatchError(ContainSubstring(want)), text)
	}
}

func TestTheCopyOfTheKernelsLogStandsInOnlyForARunnerThatStoppedShort(t *testing.T) {
	g := NewWithT(t)
	dir := fake.Run{Nodes: map[string]fake.Files{"a": {artifact.KernelLogFile: []byte(kernelLogStart + "<6>[ 1000.0] a line\n")}}}.Write(t)
	read := func(asked ...string) Census {
		run, err := bundle.Open(dir)
		g.Expect(err).NotTo(HaveOccurred())
		run.Nodes[0].Request.Profiles = asked
		return ReadCensus(run.Nodes[0].NewReader())
	}
	hasTheCopy := And(HaveField("LogsFile", "nodes/a/host/kernel-log.txt"), HaveField("Logs.Kernel.Lines", ConsistOf(HaveField("Text", "a line"))))

	g.Expect(read("Stacks").Logs).To(BeNil(), "No census was asked for.")
	g.Expect(read("Stacks", "Census")).To(hasTheCopy, "A later runner has sealed the folder.")

	g.Expect(os.Remove(filepath.Join(dir, "nodes/a", artifact.ManifestFile))).To(Succeed())
	g.Expect(read()).To(hasTheCopy, "The folder is unfinished.")

	look := fake.Run{Nodes: map[string]fake.Files{"a": {"kubelet-goroutine.pprof": {}}}}.Write(t)
	g.Expect(os.CopyFS(filepath.Join(dir, "early"), os.DirFS(filepath.Join(look, "nodes")))).To(Succeed())
	g.Expect(read()).To(hasTheCopy, "An early look stands in for the folder.")

	var logs strings.Builder
	g.Expect(census.Write(&logs, &census.Logs{Header: census.Between(kernelLogWritten, kernelLogWritten)})).To(Succeed())
	fake.WriteFile(t, filepath.Join(dir, "nodes/a", artifact.CensusLogs.Pattern), []byte(logs.String()))
	g.Expect(read()).To(And(HaveField("LogsFile", "nodes/a/census/logs.json"), HaveField("Logs.Kernel", BeNil())))
	g.Expect(read().Booted).To(Equal(kernelLogWritten.Add(-1000500*time.Millisecond)), "No processes tell when the node booted.")
}

func FuzzParseKernelLogFile(f *testing.F) {
	f.Add(kernelLogStart + "<3>[  990.500000][  T123] Aborting journal on device sda1-8.\n<6>[    1.000000] a line\n")
	f.Fuzz(func(t *testing.T, text string) {
		logs, _, err := parseKernelLogFile(text)
		if err != nil {
			return
		}
		for _, line := range logs.Kernel.Lines {
			if len(line.Text) > census.MaxLineLength || logs.To.Sub(line.Time) > census.LogAge {
				t.Errorf("a log of %s has the line %+v", logs.To, line)
			}
		}
	})
}
