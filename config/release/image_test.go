package release_test

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestBuiltImage(t *testing.T) {
	dir := os.Getenv("NODEOBS_IMAGES")
	if dir == "" {
		t.Skip("`make verify-image` builds the images and runs this test.")
	}
	for architecture, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		t.Run(architecture, func(t *testing.T) {
			g := NewWithT(t)
			image, err := tarball.ImageFromPath(filepath.Join(dir, architecture+".tar"), nil)
			g.Expect(err).NotTo(HaveOccurred())
			file, err := image.ConfigFile()
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(file.OS + "/" + file.Architecture).To(Equal("linux/" + architecture))
			g.Expect(file.Config.User).To(Equal("65532:65532"))
			g.Expect(file.Config.Entrypoint).To(ConsistOf("manager"))
			g.Expect(file.Config.Labels).To(And(
				HaveKeyWithValue("org.opencontainers.image.version", os.Getenv("NODEOBS_VERSION")),
				HaveKeyWithValue("org.opencontainers.image.licenses", "Apache-2.0")))

			mirror, err := os.ReadFile(filepath.Join(dir, "mirror"))
			g.Expect(err).NotTo(HaveOccurred())
			checkFiles(g, tar.NewReader(mutate.Extract(image)), machine, bytes.TrimRight(mirror, "/\n"))
		})
	}
}

// checkFiles expects the tools, all for one machine and with their libraries, and no setting that names the mirror.
func checkFiles(g Gomega, files *tar.Reader, machine elf.Machine, mirror []byte) {
	needed := sets.New("manager", "runner", "LICENSE", "ca-certificates.crt", "bash", "awk", "nsenter", "ps", "sar", "sadc", "ip", "conntrack")
	present := sets.New[string]()
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		g.Expect(err).NotTo(HaveOccurred())
		present.Insert(path.Base(header.Name))
		content, err := io.ReadAll(files)
		g.Expect(err).NotTo(HaveOccurred())
		if strings.HasPrefix(header.Name, "etc/") || strings.HasPrefix(header.Name, "var/") {
			g.Expect(bytes.Contains(content, mirror)).To(BeFalse(), "%s names this machine's mirror.", header.Name)
		}
		program, err := elf.NewFile(bytes.NewReader(content))
		if err != nil {
			continue
		}
		g.Expect(program.Machine).To(Equal(machine), header.Name)
		// Debian only recommends the library of tc's plugin for ATM networks.
		if path.Base(header.Name) != "q_atm.so" {
			libraries, err := program.ImportedLibraries()
			g.Expect(err).NotTo(HaveOccurred())
			needed.Insert(libraries...)
		}
	}
	g.Expect(sets.List(needed.Difference(present))).To(BeEmpty(), "The image lacks these files.")
}
