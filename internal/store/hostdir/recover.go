package hostdir

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// willName is that of a File that is never committed, so readers pass over it.
const willName = "will.json"

// LeaveWill records the manifest that the folder is to get if its runner dies before
// Seal, and holds the folder for upload. Without one, nobody could tell where its files belong.
func (f *Folder) LeaveWill(manifest *artifact.Manifest) (err error) {
	data, err := encode(manifest)
	if err != nil {
		return err
	}
	if f.will, err = f.Create(willName); err != nil {
		return err
	}
	if _, err := f.will.Write(data); err != nil {
		return err
	}
	return errors.Join(f.will.file.Sync(), f.holdForUpload())
}

// ExecuteWill gives the folder of a runner that died its manifest, which lists the files
// that it had finished. It does nothing where there is no will, or the runner lives.
func (d *Dir) ExecuteWill(folder string) error {
	if d.inUse(folder) {
		return nil
	}
	name := unfinishedName(path.Join(folder, willName))
	will, err := d.OpenFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer will.Close()
	manifest, err := artifact.ReadManifest(will)
	if err != nil {
		return nil // The runner died as it wrote its will, which is before it saved anything.
	}
	lastWrite, err := d.root.Stat(folder)
	if err != nil {
		return err
	}
	manifest.Finished = lastWrite.ModTime().UTC()
	if manifest.Files, err = d.Survey(folder); err != nil {
		return err
	}
	data, err := encode(manifest)
	if err != nil {
		return err
	}
	return d.locked(func() error {
		if _, err := d.root.Lstat(name); errors.Is(err, fs.ErrNotExist) {
			return nil // Another runner was quicker.
		}
		final := path.Join(folder, artifact.ManifestFile)
		if err := d.replace(final, data); err != nil {
			return err
		}
		return d.root.Remove(name)
	})
}

// replace writes a file atomically, outside any Folder's account.
func (d *Dir) replace(name string, data []byte) error {
	pending := unfinishedName(name)
	_ = d.root.Remove(pending) // Creating it tells if one is still there.
	file, err := d.root.OpenFile(pending, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return d.root.Rename(pending, name)
}

func encode(manifest *artifact.Manifest) ([]byte, error) {
	manifest.FormatVersion = artifact.FormatVersion
	data, err := json.MarshalIndent(manifest, "", "  ")
	return append(data, '\n'), err
}
