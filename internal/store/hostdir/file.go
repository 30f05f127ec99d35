package hostdir

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"os"
	"path"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// File is a file being written. It has a hidden name until it is committed.
type File struct {
	folder  *Folder
	name    string
	pending string
	file    *os.File
	sum     hash.Hash
	size    int64
	done    bool
}

// Create starts a file. The caller must Commit or Discard it.
func (f *Folder) Create(name string) (*File, error) {
	if err := artifact.CheckPath(name); err != nil {
		return nil, err
	}
	pending := unfinishedName(f.join(name))
	if err := f.dir.makeDirs(path.Dir(pending)); err != nil {
		return nil, err
	}
	file, err := f.dir.root.OpenFile(pending, os.O_RDWR|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return nil, err
	}
	return &File{folder: f, name: name, pending: pending, file: file, sum: sha256.New()}, nil
}

// Write appends to the file. Past a limit it returns ErrFull, and what was
// written before can still be committed.
func (f *File) Write(p []byte) (int, error) {
	if err := f.folder.take(int64(len(p))); err != nil {
		return 0, err
	}
	n, err := f.file.Write(p)
	f.folder.release(int64(len(p) - n))
	f.sum.Write(p[:n])
	f.size += int64(n)
	return n, err
}

// Contents reads what has been written so far.
func (f *File) Contents() *io.SectionReader { return io.NewSectionReader(f.file, 0, f.size) }

// Commit puts the file on disk under its name, and into the manifest.
func (f *File) Commit() error {
	if err := f.file.Sync(); err != nil {
		return err
	}
	if err := f.folder.dir.root.Rename(f.pending, f.folder.join(f.name)); err != nil {
		return err
	}
	f.done = true
	f.folder.add(artifact.File{Path: f.name, Size: f.size, SHA256: hex.EncodeToString(f.sum.Sum(nil))})
	return f.file.Close()
}

// Discard removes the file, unless it was committed.
func (f *File) Discard() {
	if f.done {
		return
	}
	f.done = true
	_ = f.file.Close()
	if f.folder.dir.root.Remove(f.pending) == nil {
		f.folder.release(f.size)
	}
}
