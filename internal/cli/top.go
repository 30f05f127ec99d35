package cli

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// cpuSummary is the top of one CPU profile.
type cpuSummary struct {
	File       string        `json:"file"`
	Seconds    float64       `json:"seconds"`
	CPUSeconds float64       `json:"cpuSeconds"`
	Top        []cpuFunction `json:"top"`
}

type cpuFunction struct {
	Name              string  `json:"name"`
	FlatSeconds       float64 `json:"flatSeconds"`
	CumulativeSeconds float64 `json:"cumulativeSeconds"`
}

// summarizeCPU adds the top functions of each downloaded CPU profile to the result.
func summarizeCPU(p *plugin, result *runResult, top int) {
	for i := range result.Nodes {
		node := &result.Nodes[i]
		for _, file := range node.Files {
			// The base name decides, so that a CPU profile that a script wrote counts too.
			if _, ok := artifact.CPUProfile.Match(path.Base(file.Path)); !ok {
				continue
			}
			cpu, err := readCPU(filepath.Join(result.Dir, artifact.NodeFolder("", node.Name), file.Path))
			if err != nil {
				p.fallShort("%s of %s cannot be read: %v", file.Path, node.Name, err)
				continue
			}
			summary := cpuSummary{File: file.Path, Seconds: cpu.Duration.Seconds(), CPUSeconds: cpu.Total.Seconds(), Top: []cpuFunction{}}
			for _, f := range cpu.Top(top) {
				summary.Top = append(summary.Top, cpuFunction{f.Name, f.Flat.Seconds(), f.Cumulative.Seconds()})
			}
			node.CPU = append(node.CPU, summary)
		}
	}
}

func readCPU(name string) (*analysis.CPUTime, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return analysis.ReadCPU(file)
}

// busy reports whether the profile has enough in it for its top functions to be more than chance.
func (c cpuSummary) busy() bool {
	const leastCores, leastSeconds = 0.1, 0.5
	return c.CPUSeconds >= max(leastCores*c.Seconds, leastSeconds)
}

// printCPU prints the top functions of the busy daemons, or of all. A blank line comes before each table.
func printCPU(p *plugin, result *runResult, idleToo bool) (printed bool) {
	for _, node := range result.Nodes {
		for _, cpu := range node.CPU {
			if !idleToo && !cpu.busy() {
				continue
			}
			printed = true
			lasted := time.Duration(cpu.Seconds * float64(time.Second)).Round(100 * time.Millisecond)
			if len(cpu.Top) == 0 {
				fmt.Fprintf(p.out, "\n%s %s: idle, with no samples in %s\n", node.Name, cpu.File, lasted)
				continue
			}
			fmt.Fprintf(p.out, "\n%s %s: %.2fs of CPU in %s\n%8s %6s %6s  FUNCTION\n", node.Name, cpu.File, cpu.CPUSeconds, lasted, "FLAT", "FLAT%", "CUM%")
			for _, f := range cpu.Top {
				fmt.Fprintf(p.out, "%7.2fs %5.1f%% %5.1f%%  %s\n",
					f.FlatSeconds, 100*f.FlatSeconds/cpu.CPUSeconds, 100*f.CumulativeSeconds/cpu.CPUSeconds, oneLine(f.Name))
			}
		}
	}
	return printed
}
