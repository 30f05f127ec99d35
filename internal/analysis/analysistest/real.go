package analysistest

import (
	"archive/zip"
	"bytes"
	"embed"
	"os"
	"testing"
)

//go:embed testdata/*.zip
var downloads embed.FS

// The runs that were downloaded from the dev cluster, with kubelet 1.34 and containerd 1.6.
const (
	// Loaded has the default profiles, over 30 seconds in which node-2's kubelet was flooded with /stats/summary.
	Loaded = "loaded"
	// Frozen has a relay's Stacks of node-3's kubelet, while its runtime was stopped.
	Frozen = "frozen"
)

// Real unpacks a real run into a temporary directory, and returns that.
func Real(t testing.TB, name string) string {
	t.Helper()
	packed, err := downloads.ReadFile("testdata/" + name + ".zip")
	if err != nil {
		t.Fatal(err)
	}
	files, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}
