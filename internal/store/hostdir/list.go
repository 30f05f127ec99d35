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

// Runs lists the runs that have a folder for a node, whole or not. It only reads.
func (d *Dir) Runs(node string) ([]artifact.Run, error) {
	if err := artifact.CheckName(node); err != nil {
		return nil, err
	}
	folders, err := fs.Glob(d.root.FS(), "*/*")
	if err != nil {
		return nil, err
	}
	var runs []artifact.Run
	for _, folder := range folders {
		run, ok := artifact.ParseFolder(folder)
		if !ok || d.checkDirs(artifact.NodeFolder(folder, node)) != nil {
			continue
		}
		// The manifest adds the schedule and the whole UID.
		if manifest, err := d.Manifest(artifact.NodeFolder(folder, node)); err == nil && manifest.Run.Folder() == folder {
			run = manifest.Run
		}
		runs = append(runs, run)
	}
	return runs, nil
}

// Survey lists the finished files of a folder whose runner left no manifest.
func (d *Dir) Survey(folder string) (files []artifact.File, _ error) {
	if err := d.checkDirs(folder); err != nil {
		return nil, err
	}
	err := fs.WalkDir(d.root.FS(), folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || unfinished(entry.Name()) || name == path.Join(folder, artifact.ManifestFile) {
			return err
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

// unfinished reports whether a name is that of a File before its Commit.
func unfinished(name string) bool { return strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".tmp") }
