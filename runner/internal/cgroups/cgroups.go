//go:build linux

// Package cgroups reads a node's control groups, of version 1 or 2 and from either of the kubelet's drivers.
//
// A group's path is always as the node has it mounted, whichever cgroup namespace the reader is in.
package cgroups

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
	"github.com/nodeobs/node-observability-operator/runner/internal/volumes"
)

// FS is what is mounted at a node's /sys/fs/cgroup.
type FS struct {
	// Version is 1 or 2. A node that has both keeps its controllers in version 1.
	Version int

	root string
	// mounts has the folder of each controller of version 1.
	mounts map[string]string
	// main names the hierarchy that says whose a process is, and is empty on version 2.
	main     string
	countsIO bool
	// volumes has the numbers, such as 253:0, of the devices that pass their I/O on to others.
	volumes map[string]bool
}

// Open finds the hierarchies at or below a folder.
func Open(root string) (*FS, error) {
	if _, err := os.Stat(filepath.Join(root, "cgroup.controllers")); err == nil {
		fs := &FS{Version: 2, root: root, countsIO: true, volumes: map[string]bool{}}
		for _, volume := range volumes.In(filepath.Join(root, "../../block")) {
			fs.volumes[volume.Number()] = true
		}
		return fs, nil
	}
	fs := &FS{Version: 1, root: root, mounts: map[string]string{}}
	for _, folder := range kernfile.Folders(root) {
		for controller := range strings.SplitSeq(folder, ",") {
			fs.mounts[strings.TrimPrefix(controller, "name=")] = filepath.Join(root, folder)
		}
	}
	fs.countsIO = kernfile.Value(kernfile.ReadAll(fs.folder("blkio", "/blkio.throttle.io_serviced_recursive"), 1<<20), "Total ") > 0
	// Only systemd's own hierarchy is sure to have a group for each unit.
	for _, name := range []string{"systemd", "pids", "memory", "cpu"} {
		if fs.mounts[name] != "" {
			fs.main = name
			return fs, nil
		}
	}
	return nil, errors.New("no cgroups are mounted at /sys/fs/cgroup")
}

// folder is empty if the controller is not mounted.
func (fs *FS) folder(controller, group string) string {
	switch {
	case fs.Version == 2:
		return fs.root + group
	case fs.mounts[controller] == "":
		return ""
	default:
		return fs.mounts[controller] + group
	}
}

func (fs *FS) open(controller, group string) kernfile.Dir {
	dir, _ := kernfile.Open(fs.folder(controller, group)) // A group can go at any time, and then reads as empty.
	return dir
}

// Children returns the paths of the groups right below one.
func (fs *FS) Children(group string) []string { return fs.children(fs.main, group) }

func (fs *FS) children(controller, group string) []string {
	names := kernfile.Folders(fs.folder(controller, group))
	for i, name := range names {
		names[i] = path.Join(group, name)
	}
	return names
}

// measured are the controllers whose figures are read. On version 1 a process can be in another group in each.
var measured = []string{"cpu", "cpuacct", "memory", "pids", "blkio", "freezer"}

// Units returns the groups at the top, and those in systemd's slices, without the ones that hold pods.
func (fs *FS) Units(podsGroup string, most int) []string {
	units := fs.Children("/")
	if fs.Version == 1 {
		for _, controller := range measured {
			units = append(units, fs.children(controller, "/")...)
		}
	}
	units = slices.Compact(slices.Sorted(slices.Values(units)))
	for i := 0; i < len(units) && len(units) < most; i++ {
		if strings.HasSuffix(units[i], ".slice") && units[i] != podsGroup {
			units = append(units, slices.DeleteFunc(fs.Children(units[i]), runsNothing)...)
		}
	}
	return units[:min(len(units), most)]
}

// runsNothing recognises the units that systemd gives a group though they have no lasting process.
func runsNothing(group string) bool {
	return slices.Contains([]string{".mount", ".socket", ".swap"}, path.Ext(group))
}

// PodsGroup returns the group above all pods, or nothing. It is the one nearest the top, as a
// container can hold a cluster of its own.
func (fs *FS) PodsGroup() string {
	const deepest, mostSeen = 4, 2000
	level, seen := []string{"/"}, 0
	for range deepest {
		var below []string
		for _, group := range level {
			if seen++; seen < mostSeen {
				below = append(below, fs.Children(group)...)
			}
		}
		slices.Sort(below)
		if i := slices.IndexFunc(below, holdsPods); i >= 0 {
			return below[i]
		}
		level = slices.DeleteFunc(below, func(group string) bool { return containerID(path.Base(group)) != "" })
	}
	return ""
}

// Pods returns the path of each pod's group, by UID.
func (fs *FS) Pods(podsGroup string) map[string]string {
	pods := map[string]string{}
	if podsGroup == "" {
		return pods
	}
	for _, group := range fs.Children(podsGroup) {
		if uid := PodUID(path.Base(group)); uid != "" {
			pods[uid] = group
			continue
		}
		for _, inClass := range fs.Children(group) { // It is a class of service, such as burstable.
			if uid := PodUID(path.Base(inClass)); uid != "" {
				pods[uid] = inClass
			}
		}
	}
	return pods
}

// Containers returns the path of each container's group within a pod's, by ID.
func (fs *FS) Containers(pod string) map[string]string {
	containers := map[string]string{}
	for _, group := range fs.Children(pod) {
		if id := containerID(path.Base(group)); id != "" {
			containers[id] = group
		}
	}
	return containers
}
