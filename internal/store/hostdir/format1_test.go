package hostdir_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
)

// openFormat1 opens a copy of a host directory that a real Run left in format 1.
// Nodes keep such directories across upgrades, so the fixture must never be rewritten.
func openFormat1(t *testing.T, limits hostdir.Limits) (dir *hostdir.Dir, folder string) {
	t.Helper()
	root, fixture := t.TempDir(), os.DirFS("testdata/format1")
	folders, err := fs.Glob(fixture, "*/*/nodes/*")
	if err != nil || len(folders) != 1 {
		t.Fatalf("the fixture has the node folders %q (%v), want one", folders, err)
	}
	if err := os.CopyFS(root, fixture); err != nil {
		t.Fatal(err)
	}
	if dir, err = hostdir.Open(root, limits); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dir.Close() })
	return dir, folders[0]
}

func TestFormat1IsStillRead(t *testing.T) {
	dir, folder := openFormat1(t, hostdir.Limits{})
	manifest, err := dir.Manifest(folder)
	if err != nil {
		t.Fatal(err)
	}
	if got := artifact.NodeFolder(manifest.Run.Folder(), manifest.Node); got != folder {
		t.Errorf("the manifest leads to %s, want %s", got, folder)
	}

	profiles := 0
	for _, want := range manifest.Files {
		file, err := dir.OpenFile(path.Join(folder, want.Path))
		if err != nil {
			t.Fatal(err)
		}
		content, err := io.ReadAll(file)
		if err := errors.Join(err, file.Close()); err != nil {
			t.Fatal(err)
		}
		if got := (artifact.File{Path: want.Path, Size: int64(len(content)), SHA256: fmt.Sprintf("%x", sha256.Sum256(content))}); got != want {
			t.Errorf("found %+v, want %+v", got, want)
		}
		if strings.HasSuffix(want.Path, ".pprof") {
			profiles++
			if _, err := profile.ParseData(content); err != nil {
				t.Errorf("%s: %v", want.Path, err)
			}
		}
	}
	if profiles != 6 || manifest.Collected != 6 || manifest.Outcome != "Succeeded" {
		t.Errorf("found %d profiles, and the manifest says %s with %d; want Succeeded with 6", profiles, manifest.Outcome, manifest.Collected)
	}
}

func TestFormat1IsStillClaimedAndPruned(t *testing.T) {
	// A negative age has passed whatever this machine's clock says.
	dir, folder := openFormat1(t, hostdir.Limits{MaxSize: 1 << 30, MaxAge: -100 * 365 * 24 * time.Hour})
	if _, err := dir.Claim(folder); !errors.Is(err, hostdir.ErrClaimed) {
		t.Fatalf("claiming its folder again: %v, want ErrClaimed", err)
	}
	next, err := dir.Claim("next/run/nodes/node")
	if err != nil {
		t.Fatal(err)
	}
	defer next.Close()
	if _, err := dir.Manifest(folder); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading a run past maxAge: %v, want it gone", err)
	}
}
