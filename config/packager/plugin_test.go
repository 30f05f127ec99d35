package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestChecksumsAreOfThisReleaseAlone(t *testing.T) {
	g, out, r := NewWithT(t), t.TempDir(), &release{version: "1.0.0"}
	manifest := newKrewManifest(r.version)
	manifest.add(platform{"linux", "amd64"}, "https://example.com/v1.0.0/new.tar.gz", [32]byte{})
	g.Expect(writeYAML(filepath.Join(out, krewFile), manifest)).To(Succeed())
	text, err := os.ReadFile(filepath.Join(out, krewFile))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(r.writeChecksums(out)).To(MatchError(fs.ErrNotExist))

	for _, name := range []string{"old.tar.gz", "new.tar.gz", "install.yaml", operatorName + "-0.9.0.tgz", operatorName + "-1.0.0.tgz"} {
		g.Expect(writeFile(filepath.Join(out, name), []byte("abc"))).To(Succeed())
	}
	g.Expect(r.writeChecksums(out)).To(Succeed())
	const abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  "
	g.Expect(os.ReadFile(filepath.Join(out, "checksums.txt"))).To(BeEquivalentTo(
		fmt.Sprintf("%[1]sinstall.yaml\n%[1]snew.tar.gz\n%[1]s%[2]s-1.0.0.tgz\n%[3]x  nodeobs.yaml\n", abc, operatorName, sha256.Sum256(text))))
}

func TestBadPluginInputWritesNothing(t *testing.T) {
	for _, test := range []struct{ version, platforms, want string }{
		{"", "linux/amd64", "set VERSION"},
		{"release/1", "linux/amd64", `"release/1" cannot name a file`},
		{"v1.0.0", "", "set PLATFORMS"},
		{"v1.0.0", "linux/amd64, darwin", `"darwin" is not a platform`},
	} {
		g, out := NewWithT(t), t.TempDir()
		g.Expect(new(release).writePlugin(out, test.version, pluginOptions{platforms: test.platforms})).To(MatchError(ContainSubstring(test.want)))
		g.Expect(os.ReadDir(out)).To(BeEmpty())
	}
}

func TestWindowsGetsAZip(t *testing.T) {
	g, windows := NewWithT(t), platform{"windows", "amd64"}
	archive, extension, err := windows.pack([]archivedFile{{windows.executable(), 0o755, []byte("MZ")}})
	g.Expect(extension, err).To(Equal(".zip"))
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(fs.ReadFile(files, "kubectl-nodeobs.exe")).To(BeEquivalentTo("MZ"))
}

func TestOthersGetATarThatKeepsModes(t *testing.T) {
	g := NewWithT(t)
	archive, extension, err := platform{"darwin", "arm64"}.pack([]archivedFile{completer})
	g.Expect(extension, err).To(Equal(".tar.gz"))
	plain, err := gzip.NewReader(bytes.NewReader(archive))
	g.Expect(err).NotTo(HaveOccurred())
	files := tar.NewReader(plain)
	g.Expect(files.Next()).To(And(HaveField("Name", completer.name), HaveField("Mode", int64(0o755)), HaveField("Uid", 0)))
	g.Expect(io.ReadAll(files)).To(Equal(completer.content))
}
