package bundle

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// [Open] trusts its caller that a folder is a run's. The functions here are for files from anywhere,
// where names prove less: a must-gather has a folder nodes too, and other programs write a manifest.json.

// HoldsRun reports whether [Open] or [Find] would find a run, or a node's folder, in dir.
func HoldsRun(dir string) bool {
	here := directory(dir)
	return isOwnNode(here, ".") || isBelowNodes(dir) || isNodes(dir) && isOwnRun(directory(here.join("..")), ".") ||
		slices.ContainsFunc(findRuns(here, ".", maxSearchDepth), func(folder string) bool { return isOwnRun(here, folder) })
}

// Search returns the folders of runs, and of nodes that are in no run, at any depth of files.
func Search(files fs.FS) (folders []string) {
	// A folder that cannot be read holds no run for this user.
	_ = fs.WalkDir(files, ".", func(folder string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil || !entry.IsDir():
		case folder != "." && desktopFile(entry.Name()):
			return fs.SkipDir
		case isOwnRun(files, folder) || isOwnNode(files, folder):
			folders = append(folders, folder)
			return fs.SkipDir
		}
		return nil
	})
	return folders
}

// MayBelongToRun reports whether a path ends as that of a run's file does.
func MayBelongToRun(name string) bool {
	if path.Base(name) == artifact.RecordFile {
		return true
	}
	parts := strings.Split(name, "/")
	for i, part := range parts {
		if (i == len(parts)-1 || slices.Contains(nodeSubfolders, part)) && isKnown(path.Join(parts[i:]...)) {
			return true
		}
	}
	return false
}

// nodeSubfolders are the folders that the catalogue has in a node's own.
var nodeSubfolders = func() (folders []string) {
	for _, kind := range artifact.Kinds {
		if folder, _, below := strings.Cut(kind.Pattern, "/"); below && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}()

// isKnown is stricter than the catalogue, for which monday-cpu.pprof is a profile of the daemon monday.
func isKnown(file string) bool {
	kind, key := artifact.Identify(file)
	return kind != nil && slices.Contains([]artifact.Daemon{"", artifact.Kubelet, artifact.Containerd, artifact.CRIO}, key.Daemon)
}

func isOwnRun(files fs.FS, folder string) bool {
	var record bytes.Buffer
	if name := path.Join(folder, artifact.RecordFile); exists(files, name) {
		// One that cannot be read is taken for ours, so that the user hears what is wrong with it.
		if readFile(&record, files, name, MaxFileSize) != nil || bytes.Contains(record.Bytes(), []byte(`"formatVersion"`)) {
			return true
		}
	}
	nodes, _ := fs.ReadDir(files, artifact.NodesFolder(folder))
	return slices.ContainsFunc(nodes, func(node fs.DirEntry) bool {
		return node.IsDir() && hasKnownFile(files, artifact.NodeFolder(folder, node.Name()), "")
	})
}

// isOwnNode also knows a folder whose manifest is damaged, by the runner's other files.
func isOwnNode(files fs.FS, folder string) bool {
	name := path.Join(folder, artifact.ManifestFile)
	if !exists(files, name) {
		return false
	}
	manifest, err := readManifest(files, name)
	return err == nil && manifest.FormatVersion > 0 || hasKnownFile(files, folder, artifact.ManifestFile)
}

// hasKnownFile reports whether a folder has a file of the catalogue's, other than except.
func hasKnownFile(files fs.FS, folder, except string) bool {
	for _, below := range append([]string{""}, nodeSubfolders...) {
		entries, _ := fs.ReadDir(files, path.Join(folder, below))
		for _, entry := range entries {
			file := path.Join(below, entry.Name())
			if file != except && isKnown(file) {
				return true
			}
		}
	}
	return false
}
