package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"testing"

	. "github.com/onsi/gomega"
)

func TestKrewVersion(t *testing.T) {
	for release, want := range map[string]string{
		"v1.2.3":                  "v1.2.3",
		"1.2.3":                   "v1.2.3",
		"v1.2.3-rc.1":             "v1.2.3-rc.1",
		"v1.2.3-4-g0123abc-dirty": "v1.2.3-4-g0123abc-dirty",
		"0123456":                 "v0.0.0-g0123456",
		"8ee0576-dirty":           "v0.0.0-g8ee0576-dirty",
		"nightly_2.01":            "v0.0.0-gnightly-2-01",
	} {
		NewWithT(t).Expect(krewVersion(release)).To(Equal(want))
	}
}

func TestBadInputWritesNothing(t *testing.T) {
	for _, test := range []struct{ version, platforms, want string }{
		{"", "linux/amd64", "set VERSION"},
		{"release/1", "linux/amd64", `"release/1" cannot name a file`},
		{"v1.0.0", "", "set PLATFORMS"},
		{"v1.0.0", "linux/amd64, darwin", `"darwin" is not a platform`},
	} {
		g, r := NewWithT(t), release{version: test.version, dir: t.TempDir()}
		g.Expect(r.write([]string{test.platforms})).To(MatchError(ContainSubstring(test.want)))
		g.Expect(os.ReadDir(r.dir)).To(BeEmpty())
	}
}

func TestWindowsGetsAZip(t *testing.T) {
	g, windows := NewWithT(t), platform{"windows", "amd64"}
	archive, extension, err := pack(windows, []file{{windows.executable(), 0o755, []byte("MZ")}})
	g.Expect(extension, err).To(Equal(".zip"))
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(fs.ReadFile(files, "kubectl-nodeobs.exe")).To(BeEquivalentTo("MZ"))
}

func TestOthersGetATarThatKeepsModes(t *testing.T) {
	g := NewWithT(t)
	archive, extension, err := pack(platform{"darwin", "arm64"}, []file{completer})
	g.Expect(extension, err).To(Equal(".tar.gz"))
	plain, err := gzip.NewReader(bytes.NewReader(archive))
	g.Expect(err).NotTo(HaveOccurred())
	files := tar.NewReader(plain)
	g.Expect(files.Next()).To(And(HaveField("Name", completer.name), HaveField("Mode", int64(0o755)), HaveField("Uid", 0)))
	g.Expect(io.ReadAll(files)).To(Equal(completer.content))
}
