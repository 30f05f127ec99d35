package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// BrokenFileSystem is a file system that has shut itself down, or keeps meeting damage.
const BrokenFileSystem FindingKind = "BrokenFileSystem"

var brokenFileSystem = Rule{
	Name: BrokenFileSystem, Family: Hang,
	Doc: "A file system that holds the daemons' folders, the root or a pod's volume has shut down or aborted its journal, and was not mounted since. " +
		"Or it logged errors in 3 different seconds, and last within a minute of the window. One that `ReadOnlyDisk` names is left to that.",
	Needs:    []Need{needsKernelLog, needsFileSystems},
	Explains: also(breakage, StuckStop, DiskErrors, ToolCrashes),
	Check:    OnNode(findBrokenFileSystems),
}

func findBrokenFileSystems(e *analysis.Examination) (result Result) {
	for _, d := range troubledDisks(e.Census) {
		stops, damage := d.said.ofKind(evidence.FileSystemStopped), d.said.ofKind(evidence.FileSystemError)
		var fault string
		switch {
		case d.isReadOnly():
			continue
		case len(stops) > 0:
			fault = fmt.Sprintf("shut down %s ago, and takes no more writes", lasting(max(0, e.Census.Logs.To.Sub(stops[0].Time).Seconds())))
		case damage.persist(e.Census):
			fault = "has found itself damaged " + damage.howOften(e.Census)
		default:
			continue
		}
		result.add(caused(d.blameMount().causeThat(fmt.Sprintf("The %s file system at %s %s. %s", d.Type, d.Path, fault, d.use()),
			fmt.Sprintf("%s, and unmount it or replace the node. Once it is unmounted, this checks it and changes nothing: %s", d.vacate(), checkCommand(d)),
			slices.Concat(stops.quote(e), damage.quote(e), []Evidence{d.cite(e)})...).containedIf(d.pod != nil)))
	}
	return result
}

func checkCommand(d usedDisk) string {
	device := "/dev/" + d.device()
	switch d.Type {
	case "xfs":
		return shell.Command("xfs_repair", "-n", device)
	case "btrfs":
		return shell.Command("btrfs", "check", "--readonly", device)
	}
	return shell.Command("e2fsck", "-f", "-n", device)
}
