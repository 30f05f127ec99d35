//go:build linux

package proctree

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

// lockReads wait for the kernel's lock on all file locks.
var lockReads = stuck.Reads[string]{Patience: time.Second}

// LockWaits has the processes that wait for a lock on a file, by PID.
type LockWaits map[int]lockWait

type lockWait struct {
	holder int
	inode  uint64
}

// ReadLockWaits returns none if the kernel does not list its locks.
func ReadLockWaits(proc string) LockWaits {
	return stuck.One(&lockReads, proc, func() LockWaits { return parseLocks(string(kernfile.ReadAll(proc+"/locks", 4<<20))) }).Value
}

// parseLocks reads lines like these, in which the waiters follow the holder:
//
//	1: FLOCK  ADVISORY  WRITE 812 fd:01:5243 0 EOF
//	1: -> FLOCK  ADVISORY  WRITE 977 fd:01:5243 0 EOF
func parseLocks(text string) LockWaits {
	waits, holder := LockWaits{}, 0
	for line := range strings.Lines(text) {
		var position, kind, mode, access, file string
		var pid int
		if _, err := fmt.Sscan(strings.Replace(line, "->", "", 1), &position, &kind, &mode, &access, &pid, &file); err != nil {
			holder = 0
		} else if !strings.Contains(line, "->") {
			holder = pid
		} else if holder > 0 && pid > 0 { // A lock that belongs to an open file, and to no process, has the PID -1.
			waits[pid] = lockWait{holder, uint64(kernfile.Number(file[strings.LastIndexByte(file, ':')+1:]))}
		}
	}
	return waits
}

// DescribeObstacles adds to the result of Describe who waits for whose lock, and who vets the files that others open.
// before has the waits as of the earlier snapshot.
func (s *Snapshot) DescribeObstacles(changes []census.Process, earlier *Snapshot, before LockWaits) {
	waits := ReadLockWaits(s.proc)
	descriptors, _ := s.LikelyDescriptors() // The census of tables says if there are too many.
	for i, p := range s.Processes {
		c := &changes[i]
		if wait, waiting := waits[p.PID]; waiting && c.Command != nil && (before[p.PID] == wait || !p.Is(earlier.Find(p.PID))) {
			c.Lock = &census.LockWait{Holder: wait.holder, Path: s.pathOf(p.PID, wait.inode)}
		}
		c.VetsFiles = slices.ContainsFunc(descriptors[p.PID].Fanotify, func(fd int) bool { return s.asksPermission(p.PID, fd) })
	}
}

// pathOf returns the name of the file with an inode that a process has open, or nothing.
func (s *Snapshot) pathOf(pid int, inode uint64) string {
	return stuck.One(&descriptorReads, pid, func() string {
		dir, _ := kernfile.Open(s.File(pid, "fd")) // It may have ended.
		defer dir.Close()
		var buf [unix.PathMax]byte
		for entry := range dir.Entries() {
			var stat unix.Statx_t
			// With this flag the kernel answers from memory, even for a file on a dead mount.
			if unix.Statx(int(dir), entry.Name, unix.AT_STATX_DONT_SYNC, unix.STATX_INO|unix.STATX_TYPE, &stat) == nil && stat.Ino == inode && stat.Mode&unix.S_IFMT != unix.S_IFSOCK {
				return string(dir.Link(entry.Name, buf[:]))
			}
		}
		return ""
	}).Value
}

// asksPermission tells a fanotify group that can hold up a file's opening from one that only listens.
func (s *Snapshot) asksPermission(pid, fd int) bool {
	return stuck.One(&descriptorReads, pid, func() bool {
		var buf [256]byte
		hex, _, _ := bytes.Cut(kernfile.Line(kernfile.Read(s.DescriptorInfo(pid, fd), buf[:]), "fanotify flags:"), []byte(" "))
		flags, _ := strconv.ParseUint(string(hex), 16, 32) // What cannot be read asks for nothing.
		return flags&(unix.FAN_CLASS_CONTENT|unix.FAN_CLASS_PRE_CONTENT) != 0
	}).Value
}
