//go:build linux

// Package podlogs reads the kubelet's folders of logs, which name pods and containers without the help of any daemon.
package podlogs

import (
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
)

// The folders on the node.
const (
	PodsFolder       = "/var/log/pods"
	ContainersFolder = "/var/log/containers"
)

// mostEntries bounds what is looked at in one folder. The kubelet keeps five logs of a container.
const mostEntries = 100

// Pod is a pod's name.
type Pod struct{ Namespace, Name string }

// Pods returns the pods that have a folder NAMESPACE_NAME_UID, by UID.
func Pods(podsFolder string) map[string]Pod {
	pods := map[string]Pod{}
	for _, folder := range kernfile.Folders(podsFolder) {
		if parts := strings.Split(folder, "_"); len(parts) == 3 {
			pods[parts[2]] = Pod{Namespace: parts[0], Name: parts[1]}
		}
	}
	return pods
}

// ContainerNames returns the names of the containers that have a link POD_NAMESPACE_NAME-ID.log, by ID.
func ContainerNames(containersFolder string) map[string]string {
	names := map[string]string{}
	dir, _ := kernfile.Open(containersFolder) // A node that never ran a container has none.
	defer dir.Close()
	for entry := range dir.Entries() {
		name := strings.TrimSuffix(entry.Name[strings.LastIndexByte(entry.Name, '_')+1:], ".log")
		if dash := strings.LastIndexByte(name, '-'); dash > 0 {
			names[name[dash+1:]] = name[:dash]
		}
	}
	return names
}

// Container is a container, over all its restarts.
type Container struct{ PodUID, Name string }

// Growth adds up what containers write to their logs. It follows a file by its inode, which
// stays when the kubelet rotates it. A rotated file is compressed no sooner than the next
// rotation, ten seconds later, so a sample in between sees its last size.
type Growth struct {
	// Written has the bytes since the first sample.
	Written map[Container]int64

	folder  string
	sampled bool
	logs    map[string]*podFolder
}

// podFolder is a pod's folder as it was last seen.
type podFolder struct {
	changed    unix.Timespec
	containers map[string]*containerFolder
}

type containerFolder struct {
	changed unix.Timespec
	names   []string
	sizes   map[uint64]int64
}

// NewGrowth returns a Growth for the logs in the pods' folder.
func NewGrowth(podsFolder string) *Growth {
	return &Growth{Written: map[Container]int64{}, folder: podsFolder}
}

// Sample looks at the size of the logs of the pods that Pods returned.
func (g *Growth) Sample(pods map[string]Pod) {
	root, _ := kernfile.Open(g.folder) // Without it there are no pods.
	defer root.Close()
	logs := make(map[string]*podFolder, len(pods))
	for uid, pod := range pods {
		path, folder := pod.Namespace+"_"+pod.Name+"_"+uid, g.logs[uid]
		if folder == nil {
			folder = &podFolder{containers: map[string]*containerFolder{}}
		}
		logs[uid] = folder
		for _, name := range entriesIfChanged(root, path, &folder.changed) {
			if folder.containers[name] == nil {
				folder.containers[name] = &containerFolder{}
			}
		}
		for name, container := range folder.containers {
			if grown := container.sample(root, path+"/"+name); grown > 0 && g.sampled {
				g.add(Container{uid, name}, grown)
			}
		}
	}
	g.logs, g.sampled = logs, true
}

func (g *Growth) add(c Container, grown int64) {
	const mostContainers = 20_000
	if g.Written[c] > 0 || len(g.Written) < mostContainers {
		g.Written[c] += grown
	}
}

// sample returns how much the folder's logs have grown.
func (c *containerFolder) sample(root kernfile.Dir, path string) (grown int64) {
	if names := entriesIfChanged(root, path, &c.changed); names != nil {
		c.names = names
	}
	sizes, missed := make(map[uint64]int64, len(c.names)), false
	for _, name := range c.names {
		var stat unix.Stat_t
		if strings.HasSuffix(name, ".gz") || strings.HasSuffix(name, ".tmp") {
			continue
		}
		if unix.Fstatat(int(root), path+"/"+name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
			missed = true
			continue
		}
		earlier, known := c.sizes[stat.Ino]
		missed = missed || !known
		if sizes[stat.Ino] = stat.Size; stat.Size >= earlier {
			grown += stat.Size - earlier
		} else { // It was cut back, or a new file has the inode of an old one.
			grown += stat.Size
		}
	}
	if missed {
		// The listing may be out of date. A file that was renamed just now must not count as new in the next sample.
		c.changed = unix.Timespec{}
		for inode, size := range c.sizes {
			if _, seen := sizes[inode]; !seen && len(sizes) < mostEntries {
				sizes[inode] = size
			}
		}
	}
	c.sizes = sizes
	return grown
}

// entriesIfChanged lists a folder unless its time is still the given one, which it brings up to date.
func entriesIfChanged(root kernfile.Dir, path string, changed *unix.Timespec) (names []string) {
	var stat unix.Stat_t
	if unix.Fstatat(int(root), path, &stat, 0) != nil || stat.Mtim == *changed {
		return nil
	}
	// A folder's time has steps of up to 10 ms, so a change right after this listing may not move it.
	if *changed = stat.Mtim; time.Since(time.Unix(stat.Mtim.Unix())) < 20*time.Millisecond {
		*changed = unix.Timespec{}
	}
	dir, _ := root.Open(path) // It may have gone.
	defer dir.Close()
	for entry := range dir.Entries() {
		if names = append(names, entry.Name); len(names) == mostEntries {
			break
		}
	}
	return names
}
