package diagnosis

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

// BadCondition is a Node that Kubernetes itself holds to be unwell.
const BadCondition FindingKind = "BadCondition"

var badCondition = Rule{
	Name:  BadCondition,
	Doc:   "The Node is not Ready, or another of its conditions tells of trouble, such as `DiskPressure` or one of node-problem-detector's.",
	Needs: []Need{needsConditions},
	Check: OnNode(findBadConditions),
}

func findBadConditions(e *analysis.Examination) (result Result) {
	for _, c := range e.Census.Cluster.Conditions {
		if c.TellsOfTrouble() {
			result.add(found(Finding{File: e.Folder.Path(artifact.CensusCluster.Pattern), Message: fmt.Sprintf("%s has %s.", e.Name, describeCondition(c))}))
		}
	}
	return result
}

func describeCondition(c v1alpha2.NodeCondition) string {
	says := fmt.Sprintf("the condition %s=%s", c.Type, c.Status)
	if why := cmp.Or(c.Message, c.Reason); why != "" {
		says += ": " + strings.TrimSuffix(excerpt.Of(why, maxQuote), ".")
	}
	return says
}
