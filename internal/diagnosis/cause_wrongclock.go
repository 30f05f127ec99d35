package diagnosis

import (
	"fmt"
	"math"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// WrongClock is a node whose time is not the cluster's.
const WrongClock FindingKind = "WrongClock"

var wrongClock = Rule{
	Name: WrongClock, Family: OwnFault,
	Doc: "The kubelet's clock is a minute or more from the API server's, which is all the slack that tokens are given. " +
		"From 5 s it is a finding, and so is a clock that is set by that much within the window.",
	Needs: []Need{needsCensus("the node's clock, held against the API server's", func(c *analysis.Census) bool { return c.Workloads != nil && c.Workloads.Clock != nil })},
	Check: OnNode(findWrongClock),
}

const wrongSeconds, driftSeconds = 60, 5

func findWrongClock(e *analysis.Examination) Result {
	ahead := float64(e.Census.Workloads.Clock.AheadSeconds)
	differs := fmt.Sprintf("The clock of %s is %s %s the API server's", e.Name, lasting(math.Abs(ahead)), direction(ahead, "ahead of", "behind"))
	if math.Abs(ahead) >= wrongSeconds {
		return caused(blameNamed(v1alpha2.CulpritKernel, "clock").causeThat(
			differs+". New tokens and certificates may seem expired or not yet valid there, and its logs have the wrong time.",
			"Mend the node's time service, or the control plane's if all nodes have this cause. To see it, on the node: timedatectl",
			cite(e, artifact.CensusWorkloads, fmt.Sprintf("the dates on the kubelet's and the API server's answers were %.0f s or more apart", math.Abs(ahead)))))
	}
	if math.Abs(ahead) >= driftSeconds {
		return found(Finding{File: e.Folder.Path(artifact.CensusWorkloads.Pattern), Message: differs + "."})
	}
	if window := e.Census.Pods; window != nil {
		if step := window.To.Sub(window.From).Seconds() - window.Seconds; math.Abs(step) >= driftSeconds {
			return found(Finding{File: e.Folder.Path(artifact.CensusPods.Pattern),
				Message: fmt.Sprintf("The clock of %s was set %s by %s within the window.", e.Name, direction(step, "forward", "back"), lasting(math.Abs(step)))})
		}
	}
	return Result{}
}

func direction(amount float64, positive, negative string) string {
	if amount > 0 {
		return positive
	}
	return negative
}

// byAPIServer corrects a time that a runner noted on a node whose clock is off. A runner outside the node has another clock.
func byAPIServer(c *analysis.Census, noted time.Time) time.Time {
	if c.Processes == nil || c.Workloads.Clock == nil {
		return noted
	}
	return noted.Add(-time.Duration(c.Workloads.Clock.AheadSeconds) * time.Second)
}
