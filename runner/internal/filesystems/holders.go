//go:build linux

package filesystems

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
	"github.com/nodeobs/node-observability-operator/runner/internal/podlogs"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

const (
	// maxHolders is how many are listed for their files, and how many for their space.
	maxHolders = 10
	// maxPlaces bounds the folders that are measured apart, of the pods and on each file system.
	maxPlaces = 5000
)

// The limits on walking: for the pods' files on a node with room, and for all that is on the file systems that are nearly full.
const (
	countEntries, countTime = 100_000, 500 * time.Millisecond
	searchEntries           = 1_000_000
	briefSearch, longSearch = 300 * time.Millisecond, 2 * time.Second
	// urgentSearch is for a node under DiskPressure, where nothing else in the census matters as much.
	urgentSearch = 6 * time.Second
)

// walks wait for a disk. They end by themselves well within these times, unless that hangs.
var (
	walks       = stuck.Reads[string]{Patience: longSearch + time.Second}
	urgentWalks = stuck.Reads[string]{Patience: urgentSearch + time.Second}
)

// commonFolders hold the folders of many programs, each of which is measured apart.
var commonFolders = []string{"/home", "/mnt", "/opt", "/run", "/srv", "/tmp", "/var", "/var/cache", "/var/lib", "/var/log", "/var/tmp"}

func (w *Watch) searchTime() time.Duration {
	switch {
	case w.depth.UnderPressure:
		return urgentSearch
	case w.depth.Thorough:
		return longSearch
	}
	return briefSearch
}

// findHolders searches the file systems that are nearly full and were not searched before. With
// countPods it also counts the pods' files on the others.
func (w *Watch) findHolders(ctx context.Context, countPods bool, searchTime time.Duration) {
	var full, roomy []*fileSystem
	for _, fs := range w.all {
		switch {
		case !fs.written || fs.viaServer || !fs.last.Done || fs.searched:
		case w.isNearlyFull(fs):
			full, fs.searched = append(full, fs), true
		case countPods:
			roomy = append(roomy, fs)
		}
	}
	if len(full)+len(roomy) == 0 || ctx.Err() != nil {
		return
	}
	// The walk can outlive this call, so it works on copies.
	view, fullNow, roomyNow := *w, copies(full), copies(roomy)
	reads := &walks
	if searchTime > longSearch {
		reads = &urgentWalks
	}
	found := stuck.One(reads, w.root, func() map[uint64][]census.Holder { return view.walkAll(ctx, fullNow, roomyNow, searchTime) })
	if !found.Done {
		w.lacks("the search for who has most files did not return")
	}
	for _, fs := range slices.Concat(full, roomy) {
		fs.Holders = largest(found.Value[fs.mount.Device])
	}
}

func copies(all []*fileSystem) (copied []fileSystem) {
	for _, fs := range all {
		copied = append(copied, *fs)
	}
	return copied
}

// walkAll returns the holders on each device.
func (w *Watch) walkAll(ctx context.Context, full, roomy []fileSystem, searchTime time.Duration) map[uint64][]census.Holder {
	ofPods := map[uint64][]place{}
	for _, p := range w.podPlaces(len(full) > 0) {
		if m, viaServer := w.table.Find(p.path); m != nil && !viaServer {
			p.device = m.Device
			ofPods[m.Device] = append(ofPods[m.Device], p)
		}
	}
	walker := walker{root: w.root, mountPoints: make(map[string]bool, len(w.table.Mounts))}
	for _, m := range w.table.Mounts {
		walker.mountPoints[m.Point] = true
	}

	var counted, searched []place
	for _, fs := range roomy {
		counted = append(counted, ofPods[fs.mount.Device]...)
	}
	for _, fs := range full {
		places := ofPods[fs.mount.Device]
		if fs.PodUID == "" { // All of a pod's volume is that pod's.
			places = append(places, walker.otherPlaces(&fs)...)
		}
		for _, p := range places {
			p.sized = fs.Bytes.Fullness() >= fs.Inodes.Fullness()
			searched = append(searched, p)
		}
	}
	holders := map[uint64][]census.Holder{}
	measure := func(places []place, entries int64, limit time.Duration) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		for i, holder := range walker.measure(ctx, places, entries) {
			holders[places[i].device] = append(holders[places[i].device], holder)
		}
	}
	measure(searched, searchEntries, searchTime)
	measure(counted, countEntries, countTime)
	return holders
}

// podPlaces returns the pods' emptyDir volumes and writable layers, and their logs if those are wanted.
func (w *Watch) podPlaces(withLogs bool) []place {
	places := w.writableLayers()
	below := func(folder string) []string {
		if _, viaServer := w.table.Find(folder); viaServer {
			return nil
		}
		return kernfile.Folders(w.root + folder)
	}
	if kubelet := w.located[w.folders.Kubelet]; kubelet != "" {
		for _, uid := range below(kubelet + "/pods") {
			volumes := kubelet + "/pods/" + uid + "/volumes/kubernetes.io~empty-dir"
			for _, name := range below(volumes) {
				places = append(places, place{path: volumes + "/" + name, podUID: uid})
			}
		}
	}
	if logs := w.located[podlogs.PodsFolder]; logs != "" && withLogs {
		for _, name := range below(logs) {
			if uid := name[strings.LastIndexByte(name, '_')+1:]; cgroups.IsUID(uid) {
				places = append(places, place{path: logs + "/" + name, podUID: uid})
			}
		}
	}
	return places[:min(len(places), maxPlaces)]
}

// otherPlaces divides a file system into the folders at its top, and those in the common folders.
func (w *walker) otherPlaces(fs *fileSystem) (places []place) {
	for _, top := range fs.tops {
		places = append(places, place{path: top, device: fs.mount.Device})
	}
	for i := 0; i < len(places); i++ {
		if i >= len(fs.tops) && !slices.Contains(commonFolders, places[i].path) {
			continue
		}
		// A folder with very many is itself the holder.
		const mostEntries = 500
		var inner []place
		dir, _ := kernfile.Open(w.root + places[i].path) // One that is gone has none.
		seen := 0
		for entry := range dir.Entries() {
			if seen++; seen > mostEntries {
				inner = nil
				break
			}
			if folder := path.Join(places[i].path, entry.Name); mayBeFolder(entry) && !w.mountPoints[folder] {
				inner = append(inner, place{path: folder, device: fs.mount.Device})
			}
		}
		dir.Close()
		places = append(places, inner...)
	}
	return places[:min(len(places), maxPlaces)]
}

// largest keeps the holders that have most files and those that take most space.
func largest(holders []census.Holder) []census.Holder {
	holders = slices.DeleteFunc(holders, func(h census.Holder) bool { return h.Count.Now == 0 })
	slices.SortStableFunc(holders, func(a, b census.Holder) int { return cmp.Compare(b.Count.Now, a.Count.Now) })
	byFiles := min(len(holders), maxHolders)
	rest := holders[byFiles:]
	slices.SortStableFunc(rest, func(a, b census.Holder) int { return cmp.Compare(b.Bytes, a.Bytes) })
	bySpace := 0
	for bySpace < min(len(rest), maxHolders) && rest[bySpace].Bytes > 0 {
		bySpace++
	}
	holders = holders[:byFiles+bySpace]
	slices.SortStableFunc(holders, func(a, b census.Holder) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return holders
}
