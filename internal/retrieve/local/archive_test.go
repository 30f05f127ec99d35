package local

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/bundle/memfs"
)

// ownRun returns the files of a run of two nodes, below a prefix.
func ownRun(t testing.TB, name, prefix string) fake.Files {
	run := fake.Fleet(fake.Files{"kubelet-cpu.pprof": kubeletCPU, "scripts/mine/deep/er/file": []byte("text")}, fake.Files{"kubelet-cpu.pprof": kubeletCPU})
	run.Name = name
	return fake.ReadTree(t, run.Write(t), prefix)
}

func TestOurOwnRunAtAnyDepth(t *testing.T) {
	for _, prefix := range []string{"", "case", "home/me/tickets/4711/profiling/run"} {
		files := ownRun(t, "sample", prefix)
		files[path.Join(prefix, "report.html")] = []byte("<!doctype html>")
		inEveryForm(t, files, func(t *testing.T) {
			run := open(t, "in")
			if run.Name != "sample" || run.NodeNames() != "n1, n2" || run.Loose != nil || run.Dir != path.Join("in", prefix) {
				t.Errorf("it opened %s in %s, with the nodes %s", run.Name, run.Dir, run.NodeNames())
			}
			wantGaps(t, run)
			if node := open(t, path.Join("in", prefix, "nodes/n2")); node.NodeNames() != "n2" || node.Loose != nil {
				t.Errorf("one node's folder has the nodes %s", node.NodeNames())
			}
		})
	}
}

func TestARunInAnArchiveIsVerified(t *testing.T) {
	files := ownRun(t, "sample", "run")
	files["run/nodes/n1/scripts/mine/deep/er/file"], files["run/nodes/n1/notes"], files["extra.pprof"] = []byte("TEXT"), []byte("mine"), crioCPU
	delete(files, "run/nodes/n2/kubelet-cpu.pprof")
	enter(t, fake.Files{"case.zip": files.Zip()})
	wantGaps(t, open(t, "case.zip"),
		"er/file: Skipped: its checksum", "notes: Skipped: the node's manifest does not list it", "n2/kubelet-cpu.pprof: Skipped: the manifest lists it", "no part of the run: case.zip/extra.pprof")
}

func TestSeveralRuns(t *testing.T) {
	files := ownRun(t, "first", "a")
	maps.Copy(files, ownRun(t, "second", "b"))
	inEveryForm(t, files, func(t *testing.T) {
		wantError(t, "in holds 2 runs: name one, such as in/b", "in")
		if found, err := Find(t.Context(), "in"); err != nil || len(found) != 2 || open(t, "in/b").Name != "second" {
			t.Errorf("it found %d runs: %v", len(found), err)
		}
	})
}

