package diagnosis

import (
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// DiskErrors are messages of the kernel's about a disk or a file system.
const DiskErrors FindingKind = "DiskErrors"

var diskErrors = Rule{
	Name: DiskErrors,
	Doc: "In the last 10 minutes the kernel logged an error, a timeout or a warning of a device that holds the daemons' folders, the root or a pod's volume. " +
		"Any other device counts if they came in 3 different seconds and last within a minute of the window, but a floppy or CD drive never does.",
	Needs: []Need{needsKernelLog, needsFileSystems},
	Check: OnNode(findDiskErrors),
}

func findDiskErrors(e *analysis.Examination) (result Result) {
	var told []string
	for _, d := range troubledDisks(e.Census) {
		said := d.said.afterBoot(e.Census).where(func(m *evidence.KernelMessage) bool { return !slices.Contains(told, m.Device) })
		if told = append(told, deviceNames(d.device())...); len(said) > 0 {
			result.add(found(gravest(said).finding(e, " on "+d.device())))
		}
	}
	for _, said := range kernelSaid(e.Census, diskKinds...).afterBoot(e.Census).byDevice() {
		device := said[0].Device
		if slices.Contains(told, device) || strings.HasPrefix(device, "fd") || strings.HasPrefix(device, "sr") || !said.persist(e.Census) {
			continue
		}
		if device != "" {
			device = " on " + device
		}
		result.add(found(gravest(said).finding(e, device)))
	}
	return result
}

// gravest keeps the messages of the first of diskKinds that there are any of.
func gravest(said kernelMessages) kernelMessages {
	for _, kind := range diskKinds {
		if some := said.ofKind(kind); len(some) > 0 {
			return some
		}
	}
	return said
}
