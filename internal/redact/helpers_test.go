package redact_test

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/redact"
)

// packed is an archive that a test has made.
type packed struct {
	*redact.Summary
	// tar is the whole archive with its headers, and files are its content by their paths.
	tar   []byte
	files fstest.MapFS
	// key has the real value of each stand-in.
	key map[string]string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func pack(t *testing.T, dir string, o redact.Options) packed {
	t.Helper()
	if o.Archive == "" {
		o.Archive = filepath.Join(t.TempDir(), "case.tar.gz")
	}
	summary, err := redact.Pack(t.Context(), must(bundle.Open(dir)), o)
	if err != nil {
		t.Fatal(err)
	}
	p := packed{Summary: summary, tar: gunzip(must(os.ReadFile(o.Archive))), files: fstest.MapFS{}, key: map[string]string{}}
	for archive := tar.NewReader(bytes.NewReader(p.tar)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		p.files[must(header, err).Name] = &fstest.MapFile{Data: must(io.ReadAll(archive))}
	}
	if summary.Key != "" {
		for line := range strings.Lines(string(must(os.ReadFile(summary.Key)))) {
			if fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t"); line[0] != '#' {
				if earlier, twice := p.key[fields[0]]; twice && earlier != fields[2] {
					t.Errorf("%s stands for both %s and %s", fields[0], earlier, fields[2])
				}
				p.key[fields[0]] = fields[2]
			}
		}
	}
	return p
}

// gunzip returns what is not packed as it is.
func gunzip(data []byte) []byte {
	unpacker, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return data
	}
	return must(io.ReadAll(unpacker))
}

// unpacked returns each file by its path, with the profiles unpacked.
func (p packed) unpacked() map[string]string {
	all := map[string]string{}
	for name, file := range p.files {
		all[name] = string(gunzip(file.Data))
	}
	return all
}

// file returns the first file whose path has an end, unpacked, or "".
func (p packed) file(end string) string {
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		if strings.HasSuffix(name, end) {
			return string(gunzip(p.files[name].Data))
		}
	}
	return ""
}

func (p packed) diagnose(t *testing.T) *diagnosis.Report {
	return must(diagnosis.Diagnose(t.Context(), must(bundle.OpenFS(p.files, "case")), diagnosis.Rules))
}

// restorer turns stand-ins back into what they stand for.
func (p packed) restorer() *strings.Replacer {
	var pairs []string
	for _, standIn := range slices.SortedFunc(maps.Keys(p.key), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		// A remedy may have a UID as a shell's pattern.
		pairs = append(pairs, standIn, p.key[standIn], strings.ReplaceAll(standIn, "-", "?"), strings.ReplaceAll(p.key[standIn], "-", "?"))
	}
	return strings.NewReplacer(pairs...)
}

// around quotes the first place in which a text has a part, or returns "".
func around(text, part string) string {
	i := strings.Index(text, part)
	if i < 0 {
		return ""
	}
	return text[max(i-80, 0):min(i+len(part)+40, len(text))]
}

func isFull() bool { return os.Getenv("NODEOBS_TEST_FULL") == "true" }
