// Package ownfiles gives a runner its own finished folder as an fs.FS for the rules to read,
// with as many of the files as can be parsed in a given amount of memory.
package ownfiles

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
)

// Within returns the folder, and the files that it lacks because parsing them too would take
// more than memory bytes. Its manifest still lists those, so a reader knows that they are
// missing. The files may be on the disk or in memory, and none opens once ctx has ended.
// It has no directories, as a reader goes by the manifest.
func Within(ctx context.Context, contents *hostdir.Contents, memory int64) (files fs.FS, skipped []string) {
	sizes, skipped := choose(contents, memory)
	return folder{ctx: ctx, contents: contents, sizes: sizes}, skipped
}

type folder struct {
	ctx      context.Context
	contents *hostdir.Contents
	// sizes has the files that can be opened.
	sizes map[string]int64
}

func (f folder) Open(name string) (fs.File, error) {
	size, ok := f.sizes[name]
	switch {
	case f.ctx.Err() != nil:
		return nil, &fs.PathError{Op: "open", Path: name, Err: f.ctx.Err()}
	case name == artifact.ManifestFile:
		manifest := *f.contents.Manifest
		manifest.FormatVersion = artifact.FormatVersion
		data, err := json.Marshal(manifest)
		return file{bytes.NewReader(data), io.NopCloser(nil), name, int64(len(data))}, err
	case !ok:
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	content, err := f.contents.Open(name)
	if err != nil {
		return nil, err
	}
	return file{io.NewSectionReader(content, 0, size), content, name, size}, nil
}

// file is an fs.File, and its own fs.FileInfo.
type file struct {
	io.Reader
	io.Closer
	name string
	size int64
}

func (f file) Stat() (fs.FileInfo, error) { return f, nil }
func (f file) Name() string               { return path.Base(f.name) }
func (f file) Size() int64                { return f.size }
func (file) Mode() fs.FileMode            { return 0o400 }
func (file) ModTime() time.Time           { return time.Time{} }
func (file) IsDir() bool                  { return false }
func (file) Sys() any                     { return nil }
