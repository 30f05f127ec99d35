package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
)

const program = "#!/bin/sh\n"

func archiveOf(t *testing.T, name string) string {
	t.Helper()
	var buffer bytes.Buffer
	zipped := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(zipped)
	headerErr := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(program))})
	_, writeErr := archive.Write([]byte(program))
	NewWithT(t).Expect(errors.Join(headerErr, writeErr, archive.Close(), zipped.Close())).To(Succeed())
	return buffer.String()
}

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func TestFetchFromMakersWithoutPackageManagers(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	archive, escaping := archiveOf(t, "tool-1.0/bin/tool"), archiveOf(t, "../../../tool")

	for name, tc := range map[string]struct {
		content, checksums string
		program            string
		wantErr            string
	}{
		"a program and a lone sum":   {content: program, checksums: sum(program), program: "tool"},
		"an archive and a list":      {content: archive, checksums: sum("") + "  other\n" + sum(archive) + " *asset\n"},
		"an archive that climbs out": {content: escaping, checksums: sum(escaping)},
		"a corrupt download":         {content: archive[1:], checksums: sum(archive), wantErr: "but its makers published"},
		"a list without the file":    {content: archive, checksums: sum(archive) + "  other\n", wantErr: "no checksum for asset"},
		"no published sum":           {content: archive, wantErr: "404 Not Found"},
	} {
		t.Run(name, func(t *testing.T) {
			g, cache := NewWithT(t), t.TempDir()
			site := fstest.MapFS{"asset": {Data: []byte(tc.content)}}
			if tc.checksums != "" {
				site["sums"] = &fstest.MapFile{Data: []byte(tc.checksums)}
			}
			server := httptest.NewServer(http.FileServerFS(site))
			defer server.Close()
			pkg := Package{[]string{"tool"}, []source{
				conda{name: "tool", version: "1.0"},
				debian{name: "tool"},
				release{"tool", "1.0", asset{url: server.URL + "/asset", checksums: server.URL + "/sums", program: tc.program}},
			}}

			programs, err := Fetch(t.Context(), cache, pkg)
			if tc.wantErr != "" {
				g.Expect(err).To(MatchError(ContainSubstring(tc.wantErr)))
				g.Expect(filepath.Glob(filepath.Join(cache, "*", "bin", "*"))).To(BeEmpty())
				return
			}
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(programs["tool"]).To(HaveSuffix("/release-tool-1.0/bin/tool"))
			g.Expect(os.ReadFile(programs["tool"])).To(BeEquivalentTo(program))

			server.Close()
			g.Expect(Fetch(t.Context(), cache, pkg)).To(Equal(programs), "the cache should serve it")
		})
	}
}

func TestFetchNamesEverySourceThatIsMissing(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := Fetch(t.Context(), t.TempDir(), Package{[]string{"tool"}, []source{debian{name: "tool"}, installed("tool")}})
	NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring("apt-get is unavailable"), ContainSubstring("install it with"))))
}

func TestNewestOffer(t *testing.T) {
	const offers = `containerd | 1.7.24-1 | file:/mirror next/main amd64 Packages
containerd | 1.6.20~ds1-1+deb12u3 | file:/mirror stable/main amd64 Packages
containerd | 1.6.20~ds1-1+deb12u2 | file:/mirror stable/main amd64 Packages
`
	for prefix, want := range map[string]string{"": "1.7.24-1", "1.6.20": "1.6.20~ds1-1+deb12u3", "2.0": ""} {
		if got, ok := newestOffer(offers, prefix); got != want || ok != (want != "") {
			t.Errorf("newestOffer(%q) = %q, %t; want %q", prefix, got, ok, want)
		}
	}
}
