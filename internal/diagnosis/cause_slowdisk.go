package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// SlowDisk is a device that holds the daemons' files, and is slow with nobody overloading it.
const SlowDisk FindingKind = "SlowDisk"

var slowDisk = Rule{
	Name: SlowDisk, Family: Hang,
	Doc:      "The device under one of the daemons' folders is busy for 90% of the window, and its operations take 0.5 s on average, or none ends.",
	Needs:    []Need{needsFileSystems, needsWindow},
	Explains: also(stall, SlowTool, PressureOutlier),
	Check:    OnNode(findSlowDisks),
}

const busyDeviceShare, slowOperationSeconds = 0.9, 0.5

func findSlowDisks(e *analysis.Examination) (result Result) {
	window := e.Census.FileSystems
	for _, fs := range window.FileSystems {
		d := fs.Device
		if d == nil || len(fs.Holds) == 0 || window.PerSecond(d.BusySeconds) < busyDeviceShare {
			continue
		}
		fault := fmt.Sprintf("ended none of its %d operations in %s", d.InFlight, lasting(window.Seconds))
		if d.Operations > 0 {
			mean := d.WaitSeconds / float64(d.Operations)
			if mean < slowOperationSeconds {
				continue
			}
			fault = fmt.Sprintf("takes %s for each read or write", analysis.Seconds.Format(mean))
		}
		result.add(caused(blameNamed(v1alpha2.CulpritDevice, d.Name).cause(
			fmt.Sprintf("%s. It holds %s.", fault, words.SomeOf(fs.Holds)),
			"Check the device, and its limits on operations and throughput if it is a cloud volume.",
			slices.Concat([]Evidence{cite(e, artifact.CensusFileSystems, fmt.Sprintf("it was busy for %s of the window, and ended %d operations", percent(window.PerSecond(d.BusySeconds)), d.Operations))},
				citeBlocked(e, e.Blocked), citeLog(e, "", d.Name, "blocked for more than"))...)))
	}
	return result
}
