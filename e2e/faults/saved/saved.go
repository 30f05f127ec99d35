// Package saved keeps the files of staged faults in one small archive, so that the rules can be
// tested on them with no cluster. The archive is a tar file, compressed with zstd:
//
//	NAME/expected.json
//	NAME/run/nodes/NODE/...
package saved

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/klauspost/compress/zstd"

	"github.com/nodeobs/node-observability-operator/e2e/faults/answer"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

const runFolder = "run"

// Case is the files of one diagnosis, with the right answer among them.
type Case struct {
	Name string
	// OnVM is set by [Load], for a run of the node that has its own kernel.
	OnVM  bool
	files fstest.MapFS
}

// RunFiles returns the run's folder.
func (c Case) RunFiles() (fs.FS, error) { return fs.Sub(c.files, runFolder) }

// WithOnly returns the case as it would be had each runner been killed when it had saved just this file.
func (c Case) WithOnly(file string) Case {
	c.files = maps.Clone(c.files)
	maps.DeleteFunc(c.files, func(name string, _ *fstest.MapFile) bool {
		return name != answer.File && !strings.HasSuffix(name, "/"+file)
	})
	return c
}

// IsEmpty reports whether the case has nothing but its answer.
func (c Case) IsEmpty() bool { return len(c.files) == 1 }

// Diagnose applies the rules to the case's files, and returns the report with the right answer.
func (c Case) Diagnose(ctx context.Context) (*diagnosis.Report, answer.Key, error) {
	var key answer.Key
	data, err := c.files.ReadFile(answer.File)
	if err != nil {
		return nil, key, err
	}
	if err := json.Unmarshal(data, &key); err != nil {
		return nil, key, err
	}
	files, err := c.RunFiles()
	if err != nil {
		return nil, key, err
	}
	run, err := bundle.OpenFS(files, c.Name)
	if err != nil {
		return nil, key, err
	}
	report, err := diagnosis.Diagnose(ctx, run, diagnosis.Rules)
	return report, key, err
}

// Write writes an archive. The same cases always give the same bytes.
func Write(w io.Writer, cases []Case) error {
	// The runs are much alike, so the window must reach back over several.
	compressor, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithWindowSize(32<<20))
	if err != nil {
		return err
	}
	archive := tar.NewWriter(compressor)
	for _, c := range cases {
		for _, name := range slices.Sorted(maps.Keys(c.files)) {
			data := c.files[name].Data
			if err := archive.WriteHeader(&tar.Header{Name: c.Name + "/" + name, Mode: 0o644, Size: int64(len(data))}); err != nil {
				return err
			}
			if _, err := archive.Write(data); err != nil {
				return err
			}
		}
	}
	return errors.Join(archive.Close(), compressor.Close())
}

// Read reads an archive into memory.
func Read(r io.Reader) (cases []Case, _ error) {
	decompressor, err := zstd.NewReader(r)
	if err != nil {
		return nil, err
	}
	defer decompressor.Close()
	archive := tar.NewReader(decompressor)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return cases, nil
		} else if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(archive)
		if err != nil {
			return nil, err
		}
		name, file, _ := strings.Cut(header.Name, "/")
		if len(cases) == 0 || cases[len(cases)-1].Name != name {
			cases = append(cases, Case{Name: name, files: fstest.MapFS{}})
		}
		cases[len(cases)-1].files[file] = &fstest.MapFile{Data: data}
	}
}
