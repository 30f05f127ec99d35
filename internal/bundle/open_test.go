package bundle

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	two, newer := t.TempDir(), t.TempDir()
	run := fake.Fleet(fake.Busy(0, 0))
	dir := run.WriteIn(t, two)
	run.Name = "second"
	run.WriteIn(t, two)
	fake.WriteFile(t, filepath.Join(newer, "run.json"), []byte(`{"formatVersion": 2}`))
	for name, want := range map[string]string{
		t.TempDir(): "holds no run", two: "holds 2 runs: name one", dir + "/run.json": "is a file", newer: "upgrade", two + "/absent": "no such file",
	} {
		if _, err := Open(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("opening %s: %v, want %q", name, err, want)
		}
	}
}

// inMemory copies a folder, and keeps its links as links.
func inMemory(t *testing.T, dir string) fstest.MapFS {
	files, source := fstest.MapFS{}, os.DirFS(dir)
	must(t, fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		files[name] = &fstest.MapFile{Mode: entry.Type()}
		if entry.Type() == fs.ModeSymlink {
			target, err := fs.ReadLink(source, name)
			files[name].Data = []byte(target)
			return err
		}
		files[name].Data, err = fs.ReadFile(source, name)
		return err
	}))
	return files
}

func zipped(t *testing.T, files fstest.MapFS) *zip.Reader {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, file := range files {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate}
		header.SetMode(file.Mode)
		w, err := archive.CreateHeader(header)
		must(t, err)
		_, err = w.Write(file.Data)
		must(t, err)
	}
	must(t, archive.Close())
	reader, err := zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len()))
	must(t, err)
	return reader
}

// inEveryForm runs a test on a folder, and on copies of it in memory and in a zip archive.
func inEveryForm(t *testing.T, dir string, test func(*testing.T, *Run)) {
	files := inMemory(t, dir)
	for form, open := range map[string]func() (*Run, error){
		"folder": func() (*Run, error) { return Open(dir) },
		"memory": func() (*Run, error) { return OpenFS(files, dir) },
		"zip":    func() (*Run, error) { return OpenFS(zipped(t, files), dir) },
	} {
		t.Run(form, func(t *testing.T) {
			run, err := open()
			must(t, err)
			test(t, run)
		})
	}
}

// readAll loads every file of a run, with a limit of 1 KiB. It returns their content, and each gap's reason, by path.
func readAll(run *Run) (content, gaps map[string]string) {
	content, gaps = map[string]string{}, map[string]string{}
	all := run.Shortfalls()
	for _, node := range run.Nodes {
		reader := node.NewReader()
		for _, file := range node.NonEmptyFiles() {
			reader.Load(file, 1<<10, func(data []byte) error {
				content[node.Path(file)] = string(data)
				return nil
			})
		}
		reader.CheckFolder()
		all = append(all, reader.Gaps...)
	}
	for _, gap := range all {
		gaps[gap.File] = gap.Reason
	}
	return content, gaps
}

