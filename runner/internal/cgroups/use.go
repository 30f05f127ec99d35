//go:build linux

package cgroups

import (
	"bytes"
	"time"

	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
)

// ReadUse returns only a group's CPU, working set, bytes of I/O and tasks. That is under half of the
// files of a Read, for those who read every pod every few seconds.
func (fs *FS) ReadUse(group string) (c Counters) {
	var buf [8192]byte
	with := func(controller string, read func(kernfile.Dir)) {
		if dir := fs.open(controller, group); dir != kernfile.None {
			c.Found = true
			read(dir)
			dir.Close()
		}
	}
	if fs.Version == 2 {
		with("", func(dir kernfile.Dir) {
			c.CPU = time.Duration(kernfile.Value(dir.Read("cpu.stat", buf[:]), "usage_usec ")) * time.Microsecond
			c.WorkingSet, c.Tasks = workingSetV2(dir, buf[:]), dir.Number("pids.current")
			c.IOBytes, _ = fs.ioV2(dir, buf[:])
		})
		return c
	}
	with("cpuacct", func(dir kernfile.Dir) { c.CPU = time.Duration(dir.Number("cpuacct.usage")) })
	with("memory", func(dir kernfile.Dir) { c.WorkingSet = workingSetV1(dir, buf[:]) })
	with("pids", func(dir kernfile.Dir) { c.Tasks = dir.Number("pids.current") })
	if fs.CountsIO() {
		with("blkio", func(dir kernfile.Dir) { c.IOBytes = ioBytesV1(dir, buf[:]) })
	}
	return c
}

func workingSetV1(dir kernfile.Dir, buf []byte) int64 {
	return max(0, dir.Number("memory.usage_in_bytes")-kernfile.Value(dir.Read("memory.stat", buf), "total_inactive_file "))
}

func workingSetV2(dir kernfile.Dir, buf []byte) int64 {
	used, memory := dir.Number("memory.current"), dir.Read("memory.stat", buf)
	if used == 0 { // The machine's root has no such file.
		used = kernfile.Value(memory, "anon ") + kernfile.Value(memory, "file ")
	}
	return max(0, used-kernfile.Value(memory, "inactive_file "))
}

func ioBytesV1(dir kernfile.Dir, buf []byte) int64 {
	return kernfile.Value(dir.Read("blkio.throttle.io_service_bytes_recursive", buf), "Total ")
}

func (fs *FS) ioV2(dir kernfile.Dir, buf []byte) (size, operations int64) {
	// Some kernels end no line after a device that has no figures.
	var onVolume bool
	for field := range bytes.FieldsSeq(dir.Read("io.stat", buf)) {
		if bytes.ContainsRune(field, ':') {
			onVolume = fs.volumes[string(field)]
		} else if !onVolume { // The disk below a volume has the same I/O.
			size += kernfile.Value(field, "rbytes=") + kernfile.Value(field, "wbytes=")
			operations += kernfile.Value(field, "rios=") + kernfile.Value(field, "wios=")
		}
	}
	return size, operations
}
