//go:build linux

package filesystems

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
	"github.com/nodeobs/node-observability-operator/runner/internal/mounts"
	"github.com/nodeobs/node-observability-operator/runner/internal/volumes"
)

// disks has the counters of each block device, by its number.
type disks map[uint64]disk

type disk struct {
	name                          string
	operations, sectors, inFlight int64
	// waited and busy are in milliseconds.
	waited, busy int64
	// volume and suspended are device-mapper's.
	volume    string
	suspended bool
}

// readDisks takes the node's /proc, and what goes before its other paths.
func readDisks(proc, root string) disks {
	all := parseDisks(string(kernfile.ReadAll(proc+"/diskstats", 4<<20)))
	byName := volumes.In(root + "/sys/block")
	for number, d := range all {
		// A volume that is suspended holds its operations back before they are counted, and so looks idle.
		if volume, is := byName[d.name]; is {
			d.volume, d.suspended = volume.Name(), volume.Suspended()
			all[number] = d
		}
	}
	return all
}

func parseDisks(diskstats string) disks {
	const major, minor, name, reads, readSectors, readTime, writes, writeSectors, writeTime, inFlight, busyTime = 0, 1, 2, 3, 5, 6, 7, 9, 10, 11, 12
	all := disks{}
	for line := range strings.Lines(diskstats) {
		if fields := strings.Fields(line); len(fields) > busyTime {
			n := func(field int) int64 { return kernfile.Number(fields[field]) }
			all[unix.Mkdev(uint32(n(major)), uint32(n(minor)))] = disk{
				name: fields[name], operations: n(reads) + n(writes), sectors: n(readSectors) + n(writeSectors),
				inFlight: n(inFlight), waited: n(readTime) + n(writeTime), busy: n(busyTime),
			}
		}
	}
	return all
}

// since returns what a mount's device has done since an earlier reading, or nil if it has none.
func (d disks) since(earlier disks, m *mounts.Mount) *census.Device {
	number := m.Device
	if name, onDevice := strings.CutPrefix(m.Source, "/dev/"); onDevice && d[number].name == "" { // Btrfs makes up a number of its own.
		for other, disk := range d {
			if disk.name == name {
				number = other
			}
		}
	}
	was, now := earlier[number], d[number]
	if now.name == "" || was.name != now.name {
		return nil
	}
	// The times have 32 bits, and so wrap around.
	seconds := func(milliseconds int64) float64 { return float64(uint32(milliseconds)) / 1000 }
	return &census.Device{
		Name: now.name, Operations: max(0, now.operations-was.operations), Bytes: max(0, now.sectors-was.sectors) * blockSize, InFlight: now.inFlight,
		WaitSeconds: seconds(now.waited - was.waited), BusySeconds: seconds(now.busy - was.busy),
		Volume: now.volume, Suspended: was.suspended && now.suspended,
	}
}
