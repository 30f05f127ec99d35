package hostdir

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Seal writes the log and then, with the list of the files on the disk filled in, the
// manifest. Every other file must be committed or discarded by then.
func (f *Folder) Seal(manifest *artifact.Manifest, log []byte) error {
	f.release(closingRoom + f.listing.Swap(0))
	// The log gives way to the manifest, which says what was lost.
	_ = f.WriteFile(artifact.LogFile, log[:min(len(log), closingRoom-manifestReserve)], Since(cmp.Or(manifest.Started, time.Now())))

	manifest.Files = sortedByPath(f.saved())
	data, err := encode(manifest)
	if err != nil {
		return err
	}
	if manifest.Upload != nil {
		if err := f.holdForUpload(); err != nil {
			return err
		}
	}
	if err := f.take(int64(len(data))); err != nil {
		return err
	}
	// The other files' names must be on disk before the manifest vouches for them.
	if err := f.syncDirs(); err != nil {
		return err
	}
	if err := f.dir.writeManifest(f.path, data); err != nil {
		return err
	}
	if err := f.syncDirs(); err != nil {
		return err
	}
	f.dir.dropFallback(f.path)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sealed = true
	return nil
}

// reserveManifest takes disk space for the manifest at the start, in case the disk fills.
func (d *Dir) reserveManifest(folder string) error {
	return d.root.WriteFile(unfinishedName(path.Join(folder, artifact.ManifestFile)), make([]byte, manifestReserve), fileMode)
}

// writeManifest writes over the reserved space, which takes no new block, and then gives
// the file its name.
func (d *Dir) writeManifest(folder string, data []byte) error {
	name := path.Join(folder, artifact.ManifestFile)
	file, err := d.root.OpenFile(unfinishedName(name), os.O_WRONLY|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := cmp.Or(err, file.Truncate(int64(len(data))), file.Sync(), file.Close()); err != nil {
		return err
	}
	return d.root.Rename(unfinishedName(name), name)
}

func (f *Folder) syncDirs() error {
	return fs.WalkDir(f.dir.root.FS(), f.path, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		dir, err := f.dir.root.Open(name)
		if err != nil {
			return err
		}
		return errors.Join(syncDir(dir), dir.Close())
	})
}

// Contents are a finished folder's files as they are to be uploaded. Whatever the disk
// refused is read from memory.
type Contents struct {
	Folder   string
	Manifest *artifact.Manifest

	dir    *Dir
	memory map[string]memoryFile
	// sealed says that Manifest was read from the folder, and so is uploaded as it is there.
	sealed bool
}

// Contents fills in a manifest with all of the folder's files, in memory or on the disk.
func (f *Folder) Contents(manifest *artifact.Manifest) *Contents {
	files, memory := f.saved(), f.overflow.snapshot()
	for name, file := range memory {
		files[name] = file.entry
	}
	manifest.Files = sortedByPath(files)
	return &Contents{Folder: f.path, Manifest: manifest, dir: f.dir, memory: memory}
}

// Open opens the manifest, or a file that it lists.
func (c *Contents) Open(name string) (artifact.Content, error) {
	if name == artifact.ManifestFile && !c.sealed {
		data, err := encode(c.Manifest)
		return inMemory(data), err
	}
	if file, ok := c.memory[name]; ok {
		return inMemory(file.content), nil
	}
	return c.dir.OpenFile(path.Join(c.Folder, name))
}

func inMemory(data []byte) artifact.Content {
	return struct {
		io.ReaderAt
		io.Closer
	}{bytes.NewReader(data), io.NopCloser(nil)}
}

func sortedByPath(files map[string]artifact.File) []artifact.File {
	return slices.SortedFunc(maps.Values(files), func(a, b artifact.File) int { return cmp.Compare(a.Path, b.Path) })
}

func encode(manifest *artifact.Manifest) ([]byte, error) {
	manifest.FormatVersion = artifact.FormatVersion
	data, err := json.MarshalIndent(manifest, "", "  ")
	return append(data, '\n'), err
}
