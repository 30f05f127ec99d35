//go:build linux

package tables

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// maxHolders is how many holders of a table are listed.
const maxHolders = 10

// holder is who has entries of a table.
type holder struct {
	podUID string
	pid    int
	path   string
}

// shares has the number of each holder's entries.
type shares map[holder]int64

func (s shares) sum() (sum int64) {
	for _, count := range s {
		sum += count
	}
	return sum
}

// largest returns the holders that have most, with their growth since an earlier reading unless that is nil.
func (s shares) largest(earlier shares) (largest []census.Holder) {
	ranked := slices.SortedFunc(maps.Keys(s), func(a, b holder) int {
		return cmp.Or(cmp.Compare(s[b], s[a]), cmp.Compare(a.pid, b.pid), cmp.Compare(a.podUID, b.podUID), cmp.Compare(a.path, b.path))
	})
	for _, who := range ranked[:min(len(ranked), maxHolders)] {
		count := census.Level{Now: s[who]}
		if earlier != nil {
			count.Growth = s[who] - earlier[who]
		}
		if count.Now > 0 {
			largest = append(largest, census.Holder{PodUID: who.podUID, PID: who.pid, Path: who.path, Count: count})
		}
	}
	return largest
}

// owned is a table whose entries have paths.
type owned struct {
	// pods has the UID for each entry that is a pod's, and others the path of each that is not.
	pods, others []string
}

func (o *owned) add(podUID, path string) {
	if podUID != "" {
		o.pods = append(o.pods, podUID)
	} else {
		o.others = append(o.others, path)
	}
}

// tableOfPaths gives each entry to its pod, or else to a folder that it is under.
func tableOfPaths(name census.TableName, was, now owned, cut bool) census.Table {
	below := crowds{}
	for _, path := range now.others {
		for folder := range foldersTo(path) {
			below[folder]++
		}
	}
	count := func(o owned) shares {
		held := shares{}
		for _, uid := range o.pods {
			held[holder{podUID: uid}]++
		}
		for _, path := range o.others {
			held[holder{path: below.folderOf(path)}]++
		}
		return held
	}
	before, after := count(was), count(now)
	table := census.Table{Name: name, Used: census.Level{Now: after.sum(), Growth: after.sum() - before.sum()}, Holders: after.largest(before)}
	for i := range table.Holders {
		table.Holders[i].AtLeast = cut
	}
	return table
}

// crowds has the number of entries at or below each folder.
type crowds map[string]int

// folderOf returns the folder at which the entries around a path spread out: /var/lib/x for
// thousands like /var/lib/x/ID/mount. It goes down for as long as the next folder has most of the
// entries, or has so many that it is a holder in its own right.
func (c crowds) folderOf(path string) (found string) {
	const many = 1000
	for folder := range foldersTo(path) {
		if found != "" && 2*c[folder] <= c[found] && c[folder] < many {
			break
		}
		found = folder
	}
	return found
}

// foldersTo yields /a, /a/b and /a/b/c for /a/b/c.
func foldersTo(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := 1; end <= len(path); end++ {
			if (end == len(path) || path[end] == '/') && !yield(path[:end]) {
				return
			}
		}
	}
}
