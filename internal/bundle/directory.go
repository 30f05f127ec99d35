package bundle

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// directory is a folder on disk, as an fs.FS. Unlike os.DirFS it opens no file through a link
// that leads out of the folder, since what is read can end up in a page that is passed on.
// Unlike os.Root it keeps nothing open, so a Run needs no closing.
type directory string

func (d directory) Open(name string) (fs.File, error) {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// Look before opening: opening a named pipe would wait for a writer.
	info, err := root.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() && !info.IsDir() {
		return nil, errNotRegular
	}
	return root.Open(name)
}

// Stat follows every link, so a file that Open refuses counts as unreadable and not as absent.
func (d directory) Stat(name string) (fs.FileInfo, error) { return os.Stat(d.join(name)) }

func (d directory) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(d.join(name)) }

func (d directory) join(name string) string { return filepath.Join(string(d), name) }

// subfolder is fs.Sub, except that a directory's links are then confined to the subfolder.
func subfolder(files fs.FS, name string) (fs.FS, error) {
	if d, ok := files.(directory); ok {
		return directory(d.join(name)), nil
	}
	return fs.Sub(files, name)
}

func checkIsFolder(dir string) error {
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file: name a run's folder", dir)
	}
	return err
}

// isNodes reports whether dir is the folder that holds a run's node folders.
func isNodes(dir string) bool {
	named, namedErr := os.Stat(dir)
	nodes, nodesErr := os.Stat(filepath.Join(dir, "..", artifact.NodesFolder("")))
	return namedErr == nil && nodesErr == nil && os.SameFile(named, nodes)
}

// isBelowNodes recognises a node's folder by its place in a run, for one that has no manifest.
func isBelowNodes(dir string) bool {
	here := directory(dir)
	return checkIsFolder(dir) == nil && !isRun(here, ".") && isNodes(here.join("..")) && exists(directory(here.join("../..")), artifact.RecordFile)
}
