package hostdir

import (
	"errors"
	"io/fs"
	"os"
)

// holdForUpload keeps the folder from being pruned until it is uploaded.
func (f *Folder) holdForUpload() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pending {
		return nil
	}
	f.pending = true
	return f.dir.locked(func() error { return f.recordSize(f.reserved) })
}

// MarkUploaded lets the folder be pruned like any other, once it is closed.
func (f *Folder) MarkUploaded() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pending, f.moreInBucket = false, !f.sealed || len(f.overflow.snapshot()) > 0
}

// MoreInBucket reports whether the bucket has more of a closed folder than the disk does.
func (d *Dir) MoreInBucket(folder string) bool {
	c, err := d.readClaim(claimFile(folder))
	return err == nil && c.MoreInBucket
}

// Backlog is the closed folders that await upload, oldest first.
type Backlog []PendingFolder

// PendingFolder is a folder that awaits upload.
type PendingFolder struct {
	Path string
	Size int64
}

// Size returns what the folders take together.
func (b Backlog) Size() (size int64) {
	for _, folder := range b {
		size += folder.Size
	}
	return size
}

// Backlog reads the directory's backlog.
func (d *Dir) Backlog() (folders Backlog, err error) {
	err = d.locked(func() error {
		claims, err := d.claims()
		for _, c := range claims {
			if c.Pending && !d.inUse(c.Folder) {
				folders = append(folders, PendingFolder{c.Folder, c.Size})
			}
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) { // Nothing has run here yet.
		err = nil
	}
	return folders, err
}

// Release lets a closed folder be pruned like any other, now that it is uploaded or
// has no files.
func (d *Dir) Release(folder string) error {
	return d.locked(func() error {
		c, err := d.readClaim(claimFile(folder))
		if err != nil {
			return err
		}
		record, err := d.root.OpenFile(claimFile(folder), os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		c.Pending = false
		return errors.Join(c.save(record), record.Close())
	})
}
