package hostdir

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Shares lists the nodes' folders, whole or not. They are this node's own, and
// those of the nodes that it was a relay for. It only reads.
func (d *Dir) Shares() ([]artifact.Share, error) {
	folders, err := fs.Glob(d.root.FS(), artifact.NodeFolder("*/*", "*"))
	if err != nil {
		return nil, err
	}
	var shares []artifact.Share
	for _, folder := range folders {
		runFolder := path.Dir(path.Dir(folder))
		run, ok := artifact.ParseFolder(runFolder)
		if !ok || d.checkDirs(folder) != nil {
			continue
		}
		// The manifest adds the schedule and the whole UID.
		if manifest, err := d.Manifest(folder); err == nil && manifest.Run.Folder() == runFolder {
			run = manifest.Run
		}
		shares = append(shares, artifact.Share{Run: run, Node: path.Base(folder)})
	}
	return shares, nil
}

// Survey lists the finished files of a folder whose runner left no manifest.
func (d *Dir) Survey(folder string) (files []artifact.File, _ error) {
	if err := d.checkDirs(folder); err != nil {
		return nil, err
	}
	err := fs.WalkDir(d.root.FS(), folder, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && unfinished(entry.Name()):
			return fs.SkipDir
		case !entry.Type().IsRegular() || unfinished(entry.Name()) || name == path.Join(folder, artifact.ManifestFile):
			return nil
		}
		file, err := d.OpenFile(name)
		if err != nil {
			return err
		}
		defer file.Close()
		hash := sha256.New()
		size, err := io.Copy(hash, file)
		files = append(files, artifact.File{Path: strings.TrimPrefix(name, folder+"/"), Size: size, SHA256: hex.EncodeToString(hash.Sum(nil))})
		return err
	})
	return files, err
}

// unfinishedName returns the path of a File before its Commit, or of a Scratch.
func unfinishedName(name string) string {
	dir, base := path.Split(name)
	return dir + "." + base + ".tmp"
}

// unfinished reports whether a name is one that unfinishedName gives.
func unfinished(name string) bool {
	return strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".tmp")
}
