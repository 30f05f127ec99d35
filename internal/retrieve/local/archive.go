package local

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// tarBlock is the size of a tar's header.
const tarBlock = 512

// isArchive goes by a regular file's content. A gzipped file may as well be a profile.
func isArchive(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	_, isTar := tarStream(file)
	return isTar || isZip(file)
}

func isZip(file io.ReaderAt) bool {
	var start [4]byte
	_, err := file.ReadAt(start[:], 0)
	return err == nil && (string(start[:]) == "PK\x03\x04" || string(start[:]) == "PK\x05\x06")
}

// tarStream returns a file's bytes, unpacked if they are gzipped, and whether they are a tar archive.
func tarStream(file io.Reader) (io.Reader, bool) {
	stream := bufio.NewReaderSize(file, evidence.HeadSize)
	if start, _ := stream.Peek(len(evidence.GzipMagic)); bytes.Equal(start, []byte(evidence.GzipMagic)) {
		unpacked, err := gzip.NewReader(stream)
		if err != nil {
			return nil, false
		}
		stream = bufio.NewReaderSize(unpacked, evidence.HeadSize)
	}
	header, _ := stream.Peek(tarBlock) // Less than a header is no archive.
	return stream, evidence.StartsAsTar(header)
}

func (s *scanner) scanArchiveFile(ctx context.Context, in *input) error {
	file, err := os.Open(in.root)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return s.scanArchive(ctx, in, file, info.Size())
}

func (s *scanner) scanArchive(ctx context.Context, in *input, file io.ReaderAt, size int64) error {
	if in.archived = true; isZip(file) {
		return s.scanZip(ctx, in, file, size)
	}
	stream, isTar := tarStream(io.NewSectionReader(file, 0, size))
	if !isTar {
		return errors.New("it is not a tar or zip archive")
	}
	return s.scanTar(ctx, in, &meter{ctx: ctx, stream: stream, packed: size})
}

// scanTar keeps what comes before any damage, as a download that broke off may still have the profiles.
func (s *scanner) scanTar(ctx context.Context, in *input, stream *meter) error {
	archive := tar.NewReader(stream)
	var claimed uint64
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// The checksum of gzip comes after the archive's padding.
			if _, err = io.Copy(io.Discard, stream); err == nil || errors.Is(err, gzip.ErrHeader) {
				return nil
			}
		}
		if isOverLimit(err) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			in.addGap(bundle.FileUnreadable, "It is cut short or damaged (%v), so files may be missing or wrong.", err)
			return nil
		}
		claimed += uint64(max(header.Size, 0))
		if err := errors.Join(checkUnpacked(stream.packed, claimed), s.addEntries(1)); err != nil {
			return err
		}
		e := entry{name: header.Name}
		switch header.Typeflag {
		case tar.TypeDir, tar.TypeXGlobalHeader:
			continue
		case tar.TypeReg, tar.TypeGNUSparse:
			e.size, e.open = header.Size, func() (io.ReadCloser, error) { return io.NopCloser(archive), nil }
		}
		if err := s.addFromArchive(ctx, in, e); err != nil {
			return err
		}
	}
}

// meter ends a stream with ctx, and past the limits. A tar's headers alone do not tell how long it is.
type meter struct {
	ctx    context.Context
	stream io.Reader
	packed int64
	read   uint64
}

func (m *meter) Read(into []byte) (int, error) {
	if err := errors.Join(m.ctx.Err(), checkUnpacked(m.packed, m.read)); err != nil {
		return 0, err
	}
	n, err := m.stream.Read(into)
	m.read += uint64(n)
	return n, err
}

// scanZip checks the limits against the list of entries before it unpacks any. The reader holds each to its listed size.
func (s *scanner) scanZip(ctx context.Context, in *input, file io.ReaderAt, size int64) error {
	limited := &zipFile{ReaderAt: file, listing: true}
	archive, err := zip.NewReader(limited, size)
	if isOverLimit(err) {
		return err
	} else if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return fmt.Errorf("it is cut short or damaged: %w", err)
	}
	limited.listing = false
	if err := s.addEntries(len(archive.File)); err != nil {
		return err
	}
	var claimed uint64
	for _, f := range archive.File {
		const encrypted = 1
		if f.Flags&encrypted != 0 {
			return errors.New("it has a password: unpack it, and name the folder")
		}
		claimed += min(f.UncompressedSize64, maxUnpacked+1)
		if err := checkUnpacked(size, claimed); err != nil {
			return err
		}
	}
	for _, f := range archive.File {
		e := entry{name: f.Name}
		// Windows marks a folder only by the backslash at its end.
		if f.Mode().IsDir() || strings.HasSuffix(f.Name, `\`) {
			continue
		} else if f.Mode().IsRegular() {
			e.size, e.open = int64(f.UncompressedSize64), f.Open
		}
		if err := s.addFromArchive(ctx, in, e); err != nil {
			return err
		}
	}
	return nil
}

// zipFile limits how much is read while the entries are listed.
type zipFile struct {
	io.ReaderAt
	listing bool
	listed  int
}

func (z *zipFile) ReadAt(into []byte, offset int64) (int, error) {
	if z.listing {
		if z.listed += len(into); z.listed > maxZipDirectory {
			return 0, limitError(fmt.Sprintf("its list of files is over the limit of %d MiB: unpack the profiles alone", maxZipDirectory>>20))
		}
	}
	return z.ReaderAt.ReadAt(into, offset)
}

func (s *scanner) addFromArchive(ctx context.Context, in *input, e entry) error {
	name, err := entryName(e.name)
	if err != nil {
		in.addGap(bundle.FileForeign, "Skipped its entry %.200q: %v.", e.name, err)
		return nil
	}
	if e.name = name; in.only != "" && name != in.only && !strings.HasPrefix(name, in.only+"/") {
		return nil
	}
	return s.add(ctx, in, e)
}

// absoluteStart matches what makes a path absolute, on any system.
var absoluteStart = regexp.MustCompile(`^(?:[A-Za-z]:)?/+`)

// entryName returns an entry's place within its archive. As tar and unzip do, it takes an absolute path as relative.
func entryName(listed string) (string, error) {
	name := absoluteStart.ReplaceAllString(strings.ReplaceAll(strings.ToValidUTF8(listed, "?"), `\`, "/"), "")
	switch {
	case len(name) > maxName || strings.Count(name, "/") > maxDepth:
		return "", fmt.Errorf("its path is over the limit of %d bytes, or of %d folders", maxName, maxDepth)
	case slices.Contains(strings.Split(name, "/"), ".."):
		return "", errors.New("its path has .. in it")
	}
	return path.Clean(name), nil
}
