//go:build linux

package filesystems

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
)

const (
	// maxDepth bounds the folders that are open at once.
	maxDepth = 64
	// firstLook is how many entries each place gets before any gets more. Most have fewer.
	firstLook = 500
	// firstLookShare is the part of the time that is left, one in so many, that a first look may take.
	firstLookShare = 16
	// blockSize is the unit of stat's count of blocks.
	blockSize = 512
)

// place is a folder on the node that is measured as one holder.
type place struct {
	path, podUID string
	device       uint64
	// sized asks for its space too, which takes a call for each file.
	sized bool
}

// walker counts files. It follows no link and enters no other mount.
type walker struct {
	root        string
	mountPoints map[string]bool
}

// measure returns a holder for each place, without what is in the other places. It shares its entries
// and ctx's time among them, so that a huge one does not keep the others from being counted.
func (w *walker) measure(ctx context.Context, places []place, entries int64) []census.Holder {
	apart := make(map[string]bool, len(places))
	for _, p := range places {
		apart[p.path] = true
	}
	holders := make([]census.Holder, len(places))
	deadline, _ := ctx.Deadline()
	count := func(i int, most int64, until time.Time) {
		walk := walk{walker: w, place: places[i], apart: apart, left: most, stopped: func() bool { return ctx.Err() != nil || time.Now().After(until) }}
		// A later walk that had too little time must not replace an earlier one that came further.
		if holder := walk.run(); holder.Count.Now >= holders[i].Count.Now || !holder.AtLeast {
			holders[i] = holder
		}
		entries -= most - walk.left
	}
	var large []int
	for i := range places {
		// On a slow disk even a first look can take all the time there is.
		if count(i, min(firstLook, entries), time.Now().Add(time.Until(deadline)/firstLookShare)); holders[i].AtLeast {
			large = append(large, i)
		}
	}
	// The second round gives what the smaller ones left over to those that are still not done.
	for round := 0; round < 2; round++ {
		var unfinished []int
		for n, i := range large {
			sharing := int64(len(large) - n)
			if most := entries / sharing; most > holders[i].Count.Now {
				count(i, most, time.Now().Add(time.Until(deadline)/time.Duration(sharing)))
			}
			if holders[i].AtLeast {
				unfinished = append(unfinished, i)
			}
		}
		large = unfinished
	}
	return holders
}

// walk is one pass over one place.
type walk struct {
	*walker
	place
	apart   map[string]bool
	left    int64
	stopped func() bool
	// cut says that something was left out, and ended that nothing more is to be looked at.
	cut, ended bool
	// linked has the inodes with several names that were counted.
	linked map[uint64]bool
}

// amount is what is in a folder.
type amount struct {
	files, bytes int64
	// mostIn is the deepest folder that has nearly all of it.
	mostIn string
}

func (w *walk) run() census.Holder {
	if w.left <= 0 || w.stopped() {
		return census.Holder{PodUID: w.podUID, Path: w.path, AtLeast: true}
	}
	found := w.folder(unix.AT_FDCWD, w.root+w.path, w.path, 0)
	if w.podUID != "" { // The names within a pod's folder are the tenant's.
		found.mostIn = w.path
	}
	return census.Holder{PodUID: w.podUID, Path: found.mostIn, Count: census.Level{Now: found.files}, Bytes: found.bytes, AtLeast: w.cut}
}

func (w *walk) folder(parent int, name, path string, depth int) amount {
	sum := amount{mostIn: path}
	if depth == 0 && path == "/" {
		name += "." // The node's root is itself reached through a link.
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return sum // It has gone, or is no folder.
	}
	dir := kernfile.Dir(fd)
	defer dir.Close()

	var heaviest amount
	prefix := strings.TrimSuffix(path, "/") + "/"
	for entry := range dir.Entries() {
		const clockEvery = 64
		if w.ended = w.ended || w.left <= 0 || w.left%clockEvery == 0 && w.stopped(); w.ended {
			w.cut = true
			break
		}
		w.left--
		sum.files++
		if !w.sized && !mayBeFolder(entry) {
			continue
		}
		inner := prefix + entry.Name
		if w.mountPoints[inner] || w.apart[inner] {
			continue
		}
		if w.sized {
			sum.bytes += w.space(fd, entry.Name)
		}
		if mayBeFolder(entry) && depth == maxDepth {
			w.cut = true
		} else if mayBeFolder(entry) {
			below := w.folder(fd, entry.Name, inner, depth+1)
			if sum.files, sum.bytes = sum.files+below.files, sum.bytes+below.bytes; w.weight(below) > w.weight(heaviest) {
				heaviest = below
			}
		}
	}
	// A walk that was cut short has seen only the first folders, so it cannot tell that one stands out.
	if !w.cut && w.weight(heaviest) > w.weight(sum)/10*9 {
		sum.mostIn = heaviest.mostIn
	}
	return sum
}

func (w *walk) weight(a amount) int64 {
	if w.sized {
		return a.bytes
	}
	return a.files
}

// space is what a file takes on the disk. One with several names counts once.
func (w *walk) space(dir int, name string) int64 {
	const mostLinked = 100_000
	var stat unix.Stat_t
	if unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT) != nil || w.linked[stat.Ino] {
		return 0
	}
	if stat.Nlink > 1 && stat.Mode&unix.S_IFMT == unix.S_IFREG && len(w.linked) < mostLinked {
		if w.linked == nil {
			w.linked = map[uint64]bool{}
		}
		w.linked[stat.Ino] = true
	}
	return stat.Blocks * blockSize
}

func mayBeFolder(entry kernfile.Entry) bool {
	return entry.Type == unix.DT_DIR || entry.Type == unix.DT_UNKNOWN
}
