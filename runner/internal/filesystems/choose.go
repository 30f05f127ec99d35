//go:build linux

package filesystems

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/mounts"
	"github.com/nodeobs/node-observability-operator/runner/internal/podlogs"
	"github.com/nodeobs/node-observability-operator/runner/internal/statfs"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

// maxFileSystems is the most that are asked.
const maxFileSystems = 4096

// folderReads wait for a disk.
var folderReads = stuck.Reads[string]{Patience: time.Second}

// runtimeFolders are where each runtime keeps its images and its state, in any distribution.
var runtimeFolders = map[artifact.Daemon][]string{
	artifact.Containerd: {
		"/var/lib/containerd", "/run/containerd",
		"/var/lib/rancher/k3s/agent/containerd", "/var/lib/rancher/rke2/agent/containerd", "/run/k3s/containerd",
		"/var/lib/k0s/containerd", "/run/k0s/containerd",
		"/var/snap/microk8s/common/var/lib/containerd", "/var/snap/microk8s/common/run/containerd",
	},
	artifact.CRIO: {"/var/lib/containers/storage", "/run/containers/storage", "/run/crio"},
}

// Folders are where a node's daemons write.
type Folders struct {
	// Kubelet is the kubelet's own.
	Kubelet string
	// Others may include some that the node does not have.
	Others []string
}

// FoldersOf goes by the daemons' flags, and else by the usual places. daemons has their PIDs.
func FoldersOf(h host.Host, daemons map[artifact.Daemon]int) Folders {
	f := Folders{Kubelet: "/var/lib/kubelet", Others: []string{podlogs.PodsFolder}}
	if set := h.Flag(daemons[artifact.Kubelet], "--root-dir"); path.IsAbs(set) {
		f.Kubelet = path.Clean(set)
	}
	for name, usual := range runtimeFolders {
		if pid, runs := daemons[name]; runs {
			f.Others = append(f.Others, usual...)
			if set := h.Flag(pid, "--root"); path.IsAbs(set) && !slices.Contains(usual, path.Clean(set)) {
				f.Others = append(f.Others, path.Clean(set))
			}
		}
	}
	return f
}

// fileSystem is one that is being watched.
type fileSystem struct {
	census.FileSystem
	mount *mounts.Mount
	// viaServer says that a call on it can wait for a server.
	viaServer bool
	// written says that the daemons or a pod are known to write to it.
	written bool
	// unused says that the pods were looked at, and none does.
	unused bool
	// tops are the mount points from which it is searched when it is nearly full.
	tops []string

	first, last statfs.Answer
	// searched says that it was walked for being nearly full.
	searched bool
}

// kubeletVolumes are the small volumes that only the kubelet writes, of which nearly every pod has one.
var kubeletVolumes = []string{"/kubernetes.io~projected/", "/kubernetes.io~secret/", "/kubernetes.io~downward-api/"}

// choose returns the file systems to ask, with the daemons' first.
func (w *Watch) choose(folders Folders) (chosen []*fileSystem) {
	byDevice := map[uint64]*fileSystem{}
	add := func(m *mounts.Mount, viaServer bool) *fileSystem {
		if byDevice[m.Device] == nil {
			byDevice[m.Device] = &fileSystem{
				FileSystem: census.FileSystem{Path: m.Point, Type: m.Type, Source: withoutPassword(m.Source), ReadOnly: m.ReadOnly},
				mount:      m, viaServer: viaServer,
			}
			chosen = append(chosen, byDevice[m.Device])
		}
		fs := byDevice[m.Device]
		if !slices.Contains(fs.tops, m.Point) {
			fs.tops = append(fs.tops, m.Point)
		}
		return fs
	}

	names := append([]string{folders.Kubelet}, folders.Others...)
	for i, found := range stuck.Each(&folderReads, names, w.locate) {
		if !found.Done {
			found.Value = names[i]
		}
		if m, viaServer := w.table.Find(found.Value); m != nil {
			fs := add(m, viaServer)
			fs.Holds, fs.written = append(fs.Holds, names[i]), true
			w.located[names[i]] = found.Value
			if m.ReadOnly && !fs.ReadOnly {
				fs.Path, fs.ReadOnly = m.Point, true
			}
		}
	}
	if m, viaServer := w.table.Find("/"); m != nil {
		add(m, viaServer).written = true
	}
	nodeOwn := len(chosen)

	// Of a file system's mount points, the shortest is as a rule the one that the others were bound from.
	others := slices.DeleteFunc(slices.Clone(w.table.Mounts), func(m *mounts.Mount) bool { return byDevice[m.Device] != nil || !worthAsking(m) })
	slices.SortStableFunc(others, func(a, b *mounts.Mount) int { return cmp.Compare(len(a.Point), len(b.Point)) })
	owners, tried := mounts.OwnersIn(w.opening.Members), map[string]*mounts.Mount{}
	for _, m := range others {
		if byDevice[m.Device] == nil {
			if top, known := tried[m.Point]; known && top != m {
				continue // Following a stack of mounts once for each of them would take quadratic time.
			}
			top, viaServer := w.table.Find(m.Point)
			if tried[m.Point] = top; top != m {
				continue
			}
			add(m, viaServer)
		}
		if fs := byDevice[m.Device]; fs.PodUID == "" {
			fs.PodUID = owners.PodOf(m.Point)
			fs.written = fs.PodUID != "" && strings.Contains(m.Point, "/volumes/")
		}
	}
	// A table that is too long loses the local file systems that nobody is known to write to.
	slices.SortStableFunc(chosen[nodeOwn:], func(a, b *fileSystem) int { return cmp.Compare(a.rank(), b.rank()) })
	return chosen
}

func (fs *fileSystem) rank() int {
	if fs.written || fs.mount.NeedsServer() {
		return 0
	}
	return 1
}

func worthAsking(m *mounts.Mount) bool {
	if slices.ContainsFunc(kubeletVolumes, func(kind string) bool { return strings.Contains(m.Point, kind) }) {
		return m.NeedsServer()
	}
	return m.HoldsFiles()
}

// locate returns a folder's path on the node with no links in it, or nothing if there is no such folder.
func (w *Watch) locate(folder string) string {
	if _, viaServer := w.table.Find(folder); viaServer {
		return folder // Only a prober may touch it.
	}
	resolved := host.Host{Root: cmp.Or(w.root, "/")}.Resolve(folder)
	if _, err := os.Lstat(resolved); os.IsNotExist(err) {
		return ""
	}
	return path.Join("/", strings.TrimPrefix(resolved, w.root))
}

// withoutPassword drops what comes before the host in a source like https://user:password@host/share.
func withoutPassword(source string) string {
	scheme, rest, isURL := strings.Cut(source, "://")
	if at := strings.LastIndexByte(rest, '@'); isURL && at >= 0 {
		return scheme + "://" + rest[at+1:]
	}
	return source
}
