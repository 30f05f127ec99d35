// Package image packs programs of this machine into container images.
package image

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Spec describes an image of one layer. Paths in the image are absolute.
type Spec struct {
	Name string
	// Programs maps a path in the image to a file of the machine.
	Programs map[string]string
	// Links maps a path in the image to the target of a symbolic link.
	Links      map[string]string
	Entrypoint []string
	User       string
}

// Write writes the image in the format of "docker save" and returns its ID,
// which depends on nothing but the spec and the programs' contents.
func (s Spec) Write(w io.Writer) (id string, err error) {
	tag, err := name.NewTag(s.Name)
	if err != nil {
		return "", err
	}
	layer, err := s.layer()
	if err != nil {
		return "", err
	}
	img, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: runtime.GOARCH,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: s.Entrypoint,
			User:       s.User,
			Env:        []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		},
	})
	if err != nil {
		return "", err
	}
	// The archive never leaves the machine, so compressing it would only cost time.
	if img, err = mutate.AppendLayers(img, static.NewLayer(layer, types.DockerUncompressedLayer)); err != nil {
		return "", err
	}
	config, err := img.ConfigName()
	if err != nil {
		return "", err
	}
	return config.String(), tarball.Write(tag, img, w)
}

func (s Spec) layer() ([]byte, error) {
	headers := map[string]tar.Header{"/tmp": {Typeflag: tar.TypeDir, Mode: 0o1777}}
	add := func(file string, header tar.Header) {
		headers[file] = header
		for dir := path.Dir(file); dir != "/" && dir != "."; dir = path.Dir(dir) {
			if _, ok := headers[dir]; !ok {
				headers[dir] = tar.Header{Typeflag: tar.TypeDir, Mode: 0o755}
			}
		}
	}
	for file, target := range s.Links {
		add(file, tar.Header{Typeflag: tar.TypeSymlink, Mode: 0o777, Linkname: target})
	}
	for file := range s.Programs {
		add(file, tar.Header{Typeflag: tar.TypeReg, Mode: 0o755})
	}

	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, file := range slices.Sorted(maps.Keys(headers)) {
		header := headers[file]
		var content []byte
		if source, ok := s.Programs[file]; ok {
			var err error
			if content, err = os.ReadFile(source); err != nil {
				return nil, err
			}
		}
		header.Name, header.Size = path.Join(".", file), int64(len(content))
		if err := archive.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return layer.Bytes(), err
}

// NameIn returns the name of the one image in an archive.
func NameIn(archive string) (string, error) {
	manifest, err := tarball.LoadManifest(func() (io.ReadCloser, error) { return os.Open(archive) })
	if err != nil {
		return "", fmt.Errorf("reading %s as the output of \"docker save\": %w", archive, err)
	}
	if len(manifest) != 1 || len(manifest[0].RepoTags) != 1 {
		return "", fmt.Errorf("%s must hold one image with one name", archive)
	}
	return manifest[0].RepoTags[0], nil
}
