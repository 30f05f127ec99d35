// Package local opens what a user names on this machine: a run's folder, a .tar.gz or a .zip,
// a must-gather, or loose profiles and goroutine dumps under any name.
//
//	run, err := local.Open(ctx, "must-gather.tar.gz")
//
// It writes nothing. Of an archive it keeps in memory only the files that matter, so no name
// or link in one can reach the disk, and there is nothing to clean up. docs/other-files.md has its limits.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// Found is a run, or a set of loose files, that can be opened.
type Found struct {
	// Path names it, also where it is within an archive.
	Path string
	open func() (*bundle.Run, error)
}

// Open opens it.
func (f Found) Open() (*bundle.Run, error) { return f.open() }

// Exists reports whether a name is that of a file or a folder, or leads into an archive.
func Exists(name string) bool {
	_, _, err := locate(name)
	return err == nil
}

// Open returns the one run in some files and folders or, if they hold none, their loose files as a run.
func Open(ctx context.Context, names ...string) (*bundle.Run, error) {
	found, err := Find(ctx, names...)
	if err != nil {
		return nil, err
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("%s holds %d runs: name one, such as %s", nameOf(names), len(found), found[len(found)-1].Path)
	}
	return found[0].Open()
}

// Find returns the runs in some files and folders or, if they hold none, their loose files as one. It returns at least one.
func Find(ctx context.Context, names ...string) ([]Found, error) {
	s := &scanner{}
	found, err := find(ctx, s, names)
	// A dump can be anywhere in a log. Most logs have none, so they are searched only if there is nothing else.
	if _, empty := errors.AsType[nothingError](err); empty && s.sawLongFile && s.unpacked <= maxSearched {
		return find(ctx, &scanner{searchesLogs: true}, names)
	}
	return found, err
}

func find(ctx context.Context, s *scanner, names []string) (runs []Found, _ error) {
	var loose looseFiles
	for i, name := range names {
		if slices.ContainsFunc(names[:i], func(earlier string) bool { return filepath.Clean(earlier) == filepath.Clean(name) }) {
			continue
		}
		if info, err := os.Stat(name); err == nil && info.IsDir() && bundle.HoldsRun(name) {
			runs = append(runs, runsOnDisk(name)...)
			continue
		}
		in, err := s.scan(ctx, name)
		if err != nil {
			return nil, err
		}
		var folders []string
		if !in.isOneFile() {
			folders = bundle.Search(in.files)
		}
		for _, folder := range folders {
			runs = append(runs, in.runAt(folder))
		}
		if err := loose.addAll(ctx, &s.budget, in, folders); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(runs) == 0 {
		run, err := loose.asRun(nameOf(names))
		return []Found{{Path: names[0], open: func() (*bundle.Run, error) { return run, nil }}}, err
	}
	// The first run tells of the files beside it, so that none is ignored without a word.
	runs[0] = runs[0].withGaps(loose.besideRun())
	return runs, nil
}

// nameOf names all that the user named, in a few words.
func nameOf(names []string) string {
	if len(names) > 1 {
		return fmt.Sprintf("%s with %d more", names[0], len(names)-1)
	}
	return names[0]
}

func runsOnDisk(dir string) (runs []Found) {
	dirs, _ := bundle.Find(dir) // It fails only for what is no folder, and then so does Open.
	if len(dirs) < 2 {
		dirs = []string{dir}
	}
	for _, dir := range dirs {
		runs = append(runs, Found{Path: dir, open: func() (*bundle.Run, error) { return bundle.Open(dir) }})
	}
	return runs
}

func (in *input) runAt(folder string) Found {
	dir := filepath.FromSlash(in.pathOf(folder))
	return Found{Path: dir, open: func() (*bundle.Run, error) {
		files, err := fs.Sub(in.files, folder)
		if err != nil {
			return nil, err
		}
		run, err := bundle.OpenFS(files, dir)
		if err == nil {
			run.Archived = in.archived
		}
		return run, err
	}}.withGaps(in.gaps)
}

func (f Found) withGaps(gaps []bundle.Gap) Found {
	return Found{Path: f.Path, open: func() (*bundle.Run, error) {
		run, err := f.open()
		if err == nil {
			run.Gaps = append(run.Gaps, gaps...)
		}
		return run, err
	}}
}

// locate splits a name into what is on disk and, if that is a file, any path that goes on within it.
func locate(name string) (onDisk, within string, _ error) {
	_, err := os.Stat(name)
	if err == nil {
		return filepath.Clean(name), "", nil
	}
	for onDisk = filepath.Clean(name); onDisk != filepath.Dir(onDisk); {
		onDisk, within = filepath.Dir(onDisk), path.Join(filepath.Base(onDisk), within)
		if info, err := os.Stat(onDisk); err == nil && info.Mode().IsRegular() && isArchive(onDisk) {
			return onDisk, within, nil
		}
	}
	return "", "", err
}
