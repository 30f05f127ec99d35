package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"time"
)

type archivedFile struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// modified is fixed, so that the same files give the same archive on any machine.
var modified = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// pack returns an archive of the kind that a platform opens with no extra program.
func (p platform) pack(files []archivedFile) (archive []byte, extension string, err error) {
	if p.os == "windows" {
		archive, err = packZip(files)
		return archive, ".zip", err
	}
	archive, err = packTar(files)
	return archive, ".tar.gz", err
}

func packTar(files []archivedFile) ([]byte, error) {
	var buffer bytes.Buffer
	compressor := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(compressor)
	for _, f := range files {
		header := &tar.Header{Name: f.name, Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: modified}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return buffer.Bytes(), err
}

func packZip(files []archivedFile) ([]byte, error) {
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := entry.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return buffer.Bytes(), err
}
