package diagnosis

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// usedDisk is a file system that the node or a pod uses, with what the kernel has said of it and its disk since it was mounted.
type usedDisk struct {
	*census.FileSystem
	// pod is nil for one of the node's own.
	pod  *analysis.Pod
	said kernelMessages
}

var diskKinds = []evidence.KernelKind{
	evidence.IOError, evidence.DeviceTimeout, evidence.FileSystemStopped, evidence.FileSystemError, evidence.FileSystemWarning,
}

// usedDisks are in the census's order, which has the daemons' file systems first.
func usedDisks(c *analysis.Census) (disks []usedDisk) {
	for i, fs := range c.FileSystems.FileSystems {
		d := usedDisk{FileSystem: &c.FileSystems.FileSystems[i]}
		if len(fs.Holds) == 0 && fs.Path != "/" {
			if d.pod = c.Pod(fs.PodUID); d.pod == nil {
				continue
			}
		}
		disks = append(disks, d)
	}
	return disks
}

// troubledDisks are those that the kernel has complained of.
func troubledDisks(c *analysis.Census) (disks []usedDisk) {
	trouble := kernelSaid(c, diskKinds...)
	if len(trouble) == 0 {
		return nil
	}
	mounts := kernelSaid(c, evidence.FileSystemMounted)
	used := usedDisks(c)
	for _, d := range used {
		d.said = trouble.where(func(m *evidence.KernelMessage) bool { return d.isSubjectOf(m, used) })
		// A volume that is attached takes the name of one that was detached, and a repair ends with a mount.
		if own := mounts.where(func(m *evidence.KernelMessage) bool { return m.Device == d.device() }); len(own) > 0 {
			d.said = d.said.since(own.last().Time)
		}
		if len(d.said) > 0 {
			disks = append(disks, d)
		}
	}
	return disks
}

// isSubjectOf reports whether a message is about the file system, or about what it alone among the used ones is on.
func (d usedDisk) isSubjectOf(m *evidence.KernelMessage, used []usedDisk) bool {
	if m.Device == "" || !slices.Contains(deviceNames(d.device()), m.Device) {
		return false
	}
	if m.Kind != evidence.IOError && m.Kind != evidence.DeviceTimeout {
		return m.Device == d.device() // A file system's own messages name the very device that it is on.
	}
	// On some clouds, all disks are namespaces of one NVMe controller.
	return !slices.ContainsFunc(used, func(other usedDisk) bool {
		return wholeDisk(other.device()) != wholeDisk(d.device()) && slices.Contains(deviceNames(other.device()), m.Device)
	})
}

// device falls back on the mount's source, as a disk that has vanished has no figures.
func (d usedDisk) device() string {
	if d.Device != nil {
		return d.Device.Name
	}
	if name, onDevice := strings.CutPrefix(d.Source, "/dev/"); onDevice {
		return name
	}
	return ""
}

var partitionName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:((?:[shv]|xv)d[a-z]+)\d+|(.*\d)p\d+)$`) })

// wholeDisk returns the disk that a partition is on, and any other device's own name.
func wholeDisk(device string) string {
	if fields := partitionName().FindStringSubmatch(device); fields != nil {
		return fields[1] + fields[2]
	}
	return device
}

// deviceNames are those under which a device's errors are logged: its own, its disk's, and its NVMe controller's.
func deviceNames(device string) []string {
	names := []string{device, wholeDisk(device)}
	if rest, is := strings.CutPrefix(device, "nvme"); is {
		controller, _, _ := strings.Cut(rest, "n")
		names = append(names, "nvme"+controller)
	}
	return names
}

// isReadOnly is for the daemons' file systems only, as a volume or a root may be meant to be so.
func (d usedDisk) isReadOnly() bool { return d.ReadOnly && len(d.Holds) > 0 }

// use is a sentence that says who needs it.
func (d usedDisk) use() string {
	switch {
	case d.pod != nil:
		return fmt.Sprintf("It holds a volume of %s.", d.pod)
	case len(d.Holds) == 0:
		return "It holds the node's root."
	}
	return fmt.Sprintf("It holds %s.", words.SomeOf(d.Holds))
}

// blameMount has the group of every other cause about the same mount.
func (d usedDisk) blameMount() blame { return blameNamed(v1alpha2.CulpritMount, d.Path) }

func (d usedDisk) cite(e *analysis.Examination) Evidence {
	return cite(e, artifact.CensusFileSystems, fmt.Sprintf("%s is %s on %s", d.Path, d.Type, d.device()))
}

// vacate begins a remedy.
func (d usedDisk) vacate() string {
	if d.pod != nil {
		return "Stop the pod"
	}
	return "Drain the node"
}
