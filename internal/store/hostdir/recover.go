package hostdir

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// ErrNoFiles means that a folder does not exist, or that its runner saved nothing.
var ErrNoFiles = errors.New("the node has no whole folder for this run: its runner died, or the folder was removed")

// fallbackFile holds the manifest of a folder whose runner may yet die. Its name is that of
// an unfinished file, so readers pass over it, and is part of the stored format.
func fallbackFile(folder string) string { return unfinishedName(path.Join(folder, "will.json")) }

// PrepareUpload must come before the first file of a folder that is to be uploaded. It keeps
// the folder from being pruned, and lets files that the disk refuses stay in memory. fallback
// is the manifest that the folder gets if it is never sealed, which tells where its files belong.
func (f *Folder) PrepareUpload(fallback *artifact.Manifest) error {
	data, err := encode(fallback)
	if err != nil {
		return err
	}
	if err := f.holdForUpload(); err != nil {
		return err
	}
	file, err := f.dir.root.OpenFile(fallbackFile(f.path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	f.overflow.enable()
	return cmp.Or(err, file.Sync(), file.Close())
}

// dropFallback follows the real manifest. A fallback that stays beside one is never used.
func (d *Dir) dropFallback(folder string) { _ = d.root.Remove(fallbackFile(folder)) }

// AwaitContents waits until a folder's runner has ended, and returns what it left. If that
// has no manifest, it gets its fallback, with a list of the files that were finished.
func (d *Dir) AwaitContents(ctx context.Context, folder string) (*Contents, error) {
	manifest, err := d.AwaitManifest(ctx, folder)
	sealed := err == nil
	if errors.Is(err, fs.ErrNotExist) {
		manifest, err = d.recoverManifest(folder)
	}
	if err != nil {
		return nil, err
	}
	return &Contents{Folder: folder, Manifest: manifest, dir: d, sealed: sealed}, nil
}

// SealedContents returns what is in a folder that has its manifest. It changes nothing.
func (d *Dir) SealedContents(folder string) (*Contents, error) {
	manifest, err := d.Manifest(folder)
	if err != nil {
		return nil, err
	}
	return &Contents{Folder: folder, Manifest: manifest, dir: d, sealed: true}, nil
}

func (d *Dir) recoverManifest(folder string) (*artifact.Manifest, error) {
	if d.gone(folder) {
		return nil, ErrNoFiles
	}
	files, err := d.Survey(folder)
	if err != nil {
		return nil, err
	}
	manifest, err := d.readManifest(fallbackFile(folder))
	if err != nil {
		// Another runner may have recovered it meanwhile.
		if manifest, err := d.Manifest(folder); err == nil {
			return manifest, nil
		} else if len(files) == 0 {
			return nil, ErrNoFiles
		}
		return nil, errors.New("the folder has files, but no manifest that says where they belong")
	}
	lastWrite, err := d.root.Stat(folder)
	if err != nil {
		return nil, err
	}
	manifest.Finished, manifest.Files = lastWrite.ModTime().UTC(), files
	data, err := encode(manifest)
	if err != nil {
		return nil, err
	}
	// A disk that takes no manifest must not stop the upload. The fallback then stays.
	if d.locked(func() error { return d.writeManifest(folder, data) }) == nil {
		d.dropFallback(folder)
	}
	return manifest, nil
}
