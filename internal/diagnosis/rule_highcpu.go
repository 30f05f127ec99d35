package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
)

// HighCPU is a busy daemon. It covers a node with no peers, and a fleet that is busy all over.
const HighCPU FindingKind = "HighCPU"

var highCPU = Rule{
	Name:  HighCPU,
	Doc:   "1 core or more, on a node that is no outlier.",
	Needs: []Need{needsCPUProfile},
	Check: OnNode(findHighCPU),
}

const highCores = 1

func findHighCPU(e *analysis.Examination) (result Result) {
	for _, daemon := range analysis.Daemons {
		source := analysis.Source{Daemon: daemon, Kind: analysis.CPU}
		m, _ := e.Measure(source)
		if m.Value < highCores {
			continue
		}
		subsystem, share := analysis.LargestExcess(m.Subsystems, nil)
		result.Findings = append(result.Findings, Finding{
			Daemon: daemon, File: e.Folder.Path(source.File()),
			Value: m.Value, Unit: analysis.Cores, Subsystem: subsystem, Share: share,
			Message: fmt.Sprintf("%s on %s uses %s, and %s of that is in %s.%s",
				daemon, e.Name, analysis.Cores.Format(m.Value), analysis.Fraction.Format(share), subsystem, sampledSentence(m.Sampled)),
		})
	}
	return result
}
