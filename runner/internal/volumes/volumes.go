//go:build linux

// Package volumes finds the block devices that pass their I/O on to others: device-mapper's and RAID's.
package volumes

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
)

// Volume is one such device. Its methods read sysfs each time.
type Volume struct{ folder string }

// In returns those of a node's /sys/block by the kernel's names, such as dm-0. It returns none if that cannot be read.
func In(block string) map[string]Volume {
	all := map[string]Volume{}
	devices, _ := os.ReadDir(block)
	for _, device := range devices {
		if name := device.Name(); strings.HasPrefix(name, "dm-") || strings.HasPrefix(name, "md") {
			all[name] = Volume{filepath.Join(block, name)}
		}
	}
	return all
}

// Number is like 253:0.
func (v Volume) Number() string { return v.read("dev") }

// Name is device-mapper's, such as vg-root. A RAID has none.
func (v Volume) Name() string { return v.read("dm/name") }

// Suspended reports whether device-mapper holds the volume's operations back.
func (v Volume) Suspended() bool { return v.read("dm/suspended") == "1" }

func (v Volume) read(file string) string {
	var buf [128]byte // Device-mapper's longest name fits.
	return strings.TrimSpace(string(kernfile.Read(filepath.Join(v.folder, file), buf[:])))
}
