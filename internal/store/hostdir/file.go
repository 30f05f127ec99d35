package hostdir

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"os"
	"path"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// File is a file being written. It has a hidden name until it is committed. In a folder
// that is to be uploaded, a file for which the disk has no room is kept in memory instead.
type File struct {
	folder  *Folder
	name    string
	pending string
	// disk is nil once the content is in memory.
	disk   *os.File
	memory []byte
	sum    hash.Hash
	size   int64
	// onDisk is how much of the folder's room it has taken.
	onDisk int64
	// taken runs from Create to the last Write, unless the caller knows better.
	taken   artifact.Interval
	sampled bool
	done    bool
}

// Create starts a file. The caller must Commit or Discard it.
func (f *Folder) Create(name string) (*File, error) {
	if err := artifact.CheckPath(name); err != nil {
		return nil, err
	}
	file := &File{folder: f, name: name, pending: unfinishedName(f.join(name)), sum: sha256.New(), taken: Since(time.Now())}
	err := f.dir.makeDirs(path.Dir(file.pending))
	if err == nil {
		file.disk, err = f.dir.root.OpenFile(file.pending, os.O_RDWR|os.O_CREATE|os.O_EXCL, fileMode)
	}
	if err != nil && !f.overflow.admit(0, err) {
		return nil, err
	}
	return file, nil
}

// WriteFile creates or replaces a file, atomically. taken is when its content was read.
func (f *Folder) WriteFile(name string, data []byte, taken artifact.Interval) error {
	return f.write(name, data, taken, false)
}

// WriteSampled is WriteFile for a profile that the manifest is to mark as made from the kernel's samples.
func (f *Folder) WriteSampled(name string, data []byte, taken artifact.Interval) error {
	return f.write(name, data, taken, true)
}

func (f *Folder) write(name string, data []byte, taken artifact.Interval, sampled bool) error {
	file, err := f.Create(name)
	if err != nil {
		return err
	}
	defer file.Discard()
	if _, err := file.Write(data); err != nil {
		return err
	}
	file.taken, file.sampled = taken, sampled
	return file.Commit()
}

// Since returns the interval from start until now.
func Since(start time.Time) artifact.Interval {
	return artifact.Interval{From: start.UTC(), To: time.Now().UTC()}
}

// Write appends to the file. Past a limit it returns ErrFull, and what was
// written before can still be committed.
func (f *File) Write(p []byte) (int, error) {
	n, err := f.append(p)
	f.sum.Write(p[:n])
	f.size += int64(n)
	f.taken.To = time.Now().UTC()
	return n, err
}

func (f *File) append(p []byte) (int, error) {
	if f.disk == nil {
		if !f.folder.overflow.admit(int64(len(p)), nil) {
			return 0, f.folder.overflow.diskError()
		}
	} else if n, err := f.writeToDisk(p); err == nil || !f.moveToMemory(len(p), err) {
		return n, err
	}
	f.memory = append(f.memory, p...)
	return len(p), nil
}

func (f *File) writeToDisk(p []byte) (int, error) {
	if err := f.folder.take(int64(len(p))); err != nil {
		return 0, err
	}
	n, err := f.disk.Write(p)
	f.folder.release(int64(len(p) - n))
	f.onDisk += int64(n)
	return n, err
}

// moveToMemory takes the file off a disk that failed with cause, if there is room for
// it and for more bytes.
func (f *File) moveToMemory(more int, cause error) bool {
	need := f.size + int64(more)
	if !f.folder.overflow.admit(need, cause) {
		return false
	}
	content := make([]byte, f.size, need)
	if _, err := f.disk.ReadAt(content, 0); err != nil {
		f.folder.overflow.giveBack(need)
		return false
	}
	f.removeFromDisk()
	f.disk, f.memory = nil, content
	return true
}

// removeFromDisk may fail to. A file that stays is hidden from readers, and keeps its room.
func (f *File) removeFromDisk() {
	_ = f.disk.Close()
	if f.folder.dir.root.Remove(f.pending) == nil {
		f.folder.release(f.onDisk)
	}
}

// Contents reads what has been written so far.
func (f *File) Contents() *io.SectionReader {
	if f.disk == nil {
		return io.NewSectionReader(bytes.NewReader(f.memory), 0, f.size)
	}
	return io.NewSectionReader(f.disk, 0, f.size)
}

// Commit puts the file under its name, and into the manifest.
func (f *File) Commit() error {
	if f.disk != nil {
		if err := f.persist(); err != nil && !f.moveToMemory(0, err) {
			return err
		}
	}
	f.done = true
	entry := artifact.File{Path: f.name, Size: f.size, SHA256: hex.EncodeToString(f.sum.Sum(nil)), Taken: f.taken, Sampled: f.sampled}
	if f.disk == nil {
		f.folder.overflow.add(entry, f.memory)
		return nil
	}
	f.folder.add(entry)
	return f.disk.Close()
}

func (f *File) persist() error {
	if err := f.disk.Sync(); err != nil {
		return err
	}
	return f.folder.dir.root.Rename(f.pending, f.folder.join(f.name))
}

// Discard removes the file, unless it was committed.
func (f *File) Discard() {
	if f.done {
		return
	}
	f.done = true
	if f.disk == nil {
		f.folder.overflow.giveBack(f.size)
	} else {
		f.removeFromDisk()
	}
}
