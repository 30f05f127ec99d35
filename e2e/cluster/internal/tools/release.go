package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// release is a file that a program's makers publish.
type release struct {
	name, version string
	asset
}

type asset struct {
	url string
	// checksums is the URL of the published SHA-256 sum.
	checksums string
	// program names the file. If it is empty, the file is a gzipped tar archive.
	program string
}

func (r release) id() string { return "release-" + r.name + "-" + r.version }

func (r release) install(ctx context.Context, dir, _ string) error {
	bin := filepath.Join(dir, "bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	content, err := r.download(ctx)
	if err != nil {
		return err
	}
	if r.program != "" {
		return os.WriteFile(filepath.Join(bin, r.program), content, 0o755)
	}
	return unpackPrograms(content, bin)
}

func (a asset) download(ctx context.Context) ([]byte, error) {
	checksums, err := get(ctx, a.checksums)
	if err != nil {
		return nil, err
	}
	want, ok := checksumOf(path.Base(a.url), string(checksums))
	if !ok {
		return nil, fmt.Errorf("%s has no checksum for %s", a.checksums, path.Base(a.url))
	}
	content, err := get(ctx, a.url)
	if err != nil {
		return nil, err
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(content)); got != want {
		return nil, fmt.Errorf("%s has the SHA-256 sum %s, but its makers published %s", a.url, got, want)
	}
	return content, nil
}

// checksumOf reads either a lone sum or the output of sha256sum.
func checksumOf(file, checksums string) (string, bool) {
	if fields := strings.Fields(checksums); len(fields) == 1 {
		return fields[0], true
	}
	for line := range strings.Lines(checksums) {
		if fields := strings.Fields(line); len(fields) == 2 && path.Base(strings.TrimPrefix(fields[1], "*")) == file {
			return fields[0], true
		}
	}
	return "", false
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

// unpackPrograms writes an archive's executables to dir under their base names.
func unpackPrograms(content []byte, dir string) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return err
	}
	archive := tar.NewReader(unzipped)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg || header.Mode&0o100 == 0 {
			continue
		}
		program, err := io.ReadAll(archive)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, path.Base(header.Name)), program, 0o755); err != nil {
			return err
		}
	}
}
