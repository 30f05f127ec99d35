package download

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Dir is a local directory that takes downloads. No name, and no link that is
// already in it, can lead a write outside it.
type Dir struct{ root *os.Root }

// OpenDir creates the directory if need be, and checks that it takes files.
func OpenDir(name string) (*Dir, error) {
	// Profiles and stacks can hold secrets.
	if err := os.MkdirAll(name, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	d := &Dir{root}
	tried := errors.New("tried")
	if err := d.write("probe", func(io.Writer) error { return tried }); !errors.Is(err, tried) {
		root.Close()
		return nil, fmt.Errorf("%s takes no files: %w", name, err)
	}
	return d, nil
}

// Close releases the directory.
func (d *Dir) Close() error { return d.root.Close() }

// Path returns where a name is, for people and other programs.
func (d *Dir) Path(name string) string { return filepath.Join(d.root.Name(), filepath.FromSlash(name)) }

// Has reports whether a regular file has this name.
func (d *Dir) Has(name string) bool {
	info, err := d.root.Lstat(name)
	return err == nil && info.Mode().IsRegular()
}

// WriteFile creates or replaces a file.
func (d *Dir) WriteFile(name string, data []byte) error {
	return d.write(name, func(w io.Writer) error {
		_, err := io.Copy(w, bytes.NewReader(data))
		return err
	})
}

// Stage has fill write below a scratch directory, and then moves one folder from there to here.
func (d *Dir) Stage(folder string, fill func(scratch string)) error {
	return d.StageAs(folder, func(scratch string) (string, error) {
		fill(scratch)
		return folder, nil
	})
}

// StageAs is Stage for a folder that has another name below the scratch directory, which fill returns.
func (d *Dir) StageAs(folder string, fill func(scratch string) (staged string, _ error)) error {
	if err := artifact.CheckPath(folder); err != nil {
		return err
	}
	scratch := ".nodeobs-" + rand.Text()
	defer d.root.RemoveAll(scratch) //nolint:errcheck // It holds nothing of value.
	staged, err := fill(d.Path(scratch))
	if err != nil {
		return err
	}
	if err := d.root.MkdirAll(path.Dir(folder), 0o700); err != nil {
		return err
	}
	return d.root.Rename(path.Join(scratch, staged), folder)
}

// write gives a file its name only once fill has succeeded.
func (d *Dir) write(name string, fill func(io.Writer) error) error {
	if err := artifact.CheckPath(name); err != nil {
		return err
	}
	if err := d.root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	staged := path.Join(path.Dir(name), ".nodeobs-"+rand.Text())
	file, err := d.root.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(file), file.Close()); err == nil {
		err = d.root.Rename(staged, name)
	}
	if err != nil {
		_ = d.root.Remove(staged) // The first error is the one to tell.
	}
	return err
}

// holds reports whether a listed file is here, and right.
func (d *Dir) holds(folder string, listed artifact.File) bool {
	name := folder + "/" + listed.Path
	if !d.Has(name) {
		return false
	}
	file, err := d.root.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	return copyVerified(io.Discard, file, listed) == nil
}

// wholeManifest returns the manifest that an earlier download left in a folder, if it fits
// and all its files are here and right.
func (d *Dir) wholeManifest(folder string, fits func(*artifact.Manifest) bool) *artifact.Manifest {
	name := folder + "/" + artifact.ManifestFile
	if !d.Has(name) {
		return nil
	}
	file, err := d.root.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	m, err := artifact.ReadManifest(file)
	if err != nil || !fits(m) || slices.ContainsFunc(m.Files, func(f artifact.File) bool { return !d.holds(folder, f) }) {
		return nil
	}
	return m
}

func copyVerified(w io.Writer, r io.Reader, listed artifact.File) error {
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(w, hash), io.LimitReader(r, listed.Size+1))
	switch sum := hex.EncodeToString(hash.Sum(nil)); {
	case err != nil:
		return fmt.Errorf("%s: %w", listed.Path, err)
	case size < listed.Size:
		return fmt.Errorf("%s is truncated: it has %d of its %d bytes", listed.Path, size, listed.Size)
	case size > listed.Size:
		return fmt.Errorf("%s is corrupted: it is longer than its %d bytes", listed.Path, listed.Size)
	case sum != listed.SHA256:
		return fmt.Errorf("%s is corrupted: its SHA-256 starts %.12s and should start %.12s", listed.Path, sum, listed.SHA256)
	}
	return nil
}

// Archive writes some of another directory's files as a gzipped tar file.
func (d *Dir) Archive(name string, from *Dir, files []string) error {
	return d.write(name, func(w io.Writer) error {
		zipped := gzip.NewWriter(w)
		archive := tar.NewWriter(zipped)
		for _, file := range files {
			if err := from.addTo(archive, file); err != nil {
				return err
			}
		}
		return errors.Join(archive.Close(), zipped.Close())
	})
}

func (d *Dir) addTo(archive *tar.Writer, name string) error {
	file, err := d.root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// The tar package rounds to the nearest second, which for a new file may be yet to come. A file
	// server's clock may be ahead too.
	modified := info.ModTime()
	if now := time.Now(); modified.After(now) {
		modified = now
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: 0o600, ModTime: modified.Truncate(time.Second)}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}
