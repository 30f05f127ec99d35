package host

import (
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/runner/internal/mounts"
)

// callsOnDescriptors are the system calls whose first argument is the file that they work on.
var callsOnDescriptors = []int{
	unix.SYS_READ, unix.SYS_WRITE, unix.SYS_PREAD64, unix.SYS_PWRITE64, unix.SYS_READV, unix.SYS_WRITEV, unix.SYS_GETDENTS64,
	unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_SYNCFS, unix.SYS_FTRUNCATE, unix.SYS_FALLOCATE,
}

// mountFinder returns a function that tells where the node has mounted the file on which a thread waits. That
// returns "" unless the thread is in a call on an open file, as a path could only be had from its memory.
func (h Host) mountFinder() func(thread) string {
	nodeMounts := sync.OnceValues(func() (*mounts.Table, error) { return mounts.Read(h.Proc + "/1/mountinfo") })
	return func(t thread) (point string) {
		var call, descriptor int
		if _, err := fmt.Sscanf(readShort(h.Proc+"/"+t.file("syscall")), "%d %v", &call, &descriptor); err != nil || !slices.Contains(callsOnDescriptors, call) {
			return ""
		}
		// With this flag, a network or FUSE file system answers without asking its server.
		var file unix.Statx_t
		if unix.Statx(unix.AT_FDCWD, h.Proc+"/"+t.file(fmt.Sprint("fd/", descriptor)), unix.AT_STATX_DONT_SYNC, 0, &file) != nil || file.Mode&unix.S_IFMT == unix.S_IFBLK {
			return ""
		}
		table, err := nodeMounts()
		if err != nil {
			return ""
		}
		// Of a file system's mount points, the shortest is as a rule the one that the others were bound from.
		for _, m := range table.Mounts {
			if m.Device == unix.Mkdev(file.Dev_major, file.Dev_minor) && m.HoldsFiles() && (point == "" || len(m.Point) < len(point)) {
				point = m.Point
			}
		}
		return point
	}
}
