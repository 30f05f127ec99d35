//go:build bench

package bench_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// reportCost is what one `kubectl nodeobs report` took.
type reportCost struct{ seconds, cpuSeconds, peakMiB float64 }

// measureReport runs the plugin below the program rusage. The kernel would count the suite's own memory in the peak of a child of the suite.
func measureReport(ctx context.Context, rusage, dir, format string) (printed string, cost reportCost) {
	GinkgoHelper()
	began := time.Now()
	printed = execute(exec.CommandContext(ctx, rusage, program("kubectl-nodeobs"), "report", dir, "--output="+format))
	cost.seconds = time.Since(began).Seconds()
	account := max(strings.LastIndex(printed, "rusage "), 0)
	Expect(fmt.Sscanf(printed[account:], "rusage %g %g", &cost.peakMiB, &cost.cpuSeconds)).To(Equal(2))
	cost.peakMiB /= mib / kib
	return printed[:account], cost
}

// expectWholeReport checks that a report covers every node and, where it is data, that no file was skipped.
func expectWholeReport(printed, format string, nodes int) {
	GinkgoHelper()
	var report diagnosis.Report
	switch format {
	case "json":
		Expect(json.Unmarshal([]byte(printed), &report)).To(Succeed())
	case "yaml":
		Expect(yaml.Unmarshal([]byte(printed), &report)).To(Succeed())
	default:
		Expect(strings.Contains(printed, fmt.Sprintf("on the average of %d nodes", nodes))).To(BeTrue(), "The %s lacks the mean of all nodes.", format)
		return
	}
	Expect(len(report.Nodes)).To(Equal(nodes)) //nolint:ginkgolinter // HaveLen would print every node.
	Expect(report.WithoutCensus()).To(BeEmpty())
	Expect(report.Missing).To(BeEmpty())
}

var _ = Describe("The largest report", Ordered, ContinueOnFailure, func() {
	const few, many = 500, 5000

	It("is quick and small in every format, and grows no faster than the nodes", func(ctx context.Context) {
		rusage := filepath.Join(GinkgoT().TempDir(), "rusage")
		execute(exec.CommandContext(ctx, "go", "build", "-o", rusage, "./rusage"))
		node, dirs := crowdedNode(ctx), map[int]string{}
		for _, nodes := range []int{few, many} {
			run := bundletest.Fleet(slices.Repeat([]bundletest.Files{node}, nodes)...)
			run.Linked = true
			dirs[nodes] = run.Write(GinkgoTB())
		}

		formats := []string{"text", "json", "yaml", "html"}
		var most reportCost
		var times, peaks []string
		cpuPerNode := map[int]float64{}
		for _, format := range formats {
			for _, nodes := range []int{few, many} {
				printed, cost := measureReport(ctx, rusage, dirs[nodes], format)
				expectWholeReport(printed, format, nodes)
				cpuPerNode[nodes] += cost.cpuSeconds / float64(nodes*len(formats))
				if nodes == many {
					most.seconds, most.peakMiB = max(most.seconds, cost.seconds), max(most.peakMiB, cost.peakMiB)
					times = append(times, fmt.Sprintf("%s %.0f s and %.0f CPU-seconds", format, cost.seconds, cost.cpuSeconds))
					peaks = append(peaks, fmt.Sprintf("%s %.0f MiB", format, cost.peakMiB))
				}
			}
		}
		record(figure{What: "`report` of 5,000 nodes with the census, in its slowest format", Value: most.seconds, Unit: "s", Target: under(60), Detail: strings.Join(times, "; ")})
		record(figure{What: "The same: its peak RSS, in any format", Value: most.peakMiB, Unit: "MiB", Target: under(512), Detail: strings.Join(peaks, "; ")})
		record(figure{
			What: "The same: its CPU per node, against that at 500 nodes", Value: cpuPerNode[many] / cpuPerNode[few], Unit: "times", Target: atMost(1.2),
			Detail: fmt.Sprintf("%.1f ms against %.1f ms, the means of the formats", 1000*cpuPerNode[many], 1000*cpuPerNode[few]),
		})
	})
})
