package bundletest

import (
	"archive/zip"
	"bytes"
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

//go:embed testdata/*.zip
var downloads embed.FS

// The runs that were downloaded from the dev cluster, with kubelet 1.34 and containerd 1.6.
const (
	// Loaded has the default profiles, over 30 seconds in which node-2's kubelet was flooded with /stats/summary.
	Loaded = "loaded"
	// Frozen has a relay's Stacks of node-3's kubelet, while its runtime was stopped.
	Frozen = "frozen"
	// Flooded is a diagnosis of node-2 and two peers, while a pod of the Deployment shop/cart flooded node-2 with logs.
	// The kernel's log is taken out of it, and the checkout's path is replaced.
	Flooded = "flooded"
	// Probed has a few of node-2's files, NodeCPU among them, while four pods of the Deployment shop/checkout ran 12 exec probes a second.
	// The checkout's path is replaced.
	Probed = "probed"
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

// RealNode returns the files of the node that was under load in Loaded.
func RealNode(t testing.TB) Files { return FilesOf(t, Loaded, "node-2") }

// FilesOf returns a node's files in a real run, but for its manifest.
func FilesOf(t testing.TB, run, nodeName string) Files {
	t.Helper()
	folders, _ := filepath.Glob(filepath.Join(Real(t, run), "*/nodes", nodeName))
	if len(folders) != 1 {
		t.Fatalf("the run has %d folders for %s", len(folders), nodeName)
	}
	node, files := os.DirFS(folders[0]), Files{}
	err := fs.WalkDir(node, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != artifact.ManifestFile {
			files[name], err = fs.ReadFile(node, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}
