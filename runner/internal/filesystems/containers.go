//go:build linux

package filesystems

import (
	"bytes"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
	"github.com/nodeobs/node-observability-operator/runner/internal/mounts"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

// mountReads wait for the kernel's lock on all mounts.
var mountReads = stuck.Reads[int]{Patience: time.Second}

// containerMounts calls use with one process of each container, and about the first size bytes of its table of mounts.
// The kernel lists a container's root first, and makes only as much of the text as is read.
func (w *Watch) containerMounts(size int, use func(*proctree.Process, *mounts.Table)) {
	var pids []int
	seen := map[string]bool{"": true}
	for _, p := range w.opening.Processes {
		if !seen[p.ContainerID] {
			pids, seen[p.ContainerID] = append(pids, p.PID), true
		}
	}
	for i, read := range stuck.Each(&mountReads, pids, func(pid int) *mounts.Table {
		var text []byte
		if name := w.opening.File(pid, "mountinfo"); size <= rootLineSize {
			text = kernfile.Read(name, make([]byte, size))
		} else {
			text = kernfile.ReadAll(name, size)
		}
		table, _ := mounts.Parse(bytes.NewReader(text[:bytes.LastIndexByte(text, '\n')+1])) // Such a container is passed over.
		return table
	}) {
		if read.Value != nil {
			use(w.opening.Find(pids[i]), read.Value)
		}
	}
}

// How much of a container's table is read to find its root, and its volumes.
const rootLineSize, volumesSize = 8 << 10, 32 << 10

// writableLayers returns the folders that hold what containers write outside their volumes.
func (w *Watch) writableLayers() (layers []place) {
	// The path is taken from the node's table, since a privileged container can mount what it likes.
	uppers := map[uint64]string{}
	for _, m := range w.table.Mounts {
		if m.Upper != "" && m.Point != "/" {
			uppers[m.Device] = m.Upper
		}
	}
	if len(uppers) == 0 {
		return nil
	}
	w.containerMounts(rootLineSize, func(p *proctree.Process, table *mounts.Table) {
		if root, _ := table.Find("/"); root != nil && uppers[root.Device] != "" {
			layers = append(layers, place{path: uppers[root.Device], podUID: p.PodUID})
		}
	})
	return layers
}

// noteWrittenByPods finds out whether a pod writes to a file system that is nearly full and is no
// volume of the kubelet's, such as a disk that it has as a hostPath.
func (w *Watch) noteWrittenByPods() {
	unknown := slices.DeleteFunc(slices.Clone(w.all), func(fs *fileSystem) bool { return fs.written || fs.unused || !w.isNearlyFull(fs) })
	if len(unknown) == 0 {
		return
	}
	written := map[uint64]bool{}
	w.containerMounts(volumesSize, func(_ *proctree.Process, table *mounts.Table) {
		root, _ := table.Find("/")
		for _, m := range table.Mounts {
			// A monitor that mounts the node's root has all disks below that, and writes to none.
			written[m.Device] = written[m.Device] || m.IsOn(root) && !m.ReadOnly
		}
	})
	for _, fs := range unknown {
		fs.written, fs.unused = written[fs.mount.Device], !written[fs.mount.Device]
	}
}
