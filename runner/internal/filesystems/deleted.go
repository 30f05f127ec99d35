//go:build linux

package filesystems

import (
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

var descriptorReads = stuck.Reads[int]{Patience: time.Second}

// inode is a file, whatever its names.
type inode struct{ device, number uint64 }

type deletedFile struct {
	inode
	bytes int64
}

// findDeletedFiles adds, to each file system that is nearly full, the processes that keep deleted files open on it.
func (w *Watch) findDeletedFiles(s *proctree.Snapshot) {
	full := map[uint64]*fileSystem{}
	for _, fs := range w.all {
		if fs.written && !fs.viaServer && w.isNearlyFull(fs) {
			full[fs.mount.Device] = fs
		}
	}
	if len(full) == 0 {
		return
	}
	descriptors, _ := s.AllDescriptors() // The census of tables says if there are too many.
	var pids []int
	for _, p := range s.Processes {
		if p.Files > 0 {
			pids = append(pids, p.PID)
		}
	}
	counted := map[inode]bool{}
	for i, files := range stuck.Each(&descriptorReads, pids, func(pid int) []deletedFile {
		// A log that was deleted under its writer is often the standard output, which the descriptors lack.
		return deletedFiles(s, pid, slices.Concat([]int{unix.Stdout, unix.Stderr}, descriptors[pid].Deleted))
	}) {
		held := map[*fileSystem]census.Holder{}
		for _, file := range files.Value {
			if fs := full[file.device]; fs != nil && !counted[file.inode] {
				counted[file.inode] = true
				held[fs] = census.Holder{
					PID: pids[i], PodUID: s.Find(pids[i]).PodUID, Count: census.Level{Now: held[fs].Count.Now + 1}, Bytes: held[fs].Bytes + file.bytes,
				}
			}
		}
		for fs, holder := range held {
			fs.Holders = append(fs.Holders, holder)
		}
	}
	for _, fs := range full {
		fs.Holders = largest(fs.Holders)
	}
}

func deletedFiles(s *proctree.Snapshot, pid int, fds []int) (files []deletedFile) {
	for _, fd := range fds {
		var stat unix.Statx_t
		// With this flag the kernel answers from memory, even for a file on a dead mount.
		err := unix.Statx(unix.AT_FDCWD, s.File(pid, "fd/"+strconv.Itoa(fd)), unix.AT_STATX_DONT_SYNC, unix.STATX_BASIC_STATS, &stat)
		if err == nil && stat.Nlink == 0 && stat.Mode&unix.S_IFMT == unix.S_IFREG {
			files = append(files, deletedFile{inode{unix.Mkdev(stat.Dev_major, stat.Dev_minor), stat.Ino}, int64(stat.Blocks) * blockSize})
		}
	}
	return files
}
