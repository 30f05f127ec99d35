package hostdir

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Folder is one node's folder, claimed for writing. It is safe for concurrent use.
type Folder struct {
	dir    *Dir
	path   string
	record *os.File
	// room is the most that the folder may ever take.
	room int64
	// listing is what was set aside for the manifest, beyond closingRoom.
	listing  atomic.Int64
	overflow overflow
	// first says that it is the first of its fault.
	first bool

	mu       sync.Mutex
	used     int64
	reserved int64
	pending  bool
	// sealed says that the manifest is on the disk.
	sealed, moreInBucket bool
	files                map[string]artifact.File
}

// create makes the record and the folder. The caller holds the directory's lock.
func (f *Folder) create() (err error) {
	d := f.dir
	if d.limits.Origin.Sign != "" {
		others, err := d.claims()
		if err != nil {
			return err
		}
		f.first = isFirst(d.limits.Origin, others, time.Now())
	}
	// Pruning comes first, as it may be what frees the disk.
	if f.reserved, err = d.makeRoom(f.path, closingRoom); err != nil {
		return err
	}
	free, total, err := d.space(d.root.Name())
	if err != nil {
		return err
	}
	if f.room = min(diskRoom(free, total), d.limits.MaxSize); f.room <= closingRoom {
		return fmt.Errorf("%w: the disk has %s free", ErrFull, Size(free))
	}
	f.used = closingRoom

	if _, err := d.root.Lstat(f.path); err == nil {
		return ErrClaimed // Its record is lost, but the folder is evidence all the same.
	}
	if f.record, err = d.root.OpenFile(claimFile(f.path), os.O_RDWR|os.O_CREATE|os.O_EXCL, fileMode); err != nil {
		return err
	}
	if err = cmp.Or(lock(f.record), f.recordSize(f.reserved)); err == nil {
		err = d.makeDirs(f.path)
	}
	if err == nil {
		err = d.reserveManifest(f.path)
	}
	if err != nil {
		return errors.Join(err, f.record.Close(), d.remove(claim{Folder: f.path}))
	}
	return nil
}

// Room returns the most that the folder's files may take, on the disk or in memory.
func (f *Folder) Room() int64 {
	return max(f.room, min(f.overflow.capacity(), f.dir.limits.MaxSize))
}

// Close gives back the room that the folder did not use, and lets it age.
func (f *Folder) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return errors.Join(f.dir.locked(func() error { return f.recordSize(f.used) }), f.record.Close())
}

// take accounts for n more bytes, and makes room for them if need be.
func (f *Folder) take(n int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	need := f.used + n
	switch {
	case need > f.dir.limits.MaxSize:
		return fmt.Errorf("%w: this run alone is over the %s of maxSize", ErrFull, Size(f.dir.limits.MaxSize))
	case need > f.room:
		return fmt.Errorf("%w: the disk is too full to take more than %s", ErrFull, Size(f.room))
	case need > f.reserved:
		err := f.dir.locked(func() error {
			reserved, err := f.dir.makeRoom(f.path, need)
			if err != nil {
				return err
			}
			f.reserved = reserved
			return f.recordSize(reserved)
		})
		if err != nil {
			return err
		}
	}
	f.used = need
	return nil
}

func (f *Folder) release(n int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.used -= n
}

// add lists a committed file, in place of the one that it replaced.
func (f *Folder) add(file artifact.File) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.used -= f.files[file.Path].Size
	f.files[file.Path] = file
	f.overflow.remove(file.Path)
}

// saved returns the files that are on the disk.
func (f *Folder) saved() map[string]artifact.File {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.files)
}

// OnDisk reports whether the disk has a file, though perhaps not its latest version.
func (f *Folder) OnDisk(name string) bool {
	_, ok := f.saved()[name]
	return ok
}

func (f *Folder) recordSize(size int64) error {
	return claim{
		Folder: f.path, Size: size, Written: time.Now().UTC(), Pending: f.pending, MoreInBucket: f.moreInBucket, Origin: f.dir.limits.Origin, First: f.first,
	}.save(f.record)
}

func (f *Folder) join(name string) string { return path.Join(f.path, name) }
