package bundletest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"testing"
)

// Gzip packs bytes.
func Gzip(data []byte) []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(data)
	check(err)
	check(packer.Close())
	return packed.Bytes()
}

// ReadTree returns a folder's files, with a prefix before their paths.
func ReadTree(t testing.TB, dir, prefix string) Files {
	t.Helper()
	files, tree := Files{}, os.DirFS(dir)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path.Join(prefix, name)], err = fs.ReadFile(tree, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// Tar returns a tar archive of the files, and then of any more entries, which hold zeros.
func (f Files) Tar(more ...tar.Header) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	add := func(header tar.Header, content []byte) {
		check(archive.WriteHeader(&header))
		_, err := archive.Write(content)
		check(err)
	}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		add(tar.Header{Name: name, Size: int64(len(f[name])), Mode: 0o644}, f[name])
	}
	for _, header := range more {
		add(header, make([]byte, header.Size))
	}
	check(archive.Close())
	return packed.Bytes()
}

// Zip returns a zip archive of the files.
func (f Files) Zip() []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		w, err := archive.Create(name)
		check(err)
		_, err = w.Write(f[name])
		check(err)
	}
	check(archive.Close())
	return packed.Bytes()
}

// check is for writes to memory, which fail only by a mistake in a test.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
