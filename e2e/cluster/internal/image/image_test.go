package image

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/gomega"
)

func exampleSpec(t *testing.T, content string) Spec {
	t.Helper()
	program := filepath.Join(t.TempDir(), "tool")
	NewWithT(t).Expect(os.WriteFile(program, []byte(content), 0o600)).To(Succeed())
	return Spec{
		Name:       "localhost/tool:dev",
		Programs:   map[string]string{"/usr/bin/tool": program},
		Links:      map[string]string{"/bin/alias": "/usr/bin/tool"},
		Entrypoint: []string{"tool"},
		User:       "1:1",
	}
}

func TestArchiveHoldsTheSpec(t *testing.T) {
	g := NewWithT(t)
	var archive bytes.Buffer
	_, err := exampleSpec(t, "v1").Write(&archive)
	g.Expect(err).NotTo(HaveOccurred())
	path := filepath.Join(t.TempDir(), "image.tar")
	g.Expect(os.WriteFile(path, archive.Bytes(), 0o600)).To(Succeed())

	g.Expect(NameIn(path)).To(Equal("localhost/tool:dev"))
	img, err := tarball.ImageFromPath(path, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(img.ConfigFile()).To(And(HaveField("Config.User", "1:1"), HaveField("Config.Entrypoint", []string{"tool"})))

	modes := map[string]string{}
	files := tar.NewReader(mutate.Extract(img))
	for header, err := files.Next(); err == nil; header, err = files.Next() {
		modes[header.Name] = header.FileInfo().Mode().String()
	}
	g.Expect(modes).To(Equal(map[string]string{
		"bin": "drwxr-xr-x", "bin/alias": "Lrwxrwxrwx", "tmp": "dtrwxrwxrwx",
		"usr": "drwxr-xr-x", "usr/bin": "drwxr-xr-x", "usr/bin/tool": "-rwxr-xr-x",
	}))
}

func TestIDFollowsContent(t *testing.T) {
	g := NewWithT(t)
	id, err := exampleSpec(t, "v1").Write(io.Discard)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(exampleSpec(t, "v1").Write(io.Discard)).To(Equal(id))
	g.Expect(exampleSpec(t, "v2").Write(io.Discard)).NotTo(Equal(id))
}