func TestAFolderAndAnArchiveAreAlike(t *testing.T) {
	root, text := t.TempDir(), []byte("text")
	dir := fake.Fleet(
		fake.Files{"host/good": text, "changed": text, "short": text, "gone": text, "link": text, "large": make([]byte, 2<<10)},
		fake.Files{"unverified": text},
	).WriteIn(t, root)
	in := func(name string) string { return filepath.Join(dir, "nodes", name) }
	outside := filepath.Join(t.TempDir(), "secret")
	must(t, errors.Join(
		os.CopyFS(in("n1 copy"), os.DirFS(in("n1"))),
		os.Remove(in("n1/gone")), os.Remove(in("n2/manifest.json")),
		os.Rename(in("n1/link"), outside), os.Symlink(outside, in("n1/link")),
	))
	for name, content := range map[string]string{"n1/changed": "TEXT", "n1/short": "te", "n1/stray": "text", "notes.txt": "text", ".DS_Store": "text"} {
		fake.WriteFile(t, in(name), []byte(content))
	}
	fake.WriteFile(t, filepath.Join(root, "__MACOSX/run/nodes/._n1"), text)

	inEveryForm(t, root, func(t *testing.T, run *Run) {
		if run.Name != "sample" || run.Dir != dir || run.NodeNames() != "n1, n2" {
			t.Errorf("it opened %s in %s, with the nodes %s", run.Name, run.Dir, run.NodeNames())
		}
		if want := []string{"nodes/.DS_Store", filepath.Join(root, "__MACOSX")}; !slices.Equal(run.DesktopFiles, want) {
			t.Errorf("the desktop's files are %q, want %q", run.DesktopFiles, want)
		}
		content, gaps := readAll(run)
		if want := map[string]string{"nodes/n1/host/good": "text", "nodes/n2/unverified": "text"}; !maps.Equal(content, want) {
			t.Errorf("it read %q, want %q", content, want)
		}
		want := map[string]string{
			"nodes/n1/changed": FileUnreadable, "nodes/n1/short": FileUnreadable, "nodes/n1/large": FileUnreadable, "nodes/n1/link": FileUnreadable,
			"nodes/n1/gone": FileMissing, "nodes/n2/manifest.json": FileMissing,
			"nodes/n1/stray": FileForeign, "nodes/notes.txt": FileForeign, "nodes/n1 copy": FileForeign,
		}
		if strings.HasSuffix(t.Name(), "memory") {
			want["nodes/n1/link"] = FileMissing // In a MapFS, a link that leads outside leads nowhere.
		}
		if !maps.Equal(gaps, want) {
			t.Errorf("the gaps are %q, want %q", gaps, want)
		}
	})
}

func TestOneNodesFolderOpensAlone(t *testing.T) {
	dir := fake.Fleet(fake.Files{"host/good": []byte("text")}).Write(t)
	inEveryForm(t, filepath.Join(dir, "nodes/n1"), func(t *testing.T, run *Run) {
		if content, gaps := readAll(run); run.NodeNames() != "n1" || content["host/good"] != "text" || len(gaps) > 0 {
			t.Errorf("the nodes %s gave %q, and the gaps %q", run.NodeNames(), content, gaps)
		}
	})
}

func TestOpenFSSaysWhatIsWrong(t *testing.T) {
	record := &fstest.MapFile{Data: []byte(`{"formatVersion": 2}`)}
	for want, files := range map[string]fstest.MapFS{
		"case.zip holds no run": {"notes.txt": {}},
		"case.zip holds 2 runs": {"a/run.json": record, "b/run.json": record},
		"upgrade":               {"a/run.json": record},
	} {
		if _, err := OpenFS(zipped(t, files), "case.zip"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnArchivesFalseSizeIsRefused(t *testing.T) {
	for _, size := range []uint64{1, 1 << 40, math.MaxUint64} {
		archive := zipped(t, fstest.MapFS{"nodes/n1/file": {Data: []byte("text")}})
		run, err := OpenFS(archive, "case.zip")
		must(t, err)
		archive.File[0].UncompressedSize64 = size
		reader := run.Nodes[0].NewReader()
		if reader.Load("file", MaxFileSize, func([]byte) error { return nil }) || len(reader.Gaps) != 1 {
			t.Errorf("a file of 4 bytes that claims %d has the gaps %+v, want it skipped", size, reader.Gaps)
		}
	}
}

func TestEveryKindOfFileIsKeptFromAnArchive(t *testing.T) {
	for _, kind := range artifact.Kinds {
		file := kind.Path(artifact.Key{Daemon: artifact.CRIO, Moment: artifact.After, N: 1, Script: "mine", File: "a/b"})
		if !MayBelongToRun("case/nodes/n1/" + file) {
			t.Errorf("%s is not taken for a run's", file)
		}
	}
	if MayBelongToRun("case/nodes/n1/dmesg") || MayBelongToRun("monday-cpu.pprof") {
		t.Error("another tool's file is taken for a run's")
	}
}
