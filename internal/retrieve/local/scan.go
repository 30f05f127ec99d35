package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/bundle/memfs"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// input is one file, folder or archive that the user named.
type input struct {
	// root is the folder or archive that files are relative to. If only is set, just what is at or below that was read.
	root, only string
	archived   bool
	// files has every file, but the content of only those that may matter. The others say why they do not.
	files *memfs.FS
	// gaps are about an archive as a whole.
	gaps []bundle.Gap
}

// pathOf returns the path by which the user would name a file.
func (in *input) pathOf(name string) string { return path.Join(filepath.ToSlash(in.root), name) }

func (in *input) isOneFile() bool {
	info, err := in.files.Stat(in.only)
	return err == nil && !info.IsDir()
}

func (in *input) addGap(reason, format string, args ...any) {
	in.gaps = append(in.gaps, bundle.Gap{File: filepath.Base(in.root), Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// entry is a file of a folder or an archive.
type entry struct {
	name string
	size int64
	// open is nil for what is no regular file.
	open func() (io.ReadCloser, error)
}

// scanner reads inputs, which share its limits.
type scanner struct {
	budget
	// searchesLogs has it look for a dump in all of a file, and not only at its start.
	searchesLogs bool
	searched     int64
	// sawLongFile says that such a search could find more.
	sawLongFile bool
	head        [evidence.HeadSize]byte
}

var (
	errNotRegular = &evidence.Unusable{Why: "it is a link or a special file, which is not followed"}
	errDesktop    = &evidence.Unusable{Why: "a file manager or an archiver added it"}
	errTooLarge   = fmt.Errorf("it is over the limit of %s; if it is a log, cut the dump out of it", humanize.IBytes(bundle.MaxFileSize))
)

func (s *scanner) scan(ctx context.Context, name string) (*input, error) {
	onDisk, within, err := locate(name)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(onDisk)
	if err != nil {
		return nil, err
	}
	in := &input{root: onDisk, only: within, files: memfs.New()}
	switch {
	case info.IsDir():
		err = s.scanFolder(ctx, in)
	case !info.Mode().IsRegular():
		err = errors.New("it is a pipe or a device: save it to a file first")
	case isArchive(onDisk):
		err = s.scanArchiveFile(ctx, in)
	default:
		in.root, in.only = filepath.Dir(onDisk), strings.ToValidUTF8(filepath.Base(onDisk), "?")
		err = s.add(ctx, in, entry{in.only, info.Size(), func() (io.ReadCloser, error) { return os.Open(onDisk) }})
	}
	if err == nil && within != "" && in.files.Len() == 0 {
		err = fmt.Errorf("it has no %s", within)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", onDisk, err)
	}
	return in, nil
}

// scanFolder follows no link, and passes over hidden folders such as .git.
func (s *scanner) scanFolder(ctx context.Context, in *input) error {
	root, err := filepath.EvalSymlinks(in.root)
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(file string, d fs.DirEntry, problem error) error {
		name, err := filepath.Rel(root, file)
		if err != nil || name == "." {
			return errors.Join(err, problem)
		}
		e := entry{name: strings.ToValidUTF8(filepath.ToSlash(name), "?")}
		switch {
		case problem != nil:
			in.addGap(bundle.FileUnreadable, "Skipped a folder in it: %v.", problem)
			return nil
		case d.IsDir() && strings.HasPrefix(d.Name(), "."):
			return fs.SkipDir
		case d.IsDir():
			return errors.Join(ctx.Err(), s.addEntries(1))
		}
		if info, err := d.Info(); err == nil && info.Mode().IsRegular() {
			e.size, e.open = info.Size(), func() (io.ReadCloser, error) { return os.Open(file) }
		}
		if err := s.addEntries(1); err != nil {
			return err
		}
		return s.add(ctx, in, e)
	})
}

// add fails only if ctx ends or a limit is passed. Any other trouble costs just the file.
func (s *scanner) add(ctx context.Context, in *input, e entry) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	content, err := s.read(e, e.name == in.only)
	if isOverLimit(err) {
		return err
	}
	before := in.files.Len()
	switch replaced, err := in.files.Add(e.name, memfs.File{Content: content, Size: e.size, Err: err}); {
	case err != nil:
		in.addGap(bundle.FileForeign, "Skipped its entry %q: %v.", e.name, err)
	case replaced:
		in.addGap(bundle.FileForeign, "It has %q more than once. The last is read.", e.name)
	}
	s.unpacked += e.size
	// An entry's name can imply many folders, and each takes memory too.
	const perEntry = 500
	return s.hold(int64(len(e.name) + perEntry*(in.files.Len()-before)))
}

// read returns a file's content if that may matter, or else why it does not.
func (s *scanner) read(e entry, named bool) ([]byte, error) {
	switch {
	case e.open == nil:
		return nil, errNotRegular
	case !named && bundle.DesktopPart(e.name) != "":
		return nil, errDesktop
	}
	file, err := e.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	head := s.head[:min(e.size, evidence.HeadSize)]
	if _, err := io.ReadFull(file, head); err != nil {
		return nil, err
	}
	readRest := func() ([]byte, error) {
		content := make([]byte, e.size)
		if _, err := io.ReadFull(file, content[copy(content, head):]); err != nil {
			return nil, err
		}
		// A zip's reader checks the checksum only when it meets the end.
		_, err := io.Copy(io.Discard, io.LimitReader(file, 1))
		return content, err
	}

	why := evidence.Sniff(head)
	switch wanted := why == nil || named || bundle.MayBelongToRun(e.name); {
	case wanted && e.size > bundle.MaxFileSize && why != nil && why.Notable:
		return nil, why
	case wanted && e.size > bundle.MaxFileSize:
		return nil, errTooLarge
	case wanted:
		if err := s.hold(e.size); err != nil {
			return nil, err
		}
		return readRest()
	case e.size > bundle.MaxFileSize || e.size <= evidence.HeadSize && !bytes.HasPrefix(head, []byte(evidence.GzipMagic)):
		return nil, why
	case !s.searchesLogs || s.searched > maxSearched:
		s.sawLongFile = true
		return nil, why
	}
	content, err := readRest()
	if err != nil {
		return nil, err
	}
	unpacked, err := evidence.Unwrap(content)
	if s.searched += int64(len(unpacked)); err != nil || evidence.Sniff(unpacked) != nil {
		return nil, why
	}
	return content, s.hold(e.size)
}
