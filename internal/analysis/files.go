package analysis

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

const (
	// maxProfileSize bounds a profile, packed or unpacked. A busy kubelet's is 1 or 2 MiB.
	maxProfileSize = 32 << 20
	// maxTextSize is where Go cuts a goroutine dump.
	maxTextSize = 64 << 20
	// maxWorkers bounds the memory that files in progress take on a large machine.
	maxWorkers = 8
)

// nodeFolder is one node's files.
type nodeFolder struct {
	name   string
	runDir string
	// folder is relative to runDir, with forward slashes.
	folder string
	// manifest has its files in order of their paths. It is nil if the folder was never
	// finished, or for the cause in manifestErr.
	manifest    *artifact.Manifest
	manifestErr error
	// request is what was asked of the node, and result how that went by its manifest and run.json.
	request artifact.Request
	result  artifact.NodeRecord
}

func (n *nodeFolder) path(file string) string { return path.Join(n.folder, file) }

// reader reads a node's files, and keeps a Gap for each that it has to skip.
type reader struct {
	*nodeFolder
	gaps         []Gap
	desktopFiles []string
	// skippedFiles are those that have a gap.
	skippedFiles map[string]bool
}

// buffers spare the garbage collector: most of what a report allocates would be files.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// load lends a file's content to parse, and reports whether all went well. A file
// that the node never wrote is no gap here: the manifest's errors tell of it.
func (r *reader) load(file string, limit int64, parse func([]byte) error) bool {
	want, listed := r.listed(file)
	if !listed && r.manifest != nil {
		return false
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	err := readFile(buffer, r.runDir, r.path(file), limit)
	if !listed && errors.Is(err, fs.ErrNotExist) {
		return false
	}
	if err == nil && listed {
		err = verify(buffer.Bytes(), want)
	}
	if err == nil {
		err = parse(buffer.Bytes())
	}
	if err != nil {
		r.skip(file, err)
	}
	return err == nil
}

func (r *reader) skip(file string, err error) {
	if r.skippedFiles == nil {
		r.skippedFiles = map[string]bool{}
	}
	if !r.skippedFiles[file] {
		r.skippedFiles[file], r.gaps = true, append(r.gaps, skipped(r.name, r.path(file), err))
	}
}

func (n *nodeFolder) listed(file string) (artifact.File, bool) {
	if n.manifest != nil {
		if i, found := slices.BinarySearchFunc(n.manifest.Files, file, func(f artifact.File, file string) int { return cmp.Compare(f.Path, file) }); found {
			return n.manifest.Files[i], true
		}
	}
	return artifact.File{}, false
}

// has reports whether the node collected a file: by its manifest or, with no manifest, by the folder.
func (n *nodeFolder) has(file string) bool {
	_, listed := n.listed(file)
	return listed || n.manifest == nil && exists(filepath.Join(n.runDir, n.path(file)))
}

// nonEmptyFiles returns those that the manifest lists or, with no manifest, those in the folder.
func (n *nodeFolder) nonEmptyFiles() (files []string) {
	if n.manifest != nil {
		for _, file := range n.manifest.Files {
			if file.Size > 0 {
				files = append(files, file.Path)
			}
		}
		return files
	}
	_ = fs.WalkDir(os.DirFS(filepath.Join(n.runDir, n.folder)), ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil && info.Size() > 0 {
				files = append(files, file)
			}
		}
		return nil
	})
	return files
}

// takeStock compares the folder with its manifest, for the files that nothing loads.
func (r *reader) takeStock() {
	if r.manifest == nil {
		return
	}
	sizes := map[string]int64{}
	_ = fs.WalkDir(os.DirFS(filepath.Join(r.runDir, r.folder)), ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			r.skip(file, err)
			return nil
		}
		if _, listed := r.listed(file); listed {
			if info, err := entry.Info(); err == nil {
				sizes[file] = info.Size()
			}
		} else if desktopFile(entry.Name()) {
			if r.desktopFiles = append(r.desktopFiles, r.path(file)); entry.IsDir() {
				return fs.SkipDir
			}
		} else if !entry.IsDir() && !hidden(entry.Name()) && file != artifact.ManifestFile {
			r.gaps = append(r.gaps, Gap{Node: r.name, File: r.path(file), Reason: FileForeign, Message: "Skipped: the node's manifest does not list it."})
		}
		return nil
	})
	for _, want := range r.manifest.Files {
		if size, found := sizes[want.Path]; !found {
			r.skip(want.Path, fs.ErrNotExist)
		} else if size != want.Size {
			r.skip(want.Path, wrongSize(size, want))
		}
	}
}

func verify(data []byte, want artifact.File) error {
	if size := int64(len(data)); size != want.Size {
		return wrongSize(size, want)
	}
	if sum := sha256.Sum256(data); hex.EncodeToString(sum[:]) != want.SHA256 {
		return errors.New("its checksum is not the manifest's; download the run again")
	}
	return nil
}

func wrongSize(size int64, want artifact.File) error {
	return fmt.Errorf("it has %d bytes where the manifest says %d; download the run again", size, want.Size)
}

func skipped(node, file string, err error) Gap {
	if errors.Is(err, fs.ErrNotExist) {
		return Gap{Node: node, File: file, Reason: FileMissing, Message: "Skipped: the manifest lists it, but it is not there; download the run again."}
	}
	return Gap{Node: node, File: file, Reason: FileUnreadable, Message: fmt.Sprintf("Skipped: %v.", err)}
}

// readFile replaces a buffer's content with that of a regular file below dir. It follows
// no link out of dir, since what it reads can end up in a page that is passed on.
func readFile(into *bytes.Buffer, dir, name string, limit int64) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	info, err := root.Stat(name)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case info.Size() > limit:
		return fmt.Errorf("it is over the limit of %d MiB", limit>>20)
	}
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	into.Reset()
	into.Grow(int(info.Size()) + bytes.MinRead)
	_, err = into.ReadFrom(io.LimitReader(file, limit))
	return err
}

// inOrder runs work on several items at a time, and hands the results to fold one by
// one in the items' order. So sums repeat exactly, and few results are in memory at once.
func inOrder[T, R any](ctx context.Context, items []T, work func(T) R, fold func(R)) error {
	pending := make(chan chan R, min(runtime.GOMAXPROCS(0), maxWorkers))
	go func() {
		defer close(pending)
		for _, item := range items {
			if ctx.Err() != nil {
				return
			}
			result := make(chan R, 1)
			pending <- result
			go func() { result <- work(item) }()
		}
	}()
	for result := range pending {
		fold(<-result)
	}
	return ctx.Err()
}
