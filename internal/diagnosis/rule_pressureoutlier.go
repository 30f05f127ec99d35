package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// PressureOutlier is a node whose tasks wait for CPU, memory or I/O far more than those of the others.
const PressureOutlier FindingKind = "PressureOutlier"

var pressureOutlier = Rule{
	Name:  PressureOutlier,
	Doc:   "Pressure on CPU, memory or I/O is 3 times the others', and 25 points more.",
	Needs: []Need{{What: "pressure from /proc, read twice", InNode: func(e *analysis.Examination) bool { return len(e.Pressure) > 0 }}},
	Check: OnFleet(findPressure),
}

// highPressure is the fraction of the window from which waiting matters.
const highPressure = 0.25

func findPressure(fleet *analysis.Fleet, nodes []*analysis.Node) (result Result) {
	var compared []*analysis.Node
	for _, resource := range analysis.Resources {
		ofResource, among := pressureOn(resource, fleet, nodes)
		result.add(ofResource)
		compared = append(compared, among...)
	}
	result.add(withoutLike(nodes, compared))
	return result
}

func pressureOn(resource string, fleet *analysis.Fleet, nodes []*analysis.Node) (result Result, compared []*analysis.Node) {
	var readings []analysis.Reading
	var values []float64
	for _, node := range nodes {
		if value, ok := node.Pressure[resource]; ok {
			readings, values = append(readings, analysis.Reading{Node: node, Value: value}), append(values, value)
		}
	}
	if len(readings) == 0 {
		return result, nil
	}
	if usual := analysis.Median(values); usual >= highPressure {
		result.note("Pressure on %s is high: on the median node, tasks waited for it for %s of the window.", resource, analysis.Fraction.Format(usual))
	}
	standing := fleet.StandOut(readings, highPressure)
	for _, o := range standing.Sure {
		result.Findings = append(result.Findings, Finding{
			Node: o.Node.Name, File: o.Node.Folder.Path(artifact.FactsFile(artifact.After)),
			Value: o.Value, Baseline: o.Median, Unit: analysis.Fraction,
			Message: fmt.Sprintf("Tasks on %s waited for %s for %s of the window, %s.",
				o.Node.Name, resource, analysis.Fraction.Format(o.Value), againstOthers(o, "node", analysis.Fraction)),
		})
	}
	return result, standing.Compared
}
