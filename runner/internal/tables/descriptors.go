//go:build linux

package tables

import (
	"bytes"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

const (
	// manyDescriptors is the number from which a process's sockets are counted at both ends of the window.
	manyDescriptors = 1000
	// watchesTime bounds the counting of watches, for each of which the kernel prints a line.
	watchesTime = time.Second
)

// watchReads wait for the lock of an inotify instance.
var watchReads = stuck.Reads[int]{Patience: 2 * watchesTime}

// countSockets goes by the descriptors that were looked at, where a process has too many for that.
func countSockets(s *proctree.Snapshot, descriptors map[int]proctree.Descriptors) map[int]int64 {
	counts := make(map[int]int64, len(descriptors))
	for pid, d := range descriptors {
		if counts[pid] = int64(len(d.Sockets)); d.Cut {
			counts[pid] = counts[pid] * int64(s.Find(pid).Files) / proctree.MaxOwnDescriptors
		}
	}
	return counts
}

// socketsTable counts descriptors, as the kernel's own count is for one network namespace.
func (w *Watch) socketsTable(s *proctree.Snapshot, descriptors map[int]proctree.Descriptors) census.Table {
	now, was := shares{}, shares{}
	for pid, count := range countSockets(s, descriptors) {
		p := s.Find(pid)
		now[process(p)], was[process(p)] = count, count
		if earlier, counted := w.sockets[pid]; counted && p.Is(w.opening.Find(pid)) {
			was[process(p)] = earlier
		}
	}
	return census.Table{Name: census.Sockets, Used: census.Level{Now: now.sum(), Growth: now.sum() - was.sum()}, Holders: now.largest(was)}
}

// inotify returns the two tables, each for the user who has most. whole is false if some watches were not counted.
func (w *Watch) inotify(s *proctree.Snapshot, descriptors map[int]proctree.Descriptors) (instances, watches census.Table, whole bool) {
	var pids []int
	own := map[int][]int{}
	for _, p := range s.Processes {
		fds := descriptors[p.PID].Inotify
		// A process that was forked shares its parent's instances, and the kernel counts those once.
		if parent := s.Find(p.Parent); len(fds) > 0 && parent != nil && parent.Name == p.Name {
			fds = slices.DeleteFunc(slices.Clone(fds), func(fd int) bool { return slices.Contains(descriptors[p.Parent].Inotify, fd) })
		}
		if len(fds) > 0 {
			pids, own[p.PID] = append(pids, p.PID), fds
		}
	}

	deadline := time.Now().Add(watchesTime)
	counts := stuck.Each(&watchReads, pids, func(pid int) watchCount { return countWatches(s, pid, own[pid], deadline) })
	instancesOf, watchesOf, whole := byUser{}, byUser{}, true
	for i, pid := range pids {
		if user, runs := userOf(s, pid); runs {
			instancesOf.add(user, process(s.Find(pid)), int64(len(own[pid])))
			watchesOf.add(user, process(s.Find(pid)), counts[i].Value.count)
			whole = whole && counts[i].Value.whole
		}
	}
	table := func(name census.TableName, setting string, held shares) census.Table {
		return census.Table{
			Name: name, Setting: "fs.inotify." + setting, Holders: held.largest(nil),
			Used: census.Level{Now: held.sum(), Limit: number(w.proc + "/sys/fs/inotify/" + setting)},
		}
	}
	return table(census.InotifyInstances, "max_user_instances", instancesOf.most()), table(census.InotifyWatches, "max_user_watches", watchesOf.most()), whole
}

type watchCount struct {
	count int64
	whole bool
}

func countWatches(s *proctree.Snapshot, pid int, fds []int, deadline time.Time) (watches watchCount) {
	for _, fd := range fds {
		if time.Now().After(deadline) {
			return watches
		}
		// A watch is a line "inotify wd:...", and the file has no other "w". So it does not matter where a piece ends.
		kernfile.Dir(unix.AT_FDCWD).Stream(s.DescriptorInfo(pid, fd), func(piece []byte) bool {
			watches.count += int64(bytes.Count(piece, []byte("w")))
			return true
		})
	}
	watches.whole = true
	return watches
}

// userOf returns a process's effective user, whom the kernel charges.
func userOf(s *proctree.Snapshot, pid int) (uid int64, runs bool) {
	var buf [512]byte
	ids := bytes.Fields(kernfile.Line(kernfile.Read(s.File(pid, "status"), buf[:]), "Uid:"))
	if len(ids) < 2 {
		return 0, false
	}
	return kernfile.Number(ids[1]), true
}

type byUser map[int64]shares

func (b byUser) add(user int64, who holder, count int64) {
	if b[user] == nil {
		b[user] = shares{}
	}
	b[user][who] += count
}

func (b byUser) most() (most shares) {
	var largest int64
	for _, held := range b {
		if sum := held.sum(); sum > largest {
			most, largest = held, sum
		}
	}
	return most
}
