package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// FailingDisk is a device that fails to read or write what the node or a pod keeps on it.
const FailingDisk FindingKind = "FailingDisk"

var failingDisk = Rule{
	Name: FailingDisk, Family: Hang,
	Doc: "The kernel logs I/O errors or timeouts of a device that holds the daemons' folders, the root or a pod's volume. " +
		"They came in 3 different seconds and last within a minute of the window, or the file system has since stopped or become read-only.",
	Needs:    []Need{needsKernelLog, needsFileSystems},
	Explains: slices.Concat(breakage, stall, []FindingKind{BrokenFileSystem, ReadOnlyDisk, SlowDisk, StuckTool, SlowTool, PressureOutlier, DiskErrors, ToolCrashes}),
	Check:    OnNode(findFailingDisks),
}

func findFailingDisks(e *analysis.Examination) (result Result) {
	for _, d := range troubledDisks(e.Census) {
		failures, stops := d.said.ofKind(evidence.IOError, evidence.DeviceTimeout), d.said.ofKind(evidence.FileSystemStopped)
		// A file system that has stopped fails all I/O by itself, and logs that too. So the disk must have failed first.
		stopped := len(stops) > 0 || d.isReadOnly()
		if len(failures) == 0 || len(stops) > 0 && failures[0].Time.After(stops[0].Time) || !stopped && !failures.persist(e.Census) {
			continue
		}
		does := fmt.Sprintf("has failed to read or write %s. %s", failures.howOften(e.Census), d.use())
		if stopped {
			does += " Its file system takes no more writes."
		}
		b := blameNamed(v1alpha2.CulpritDevice, wholeDisk(d.device()))
		b.group = d.blameMount().group
		result.add(caused(b.cause(does,
			fmt.Sprintf("%s, and replace the disk, or check the state and the attachment of a cloud volume. Check the file system before it is used again. "+
				"To see what the device is made of, on the node: %s", d.vacate(), shell.Command("lsblk", "-s", "/dev/"+d.device())),
			slices.Concat(failures.quote(e), stops.quote(e), []Evidence{d.cite(e)})...).containedIf(d.pod != nil)))
	}
	// The partitions of one disk fail together.
	result.Causes = slices.CompactFunc(result.Causes, func(a, b Cause) bool { return a.Culprit == b.Culprit })
	return result
}
