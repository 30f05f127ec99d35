package bucket_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

const ourCluster = "our-cluster"

var midnight = time.Date(2026, 12, 25, 0, 0, 0, 0, time.UTC)

func runAt(name string, created time.Time) artifact.Run {
	return artifact.Run{Namespace: "ops", Name: name, UID: "0123456789abcdef", Created: created}
}

// onEachStore runs a test against MinIO and, in the full suite, SeaweedFS.
func onEachStore(t *testing.T, test func(*testing.T, *buckettest.Server)) {
	t.Run("MinIO", func(t *testing.T) { test(t, buckettest.Start(t)) })
	if os.Getenv("NODEOBS_TEST_FULL") == "true" {
		t.Run("SeaweedFS", func(t *testing.T) { test(t, buckettest.Start(t, buckettest.SeaweedFS)) })
	}
}

// nodeFolder is what a runner leaves on a node.
type nodeFolder struct {
	dir      string
	manifest *artifact.Manifest
}

var someFiles = map[string]string{"kubelet-cpu.pprof": "samples", "host/before.json": "{}", "scripts/a b+c%/stderr": ""}

func newNodeFolder(t *testing.T, cluster string, run artifact.Run, files map[string]string) nodeFolder {
	t.Helper()
	f := nodeFolder{t.TempDir(), &artifact.Manifest{FormatVersion: 1, ClusterID: cluster, Run: run, Node: "worker-1"}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		f.write(t, name, files[name])
		f.manifest.Files = append(f.manifest.Files, artifact.File{
			Path: name, Size: int64(len(files[name])), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(files[name]))),
		})
	}
	data, err := json.MarshalIndent(f.manifest, "", "\t")
	must(t, err)
	f.write(t, artifact.ManifestFile, string(data))
	return f
}

func (f nodeFolder) write(t *testing.T, name, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(f.dir, name)), 0o700))
	must(t, os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600))
}

func (f nodeFolder) name() string {
	return artifact.NodeFolder(f.manifest.Run.Folder(), f.manifest.Node)
}

func (f nodeFolder) open(name string) (artifact.Content, error) { return os.OpenInRoot(f.dir, name) }

func (f nodeFolder) upload(t *testing.T, b *bucket.Bucket) error {
	return b.Upload(t.Context(), f.name(), f.manifest, f.open)
}

// wantIn fails unless the bucket holds exactly the folder's files.
func (f nodeFolder) wantIn(t *testing.T, server *buckettest.Server, prefix string) {
	t.Helper()
	base := strings.TrimPrefix(prefix+"/"+f.name()+"/", "/")
	keys := server.Keys(base)
	if len(keys) != len(f.manifest.Files)+1 {
		t.Fatalf("the bucket has %q, want %d files and the manifest", keys, len(f.manifest.Files))
	}
	for _, key := range keys {
		onDisk, err := os.ReadFile(filepath.Join(f.dir, strings.TrimPrefix(key, base)))
		must(t, err)
		if string(server.Get(key)) != string(onDisk) {
			t.Errorf("%s differs from the file on the node", key)
		}
	}
}

func open(t *testing.T, destination artifact.Destination, secret buckettest.Secret, ca []byte) *bucket.Bucket {
	t.Helper()
	keys, err := bucket.KeysFrom(secret.Lookup)
	must(t, err)
	b, err := bucket.Open(destination, bucket.Options{Credentials: keys, CA: ca})
	must(t, err)
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("got %q, want it to have %q", err, part)
		}
	}
	if len(err.Error()) >= 300 {
		t.Errorf("the error has %d bytes, want under 300: %s", len(err.Error()), err)
	}
}
