//go:build linux

package cgroups

import (
	"bytes"
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
)

// MaxGroups is the most groups that one walk visits.
const MaxGroups = 20_000

// walk visits the groups of a hierarchy from the top down, and reports whether it reached all.
func (fs *FS) walk(controller string, visit func(group string, dir kernfile.Dir)) (whole bool) {
	queue := []string{"/"}
	for i := 0; i < len(queue); i++ {
		if i == MaxGroups {
			return false
		}
		dir := fs.open(controller, queue[i])
		visit(queue[i], dir)
		// Listing a group's many files costs more than asking whether it has any folder.
		if dir.HasFolders() && len(queue) <= MaxGroups {
			for _, name := range dir.Folders() {
				queue = append(queue, path.Join(queue[i], name))
			}
		}
		dir.Close()
	}
	return true
}

// Members says which group each process is in.
type Members struct {
	// PodsGroup is the group above all pods.
	PodsGroup string
	// Groups has the path of every group. Whole is false if there were more than MaxGroups.
	Groups []string
	Whole  bool

	fs          *FS
	proc        string
	byPID       map[int]string
	podsCountIO bool
	// A path in /proc/PID/cgroup is relative to the reader's cgroup namespace. The root of that is at
	// inner on the node. For a reader that is outside the node's own namespace, the node's root is at outer.
	inner, outer string
}

// Members lists the processes of all groups. proc is the node's /proc.
func (fs *FS) Members(proc string) *Members {
	m := &Members{PodsGroup: fs.PodsGroup(), fs: fs, proc: proc, byPID: map[int]string{}}
	m.podsCountIO = fs.countsAllIO(m.PodsGroup)
	m.Whole = fs.walk(fs.main, func(group string, dir kernfile.Dir) {
		m.Groups = append(m.Groups, group)
		for pid := range bytes.Lines(dir.ReadAll("cgroup.procs", 8<<20)) {
			m.byPID[int(kernfile.Number(pid))] = group
		}
	})
	// This process is in both views, which shows how they differ.
	if onNode, found := m.byPID[os.Getpid()]; found {
		onNode, seen := strings.TrimSuffix(onNode, "/"), strings.TrimSuffix(m.listed(os.Getpid())[fs.main], "/")
		if inner, ok := strings.CutSuffix(onNode, seen); ok {
			m.inner = inner
		} else if outer, ok := strings.CutSuffix(seen, onNode); ok {
			m.outer = outer
		}
	}
	return m
}

// listed returns what /proc says of a process's groups, by controller. That of version 2 has no name.
func (m *Members) listed(pid int) map[string]string {
	groups := map[string]string{}
	for line := range strings.Lines(string(kernfile.ReadAll(m.proc+"/"+strconv.Itoa(pid)+"/cgroup", 64<<10))) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 {
			for controller := range strings.SplitSeq(fields[1], ",") {
				groups[strings.TrimPrefix(controller, "name=")] = fields[2]
			}
		}
	}
	return groups
}

func (m *Members) onNode(listed string) string {
	if listed == "" {
		return ""
	}
	return path.Join("/", m.inner, strings.TrimPrefix(listed, m.outer))
}

// GroupOf returns the group that a process was in, or is in if it is newer than m. It is empty if that is not known.
func (m *Members) GroupOf(pid int) string {
	if m == nil {
		return ""
	}
	if group, ok := m.byPID[pid]; ok {
		return group
	}
	return m.GroupNow(pid)
}

// GroupNow returns the group that a process is in at this moment.
func (m *Members) GroupNow(pid int) string {
	if m == nil {
		return ""
	}
	return m.onNode(m.listed(pid)[m.fs.main])
}

// Owner returns the owner of a group.
func (m *Members) Owner(group string) Owner {
	if m == nil {
		return Owner{}
	}
	return OwnerOf(group, m.PodsGroup)
}

// CountsIOOf reports whether a process is in a pod whose groups count its I/O.
func (m *Members) CountsIOOf(pid int) bool {
	return m != nil && m.podsCountIO && m.Owner(m.byPID[pid]).PodUID != ""
}

// GroupsAround returns the groups that a process is in or below, for any controller, without the root.
func (m *Members) GroupsAround(pid int) (groups []string) {
	own := []string{m.GroupOf(pid)}
	if m.fs.Version == 1 {
		listed := m.listed(pid)
		for _, controller := range measured {
			if group := m.onNode(listed[controller]); group != "" && exists(m.fs.folder(controller, group)) {
				own = append(own, group)
			}
		}
	}
	for _, group := range own {
		for ; len(group) > 1; group = path.Dir(group) {
			groups = append(groups, group)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(groups)))
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// MostGroups returns the groups of the hierarchy that has most, as on version 1 they can leak from just one.
func (m *Members) MostGroups() (groups []string, whole bool) {
	const slack = 20 // The hierarchies of a healthy node differ by a few groups.
	largest, most := "", int64(len(m.Groups)+slack)
	for line := range bytes.Lines(kernfile.ReadAll(m.proc+"/cgroups", 64<<10)) {
		if fields := strings.Fields(string(line)); len(fields) > 2 && m.fs.mounts[fields[0]] != "" && kernfile.Number(fields[2]) > most {
			largest, most = fields[0], kernfile.Number(fields[2])
		}
	}
	if largest == "" || largest == m.fs.main {
		return m.Groups, m.Whole
	}
	whole = m.fs.walk(largest, func(group string, _ kernfile.Dir) { groups = append(groups, group) })
	if len(groups) < len(m.Groups) { // The kernel also counts groups that are dying, or are outside the node.
		return m.Groups, m.Whole
	}
	return groups, whole
}

// Release moves a process that this one started out of their pod, to where the node's first process is.
// A pod cannot end while its groups hold a process.
func (m *Members) Release(pid int) (err error) {
	if m.Owner(m.GroupNow(pid)).PodUID == "" {
		return nil
	}
	folders := []string{m.fs.root}
	if m.fs.Version == 1 {
		folders = nil
		for _, name := range kernfile.Folders(m.fs.root) {
			folders = append(folders, path.Join(m.fs.root, name))
		}
	}
	move := func(folder string) error {
		procs, err := os.OpenFile(path.Join(folder, "cgroup.procs"), os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = procs.WriteString(strconv.Itoa(pid))
		return errors.Join(err, procs.Close())
	}
	for _, folder := range folders {
		if move(folder+m.GroupOf(1)) != nil {
			err = errors.Join(err, move(folder))
		}
	}
	return err
}
