package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// SuspendedDisk is a device-mapper volume that holds all reads and writes back.
const SuspendedDisk FindingKind = "SuspendedDisk"

var suspendedDisk = Rule{
	Name: SuspendedDisk, Family: Hang,
	Doc:      "A device-mapper volume, such as LVM's or multipath's, is suspended at both readings. It holds the daemons' folders, the root or a pod's volume.",
	Needs:    []Need{needsFileSystems, needsWindow},
	Explains: also(stall, DeadMount, HeldLock, StuckPlugin, StuckTool, StuckDriver, StalledPull, SlowDisk, SlowTool, PressureOutlier),
	Check:    OnNode(findSuspendedDisks),
}

func findSuspendedDisks(e *analysis.Examination) (result Result) {
	for _, d := range usedDisks(e.Census) {
		if d.Device == nil || !d.Device.Suspended {
			continue
		}
		b := blameNamed(v1alpha2.CulpritDevice, d.Device.Name)
		b.group = d.blameMount().group
		result.add(caused(b.causeThat(
			fmt.Sprintf("The volume %s (%s) is suspended, so whatever reads or writes it waits. %s", d.Device.Volume, d.Device.Name, d.use()),
			"A snapshot or a resize that is still under way will resume it. If none is, on the node: "+shell.Command("dmsetup", "resume", d.Device.Volume),
			slices.Concat([]Evidence{cite(e, artifact.CensusFileSystems, "it was suspended at both readings; "+d.cite(e).Says)},
				citeBlocked(e, e.Blocked), citeWaitingCalls(e), citeLog(e, "", "blocked for more than"))...).containedIf(d.pod != nil)))
	}
	return result
}