func TestArchivesFromMacOSAndWindows(t *testing.T) {
	appleDouble := []byte("\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        ")
	loose := fake.Files{"case/pprof/kubelet/n1_prof.out": kubeletCPU, "case/pprof/kubelet/n2_prof.out": kubeletCPU}
	for _, files := range []fake.Files{ownRun(t, "sample", "case"), loose} {
		finder, macTar, windows := fake.Files{"case/.DS_Store": appleDouble}, fake.Files{"./._case": appleDouble}, fake.Files{`case\`: nil, `case\Thumbs.db`: appleDouble}
		for name, content := range files {
			attributes := path.Join(path.Dir(name), "._"+path.Base(name))
			finder[name], finder["__MACOSX/"+attributes] = content, appleDouble
			macTar["./"+name], macTar["./"+attributes] = content, appleDouble
			windows[strings.ReplaceAll(name, "/", `\`)] = content
		}
		archives := fake.Files{"finder.zip": finder.Zip(), "mac.tgz": fake.Gzip(macTar.Tar()), "windows.ZIP": windows.Zip()}
		enter(t, archives)
		for name := range archives {
			run := open(t, name)
			if wantGaps(t, run); run.NodeNames() != "n1, n2" {
				t.Errorf("%s has the nodes %s", name, run.NodeNames())
			}
		}
	}
}

func TestEntriesStayInTheirArchive(t *testing.T) {
	outside := t.TempDir()
	fake.WriteFile(t, outside+"/crio.pprof", crioCPU)
	archive := fake.Files{"../up.pprof": crioCPU, `a\..\..\up.pprof`: crioCPU, "./twice": crioCPU, outside + "/absolute.pprof": kubeletCPU, `C:\heap`: kubeletHeap}.Tar(
		tar.Header{Name: "soft.pprof", Typeflag: tar.TypeSymlink, Linkname: outside + "/crio.pprof"},
		tar.Header{Name: "hard.pprof", Typeflag: tar.TypeLink, Linkname: outside + "/crio.pprof"},
		tar.Header{Name: "door", Typeflag: tar.TypeSymlink, Linkname: outside},
		tar.Header{Name: "door/through", Size: 1},
		tar.Header{Name: "twice"},
		tar.Header{Name: strings.Repeat("deep/", maxDepth+1) + "x"},
	)
	enter(t, fake.Files{"in/case.tar": archive})
	t.Setenv("TMPDIR", outside)
	run := open(t, "in/case.tar")
	wantFiles(t, run, path.Base(outside)+": kubelet CPU profile from "+outside[1:]+"/absolute.pprof", "case.tar: kubelet Heap profile from heap")
	wantGaps(t, run, `"../up.pprof": its path has ..`, `up.pprof": its path has ..`, "soft.pprof: Skipped: it is a link", "hard.pprof: Skipped: it is a link",
		`"door/through": a file and a folder`, `"twice" more than once`, "twice: Skipped: it is empty", "its path is over the limit")
	if here, there := fake.ReadTree(t, ".", ""), fake.ReadTree(t, outside, ""); len(here) != 1 || len(there) != 1 {
		t.Errorf("there are now %d files here and %d outside, want one of each", len(here), len(there))
	}
}

func TestDamagedArchives(t *testing.T) {
	files := fake.Files{"a": kubeletCPU, "b": fake.FilesOf(t, fake.Frozen, "node-3")["kubelet-stacks-1.txt"]}
	tgz, zipped := fake.Gzip(files.Tar()), files.Zip()
	wrongSum := bytes.Clone(tgz)
	wrongSum[len(wrongSum)-8]++
	enter(t, fake.Files{"short.tar": files.Tar()[:4000], "short.tgz": tgz[:len(tgz)-500], "sum.tgz": wrongSum, "short.zip": zipped[:len(zipped)-100]})
	for _, name := range []string{"short.tar", "short.tgz"} {
		run := open(t, name)
		wantFiles(t, run, "unnamed-node: kubelet CPU profile from a")
		wantGaps(t, run, name+": It is cut short or damaged", "b: Skipped: unexpected EOF")
	}
	wantGaps(t, open(t, "sum.tgz"), "invalid checksum")
	wantError(t, "short.zip: it is cut short or damaged", "short.zip")
}

// claiming returns a zip whose entries claim what the headers say, and hold nothing.
func claiming(t testing.TB, headers ...zip.FileHeader) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, header := range headers {
		_, err := archive.CreateRaw(&header)
		must(t, err)
	}
	must(t, archive.Close())
	return packed.Bytes()
}

