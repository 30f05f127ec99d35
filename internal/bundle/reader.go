package bundle

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// MaxFileSize bounds any file that is read. It is the size at which Go cuts a goroutine dump.
const MaxFileSize = 64 << 20

var errNotRegular = errors.New("it is not a regular file")

// Reader reads a node's files, and keeps a Gap for each that it has to skip. It is for
// one goroutine, but a node may have several at once.
type Reader struct {
	*Node
	Gaps []Gap
	// DesktopFiles are what [Reader.CheckFolder] found that a file manager or an archiver added.
	DesktopFiles []string

	// skippedFiles are those that have a gap.
	skippedFiles map[string]bool
}

// NewReader returns a Reader that has no gaps yet.
func (n *Node) NewReader() *Reader { return &Reader{Node: n} }

// buffers are reused, as the content of files would otherwise be most of what a report allocates.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Load verifies a file of at most limit bytes and passes its content to parse, which must
// not keep the slice. It reports whether both succeeded, and adds a gap if not. A file that
// the node never wrote gets no gap here, as [Run.Shortfalls] covers it.
func (r *Reader) Load(file string, limit int64, parse func([]byte) error) bool {
	want, listed := r.Listed(file)
	if !listed && r.Manifest != nil {
		return false
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	err := readFile(buffer, r.files, r.stored(file), limit)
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
		r.Skip(file, err)
	}
	return err == nil
}

// Skip adds a gap for a file that cannot be used, unless it has one.
func (r *Reader) Skip(file string, err error) {
	if r.skippedFiles == nil {
		r.skippedFiles = map[string]bool{}
	}
	if !r.skippedFiles[file] {
		r.skippedFiles[file], r.Gaps = true, append(r.Gaps, skipped(r.Name, r.Path(file), err))
	}
}

// CheckFolder compares the names and sizes in the folder with the manifest. It finds what
// is lost or foreign among the files that nothing loads, such as traces.
func (r *Reader) CheckFolder() {
	if r.Manifest == nil {
		return
	}
	sizes := map[string]int64{}
	r.walk(func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			r.Skip(file, err)
			return nil
		}
		if _, listed := r.Listed(file); listed {
			if info, err := entry.Info(); err == nil {
				sizes[file] = info.Size()
			}
		} else if desktopFile(entry.Name()) {
			if r.DesktopFiles = append(r.DesktopFiles, r.Path(file)); entry.IsDir() {
				return fs.SkipDir
			}
		} else if !entry.IsDir() && !hidden(entry.Name()) && file != artifact.ManifestFile {
			r.Gaps = append(r.Gaps, Gap{Node: r.Name, File: r.Path(file), Reason: FileForeign, Message: "Skipped: the node's manifest does not list it."})
		}
		return nil
	})
	for _, want := range r.Manifest.Files {
		if size, found := sizes[want.Path]; !found {
			r.Skip(want.Path, fs.ErrNotExist)
		} else if size != want.Size {
			r.Skip(want.Path, wrongSize(size, want))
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

// readFile replaces a buffer's content with that of a regular file.
func readFile(into *bytes.Buffer, files fs.FS, name string, limit int64) error {
	file, err := files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errNotRegular
	case info.Size() > limit || info.Size() < 0: // An archive can claim a size that overflows.
		return fmt.Errorf("it is over the limit of %d MiB", limit>>20)
	}
	into.Reset()
	into.Grow(int(info.Size()) + bytes.MinRead)
	_, err = into.ReadFrom(io.LimitReader(file, limit))
	return err
}
