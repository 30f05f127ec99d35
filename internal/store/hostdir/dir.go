// Package hostdir keeps runs in a directory on a node, within limits.
//
// The directory may hold other things too, so the package keeps a record of each
// folder that it made, and removes no other. Several runners may use one
// directory at once; they agree through file locks, which a crash releases.
package hostdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Profiles and stacks can hold secrets, so everything is for the owner alone.
const (
	dirMode  fs.FileMode = 0o700
	fileMode fs.FileMode = 0o600
)

// ErrClaimed means that an earlier runner took the folder.
var ErrClaimed = errors.New("the folder belongs to an earlier runner")

// Limits bound what a directory keeps.
type Limits struct {
	// MaxSize is the most that all folders may take together, in bytes.
	MaxSize int64
	// MaxAge is how long a folder stays after it was last written.
	MaxAge time.Duration
	// MaxPending, if set, is the most that the new folder and those awaiting upload
	// may take together.
	MaxPending int64
	// KeepOthers forbids removing anything, and applies MaxSize to the new folder
	// alone. It is for callers who do not know the administrator's limits.
	KeepOthers bool
	// Origin is that of the new folder. It decides which folders give way to it, and to which it will.
	Origin Origin
}

// Dir is an open host directory.
type Dir struct {
	root   *os.Root
	limits Limits
	// space is diskSpace, except in tests.
	space func(dir string) (free, total int64, err error)
}

// Open opens the directory, and creates it if need be.
func Open(dir string, limits Limits) (*Dir, error) {
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Dir{root: root, limits: limits, space: diskSpace}, nil
}

// Close releases the directory. Its folders must be closed first.
func (d *Dir) Close() error { return d.root.Close() }

// Claim creates a node's folder for the caller alone, after removing the folders
// that are past the limits. It returns ErrClaimed if the folder was claimed before.
func (d *Dir) Claim(folder string) (*Folder, error) {
	if err := artifact.CheckPath(folder); err != nil {
		return nil, err
	}
	f := &Folder{dir: d, path: folder, files: map[string]artifact.File{}}
	err := d.locked(func() error {
		if err := d.prepare(); err != nil {
			return err
		}
		if d.Claimed(folder) {
			return ErrClaimed
		}
		return f.create()
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Claimed reports whether a runner has taken the folder.
func (d *Dir) Claimed(folder string) bool {
	_, err := d.root.Lstat(claimFile(folder))
	return err == nil
}

// AwaitManifest waits until a folder's runner has ended, and returns its manifest.
// The error is fs.ErrNotExist if the runner died before it wrote one.
func (d *Dir) AwaitManifest(ctx context.Context, folder string) (*artifact.Manifest, error) {
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for d.inUse(folder) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-ticker.C:
		}
	}
	return d.Manifest(folder)
}

// Manifest reads a folder's manifest.
func (d *Dir) Manifest(folder string) (*artifact.Manifest, error) {
	return d.readManifest(path.Join(folder, artifact.ManifestFile))
}

func (d *Dir) readManifest(name string) (*artifact.Manifest, error) {
	file, err := d.OpenFile(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return artifact.ReadManifest(file)
}

// OpenFile opens a regular file for reading, through no link.
func (d *Dir) OpenFile(name string) (*os.File, error) {
	if err := d.checkDirs(path.Dir(name)); err != nil {
		return nil, err
	}
	info, err := d.root.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return d.root.Open(name)
}

// locked runs f while no other runner changes the records.
func (d *Dir) locked(f func() error) error {
	handle, err := d.root.Open(".")
	if err != nil {
		return err
	}
	defer handle.Close()
	if err := lock(handle); err != nil {
		return fmt.Errorf("locking %s: %w", d.root.Name(), err)
	}
	return f()
}

// prepare makes the directory ready for its first folder. The kubelet creates it
// with mode 0755; one that has another mode or any content is someone else's,
// perhaps /tmp, and keeps its mode.
func (d *Dir) prepare() error {
	info, err := d.root.Stat(".")
	if err != nil {
		return err
	}
	if info.Mode() == fs.ModeDir|0o755 {
		if entries, err := fs.ReadDir(d.root.FS(), "."); err == nil && len(entries) == 0 {
			if err := d.root.Chmod(".", dirMode); err != nil {
				return err
			}
		}
	}
	return d.makeDirs(claimsDir)
}

// errNotDir marks a link or a file where one of our directories should be.
var errNotDir = errors.New("is not a directory, and links are not followed")

// checkDirs returns an error unless every element of dir is a real directory.
// os.Root alone would follow a link that stays inside the root.
func (d *Dir) checkDirs(dir string) error {
	return eachAncestor(dir, d.checkDir)
}

func (d *Dir) checkDir(dir string) error {
	info, err := d.root.Lstat(dir)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s %w", dir, errNotDir)
	}
	return err
}

// makeDirs is MkdirAll that follows no link.
func (d *Dir) makeDirs(dir string) error {
	return eachAncestor(dir, func(dir string) error {
		if err := d.root.Mkdir(dir, dirMode); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return d.checkDir(dir)
	})
}

// eachAncestor calls f with a, a/b and a/b/c, until it fails.
func eachAncestor(dir string, f func(string) error) error {
	var walked string
	for name := range strings.SplitSeq(dir, "/") {
		walked = path.Join(walked, name)
		if err := f(walked); err != nil {
			return err
		}
	}
	return nil
}
