// Package memfs is a read-only tree of files in memory. An archive is read into one, so that
// no name or link in it can touch the disk. Unlike fstest.MapFS it lists a folder without a
// search of all files, and can know of a file without holding its content.
package memfs

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"
)

// File is one file of a tree.
type File struct {
	Content []byte
	// Size is that of the original, whose content may not be here.
	Size int64
	// Err, if set, says why the content is not here. Open returns it.
	Err error
}

// Holding returns a File that has its content.
func Holding(content []byte) File { return File{Content: content, Size: int64(len(content))} }

// ErrClash is for a name that is both a file's and a folder's.
var ErrClash = errors.New("a file and a folder have the same name")

// FS is an fs.FS. Once all files are added, it is safe for concurrent use.
type FS struct{ entries map[string]*entry }

// New returns an empty tree.
func New() *FS { return &FS{map[string]*entry{".": {name: ".", children: map[string]*entry{}}}} }

// Len counts the files and folders.
func (t *FS) Len() int { return len(t.entries) - 1 }

// Add adds a file and the folders above it, and reports whether it replaced one.
func (t *FS) Add(name string, file File) (replaced bool, _ error) {
	if !fs.ValidPath(name) {
		return false, fs.ErrInvalid
	}
	old := t.entries[name]
	if old != nil && old.IsDir() {
		return false, ErrClash
	}
	return old != nil, t.link(name, &entry{File: file})
}

func (t *FS) link(name string, e *entry) error {
	above := path.Dir(name)
	if t.entries[above] == nil {
		if err := t.link(above, &entry{children: map[string]*entry{}}); err != nil {
			return err
		}
	}
	if !t.entries[above].IsDir() {
		return ErrClash
	}
	e.name = path.Base(name)
	t.entries[name], t.entries[above].children[e.name] = e, e
	return nil
}

func (t *FS) find(operation, name string) (*entry, error) {
	if e := t.entries[name]; e != nil {
		return e, nil
	}
	return nil, &fs.PathError{Op: operation, Path: name, Err: fs.ErrNotExist}
}

// Open opens a file. To list a folder, use fs.ReadDir.
func (t *FS) Open(name string) (fs.File, error) {
	e, err := t.find("open", name)
	if err != nil {
		return nil, err
	}
	if e.Err != nil {
		return nil, e.Err
	}
	return openFile{bytes.NewReader(e.Content), e}, nil
}

// Stat also works for a file whose content is not here.
func (t *FS) Stat(name string) (fs.FileInfo, error) {
	e, err := t.find("stat", name)
	if err != nil {
		return nil, err
	}
	return e, nil
}

// ReadDir lists a folder in order of the names.
func (t *FS) ReadDir(name string) (list []fs.DirEntry, _ error) {
	e, err := t.find("readdir", name)
	if err != nil {
		return nil, err
	}
	if !e.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: errors.New("not a directory")}
	}
	for _, child := range slices.Sorted(maps.Keys(e.children)) {
		list = append(list, fs.FileInfoToDirEntry(e.children[child]))
	}
	return list, nil
}

// Sub returns a folder as a tree of its own. That of fs.Sub would open a file in order to stat it.
func (t *FS) Sub(dir string) (fs.FS, error) {
	top, err := t.find("sub", dir)
	if err != nil {
		return nil, err
	}
	sub := &FS{map[string]*entry{}}
	var add func(string, *entry)
	add = func(name string, e *entry) {
		sub.entries[name] = e
		for child, below := range e.children {
			add(path.Join(name, child), below)
		}
	}
	add(".", top)
	return sub, nil
}

// entry is a file or a folder, and its own fs.FileInfo.
type entry struct {
	File
	name string
	// children is nil for a file.
	children map[string]*entry
}

func (e *entry) Name() string     { return e.name }
func (e *entry) Size() int64      { return e.File.Size }
func (e *entry) IsDir() bool      { return e.children != nil }
func (*entry) ModTime() time.Time { return time.Time{} }
func (*entry) Sys() any           { return nil }

func (e *entry) Mode() fs.FileMode {
	if e.IsDir() {
		return fs.ModeDir | 0o555
	}
	return 0o444
}

type openFile struct {
	*bytes.Reader
	info fs.FileInfo
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (openFile) Close() error                 { return nil }
