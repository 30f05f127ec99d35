//go:build linux

// Package mounts reads a node's table of mounts. It touches none of them, so a dead one does not hold it up.
package mounts

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

// Max is the most mounts that are read. It is twice what the kernel allows by default.
const Max = 200_000

// tableReads wait for the kernel's lock on all mounts.
var tableReads = stuck.Reads[string]{Patience: 3 * time.Second}

// Mount is one line of the table.
type Mount struct {
	// Point is where it is mounted.
	Point        string
	Type, Source string
	// Device is the same for all mounts of one file system.
	Device uint64
	// Upper is the folder in which an overlay keeps what is written to it.
	Upper    string
	ReadOnly bool

	id, parent int
}

// serverTypes are the file systems, besides FUSE's, that wait for another machine.
var serverTypes = []string{"nfs", "nfs4", "cifs", "smb3", "ceph", "lustre", "9p", "virtiofs", "afs", "gpfs", "beegfs", "wekafs", "ocfs2", "gfs2"}

// IsFUSE reports whether a process serves the mount.
func (m *Mount) IsFUSE() bool {
	return m.Type == "fuse" || m.Type == "fuseblk" || strings.HasPrefix(m.Type, "fuse.")
}

// NeedsServer reports whether a call on the mount waits for a process or another machine.
func (m *Mount) NeedsServer() bool { return m.IsFUSE() || slices.Contains(serverTypes, m.Type) }

// storageTypes are the local file systems that hold data.
var storageTypes = []string{"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs"}

// HoldsFiles tells storage, local or not, from the kernel's own file systems and from overlays.
func (m *Mount) HoldsFiles() bool { return m.NeedsServer() || slices.Contains(storageTypes, m.Type) }

// Table is the mounts of one mount namespace.
type Table struct {
	Mounts []*Mount
	// Cut says that there are more than Max.
	Cut bool

	indexing sync.Once
	attached map[attachment]*Mount
}

// attachment is a place in another mount. The parent is 0 where the table lacks that.
type attachment struct {
	parent int
	point  string
}

// Read reads a file like /proc/1/mountinfo.
func Read(name string) (*Table, error) {
	type outcome struct {
		table *Table
		err   error
	}
	read := stuck.One(&tableReads, name, func() outcome {
		file, err := os.Open(name)
		if err != nil {
			return outcome{err: err}
		}
		defer file.Close()
		table, err := Parse(file)
		return outcome{table, err}
	})
	if !read.Done {
		return nil, errors.New("the kernel did not list the mounts in time")
	}
	return read.Value.table, read.Value.err
}

// Parse reads the text of a mountinfo file.
func Parse(r io.Reader) (*Table, error) {
	t, last := &Table{}, &Mount{}
	// The library's entries each hold on to a whole line, so only what is needed is copied out of them.
	_, err := mountinfo.GetMountsFromReader(r, func(info *mountinfo.Info) (skip, stop bool) {
		if t.Cut = len(t.Mounts) == Max; t.Cut {
			return true, true
		}
		m := &Mount{
			Point: strings.Clone(info.Mountpoint), Type: copyUnlessSame(info.FSType, last.Type), Source: copyUnlessSame(info.Source, last.Source),
			Device: unix.Mkdev(uint32(info.Major), uint32(info.Minor)), id: info.ID, parent: info.Parent,
			ReadOnly: info.Options == "ro" || strings.HasPrefix(info.Options, "ro,"),
		}
		for option := range strings.SplitSeq(info.VFSOptions, ",") {
			if upper, ok := strings.CutPrefix(option, "upperdir="); ok {
				m.Upper = strings.Clone(upper)
			}
			// After an error, ext4 shows the second since Linux 6.15.
			m.ReadOnly = m.ReadOnly || option == "ro" || option == "emergency_ro"
		}
		t.Mounts, last = append(t.Mounts, m), m
		return true, false
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

func copyUnlessSame(text, earlier string) string {
	if text == earlier {
		return earlier
	}
	return strings.Clone(text)
}

// Find returns the mount that an absolute path with no links is on, or nil. It follows the path as the
// kernel does, so it never returns a mount that a later one hides. viaServer says that this mount, or
// one on the way to it, needs a server.
func (t *Table) Find(path string) (found *Mount, viaServer bool) {
	t.indexing.Do(t.index)
	id := 0
	for end := 1; end <= len(path); end++ {
		if end > 1 && end < len(path) && path[end] != '/' {
			continue
		}
		// Mounts can be stacked on one point. The count ends a loop, which a table that changed as it was read can have.
		for range t.Mounts {
			above := t.attached[attachment{id, path[:end]}]
			if above == nil {
				break
			}
			found, id = above, above.id
		}
		viaServer = viaServer || found != nil && found.NeedsServer()
	}
	return found, viaServer
}

func (t *Table) index() {
	listed := make(map[int]bool, len(t.Mounts))
	for _, m := range t.Mounts {
		listed[m.id] = true
	}
	t.attached = make(map[attachment]*Mount, len(t.Mounts))
	for _, m := range t.Mounts {
		at := attachment{point: m.Point}
		if listed[m.parent] && m.parent != m.id {
			at.parent = m.parent
		}
		t.attached[at] = m
	}
}

// IsOn reports whether m is mounted right on another mount.
func (m *Mount) IsOn(other *Mount) bool { return other != nil && m.parent == other.id }