// TestLimits shows that an archive is refused for what it claims: none of these has the content.
func TestLimits(t *testing.T) {
	header := func(size int64) []byte {
		var packed bytes.Buffer
		must(t, tar.NewWriter(&packed).WriteHeader(&tar.Header{Name: "log", Size: size}))
		return fake.Gzip(packed.Bytes())
	}
	enter(t, fake.Files{
		"huge.tgz": header(maxUnpacked + 1), "dense.tgz": header(ratioGrace + 1),
		"huge.zip":   claiming(t, zip.FileHeader{Name: "a", UncompressedSize64: 1<<64 - 1}),
		"dense.zip":  claiming(t, zip.FileHeader{Name: "a", UncompressedSize64: ratioGrace}, zip.FileHeader{Name: "b", UncompressedSize64: 1}),
		"locked.zip": claiming(t, zip.FileHeader{Name: "a", Flags: 1}),
	})
	for name, want := range map[string]string{"huge.tgz": "limit of 64 GiB", "huge.zip": "limit of 64 GiB", "dense.tgz": "200 times its size", "dense.zip": "200 times its size", "locked.zip": "has a password"} {
		wantError(t, want, name)
	}

	// The other limits are met by a scanner that has used up nearly all of each.
	inEveryForm(t, fake.Files{"a": kubeletCPU, "b": nil, "c": nil}, func(t *testing.T) {
		for want, used := range map[string]budget{"limit of 500,000 files": {entries: maxEntries - 2}, "limit of 1.0 GiB": {held: maxHeld - 100}} {
			if _, err := find(t.Context(), &scanner{budget: used}, []string{"in"}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
	listing := &zipFile{ReaderAt: bytes.NewReader(fake.Files{"a": nil}.Zip()), listing: true, listed: maxZipDirectory}
	if _, err := zip.NewReader(listing, 100); err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Errorf("a long list of entries: %v", err)
	}
	if _, err := io.ReadAll(&meter{ctx: t.Context(), stream: strings.NewReader("more"), packed: 1, read: ratioGrace}); err == nil {
		t.Error("a stream went on past the limit")
	}
}

func TestAnInterruptEndsTheReading(t *testing.T) {
	inEveryForm(t, fake.Files{"a": kubeletCPU}, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := Open(ctx, "in"); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAFoldersLinksAreNotFollowed(t *testing.T) {
	enter(t, fake.Files{"in/cpu": kubeletCPU, "secret": crioCPU})
	must(t, errors.Join(os.Symlink("../secret", "in/crio.pprof"), os.Symlink("..", "in/loop"), os.Symlink("in", "named")))
	run := open(t, "named")
	wantFiles(t, run, "unnamed-node: kubelet CPU profile from cpu")
	wantGaps(t, run, "crio.pprof: Skipped: it is a link")
}

// readInMemory is what Find does with an archive.
func readInMemory(t *testing.T, archive []byte) {
	s, in := &scanner{}, &input{root: "in", files: memfs.New()}
	if s.scanArchive(t.Context(), in, bytes.NewReader(archive), int64(len(archive))) != nil {
		return
	}
	must(t, fs.WalkDir(in.files, ".", func(name string, _ fs.DirEntry, err error) error {
		if !fs.ValidPath(name) || strings.Contains(name, `\`) {
			t.Errorf("it has a file named %q", name)
		}
		return err
	}))
	folders := bundle.Search(in.files)
	for _, folder := range folders {
		if run, err := in.runAt(folder).Open(); err == nil && run.Dir != path.Join("in", folder) {
			t.Errorf("the run in %s is said to be in %s", folder, run.Dir)
		}
	}
	var loose looseFiles
	must(t, loose.addAll(t.Context(), &s.budget, in, folders))
	run, err := loose.asRun("in")
	if _, nothing := errors.AsType[nothingError](err); nothing {
		return
	}
	must(t, err)
	for _, f := range run.Loose.Files {
		if _, err := in.files.Stat(strings.TrimPrefix(run.Locate(f.File), "in/")); err != nil {
			t.Errorf("it names a file that the archive lacks: %v", err)
		}
	}
}

func seeds(f *testing.F) []fake.Files {
	return []fake.Files{
		ownRun(f, "sample", "a"),
		{"pprof/crio/n_prof.out": idleCPU, `a\dump`: kubeletDump, "../x": nil, "__MACOSX/._a": nil, "/b.pprof": []byte("404 page not found")},
	}
}

func FuzzTar(f *testing.F) {
	for _, files := range seeds(f) {
		f.Add(files.Tar(tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "/"}))
		f.Add(fake.Gzip(files.Tar()))
	}
	f.Fuzz(readInMemory)
}

func FuzzZip(f *testing.F) {
	for _, files := range seeds(f) {
		f.Add(files.Zip())
	}
	f.Add(claiming(f, zip.FileHeader{Name: "a", UncompressedSize64: 1 << 20}))
	f.Fuzz(readInMemory)
}

// FuzzNames reaches what checksums keep the other two from: well-formed archives with any paths.
func FuzzNames(f *testing.F) {
	f.Add("pprof/kubelet/a_prof.out", "node-observability-agent-a/crio-1.pprof", `C:\x\..\y`)
	f.Add("a/nodes/n/kubelet-cpu.pprof", "a", "a/run.json")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		files := fake.Files{a: kubeletCPU, b: idleCPU, c: kubeletDump}
		// A zip can hold neither of these.
		maps.DeleteFunc(files, func(name string, _ []byte) bool { return strings.HasSuffix(name, "/") || len(name) >= 1<<16 })
		readInMemory(t, files.Zip())
	})
}
