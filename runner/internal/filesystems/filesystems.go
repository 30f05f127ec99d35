//go:build linux

// Package filesystems watches the file systems that a node's daemons and pods write to, and the mounts that need a server.
package filesystems

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/mounts"
	"github.com/nodeobs/node-observability-operator/runner/internal/statfs"
	"github.com/nodeobs/node-observability-operator/runner/internal/survey"
)

// These are a little below the 90% at which a rule asks who fills a file system, and the 80% at which it does under DiskPressure.
const nearlyFull, nearlyFullUnderPressure = 0.88, 0.78

// Depth is how hard to look for who has most files.
type Depth struct {
	// Thorough also counts the pods' files on the file systems that have room.
	Thorough bool
	// UnderPressure says that the kubelet holds a file system to be too full.
	UnderPressure bool
}

// Watch is what has been seen of the file systems since the window opened.
type Watch struct {
	proc string
	// root goes before a path on the node.
	root    string
	opening survey.Reading
	table   *mounts.Table
	folders Folders
	// located has the paths of the folders that exist, with no links in them.
	located map[string]string
	depth   Depth

	all        []*fileSystem
	opened     time.Time
	disks      disks
	servers    *servers
	incomplete []string
}

// Open takes the first reading, and looks for who has most files. The caller must call End.
func Open(ctx context.Context, h host.Host, opening survey.Reading, folders Folders, depth Depth) (*Watch, error) {
	table, err := opening.Mounts()
	if err != nil {
		return nil, err
	}
	w := &Watch{proc: h.Proc, root: rootOf(h), opening: opening, table: table, folders: folders, located: map[string]string{}, depth: depth}
	w.opened, w.disks = time.Now(), readDisks(h.Proc, w.root)
	if table.Cut {
		w.lacks(fmt.Sprintf("only the first %d mounts were looked at", mounts.Max))
	}
	if w.all = w.choose(folders); len(w.all) > maxFileSystems {
		w.lacks(fmt.Sprintf("only %d of %d file systems were asked", maxFileSystems, len(w.all)))
		w.all = w.all[:maxFileSystems]
	}
	w.servers = w.newServers()
	w.ask()
	for _, fs := range w.all {
		fs.first = fs.last
	}
	w.findHolders(ctx, depth.Thorough, w.searchTime())
	return w, nil
}

// rootOf prefers the view of the node's first process, which is the one that the table of mounts describes.
// A pod's own view lacks the later mounts that were not propagated to it.
func rootOf(h host.Host) string {
	if _, err := os.Stat(h.Proc + "/1/root/"); err == nil {
		return h.Proc + "/1/root"
	}
	return strings.TrimSuffix(h.Resolve("/"), "/")
}

func (w *Watch) lacks(what string) {
	if !slices.Contains(w.incomplete, what) {
		w.incomplete = append(w.incomplete, what)
	}
}

func (w *Watch) targets(all []*fileSystem) []statfs.Target {
	targets := make([]statfs.Target, len(all))
	for i, fs := range all {
		targets[i] = statfs.Target{Path: w.root + fs.mount.Point, Device: fs.mount.Device}
	}
	return targets
}

// ask sets each file system's last answer.
func (w *Watch) ask() {
	local := slices.DeleteFunc(slices.Clone(w.all), func(fs *fileSystem) bool { return fs.viaServer })
	for i, answer := range statfs.Ask(w.targets(local)) {
		local[i].last = answer
	}
	if err := w.servers.ask(); err != nil {
		w.lacks("the mounts that need a server were not asked: " + err.Error())
	}
	for _, fs := range w.all {
		if fs.last.Done && fs.last.Errno == 0 {
			fs.Bytes, fs.Inodes = level(fs.first.Space, fs.last.Space), level(fs.first.Inodes, fs.last.Inodes)
		}
	}
	w.noteWrittenByPods()
}

func level(first, last statfs.Use) census.Level {
	l := census.Level{Now: last.Used, Limit: last.Limit}
	if first.Limit > 0 {
		l.Growth = last.Used - first.Used
	}
	return l
}

func (w *Watch) isNearlyFull(fs *fileSystem) bool {
	fullness := max(fs.Bytes.Fullness(), fs.Inodes.Fullness())
	return !fs.ReadOnly && (fullness >= nearlyFull || w.depth.UnderPressure && fullness >= nearlyFullUnderPressure)
}

// End takes the last reading, and returns the census's file.
func (w *Watch) End(ctx context.Context, closing survey.Reading) *census.FileSystems {
	file := &census.FileSystems{Header: census.Between(w.opened, time.Now()), FileSystems: []census.FileSystem{}}
	disks := readDisks(w.proc, w.root)
	w.ask()
	waited := time.Since(w.opened)
	if err := w.servers.stop(closing); err != nil {
		w.lacks(err.Error())
	}
	w.dropUnmounted(closing)
	w.findHolders(ctx, false, briefSearch) // One may have filled up within the window.
	w.findDeletedFiles(closing.Snapshot)

	unasked := 0
	for _, fs := range w.all {
		if !fs.first.Done && !fs.first.Hung && !fs.last.Done {
			unasked++
			continue
		}
		if !fs.written && !fs.mount.NeedsServer() {
			continue
		}
		if !fs.written { // How full it is does not concern the node.
			fs.Bytes, fs.Inodes = census.Level{}, census.Level{}
		}
		if fs.judge(waited); fs.first.Done && fs.last.Hung {
			w.lacks(fs.Path + " answered as the window opened, but not as it ended")
		}
		fs.Device = disks.since(w.disks, fs.mount)
		if fs.mount.IsFUSE() && (fs.Hung || fs.AnswerSeconds >= slowServerSeconds) {
			fs.ServerPID = w.servers.processOf(closing.Snapshot, fs.mount)
		}
		file.FileSystems = append(file.FileSystems, fs.FileSystem)
	}
	if unasked > 0 {
		w.lacks(fmt.Sprintf("%d file systems were not asked", unasked))
	}
	file.Incomplete = w.incomplete
	return file
}

// dropUnmounted forgets the file systems that went within the window, as their paths now lead to others.
// It also notes those that have become read-only.
func (w *Watch) dropUnmounted(closing survey.Reading) {
	now, err := closing.Mounts()
	if err != nil {
		w.lacks(err.Error())
		return
	}
	w.table = now
	w.all = slices.DeleteFunc(w.all, func(fs *fileSystem) bool {
		m, _ := now.Find(fs.Path)
		if m == nil || m.Device != fs.mount.Device {
			return true
		}
		fs.ReadOnly = m.ReadOnly
		return false
	})
}

// refusals say that the runner may not ask, or that the mount has just gone. They are no fault of a file system.
var refusals = []unix.Errno{unix.EACCES, unix.EPERM, unix.ENOENT, unix.ENOSYS, unix.EOPNOTSUPP}

// judge takes the better of the two answers, so that a moment's trouble does not count.
func (fs *fileSystem) judge(waited time.Duration) {
	took := waited
	for _, answer := range []statfs.Answer{fs.first, fs.last} {
		if answer.Done {
			took = min(took, answer.Took)
		}
	}
	fs.AnswerSeconds, fs.Hung = took.Round(time.Microsecond).Seconds(), !fs.first.Done && !fs.last.Done
	if errno := fs.last.Errno; errno != 0 && (fs.first.Errno != 0 || fs.first.Hung) && !slices.Contains(refusals, errno) {
		fs.Error = errno.Error()
	}
}
