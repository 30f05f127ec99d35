package hostdir

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	// maxAdoptedPath and maxAdoptedName leave room below the limits of file systems and buckets.
	maxAdoptedPath = 240
	maxAdoptedName = 200
	// listingSize is the most that an adopted file adds to the manifest, but for JSON's escapes.
	listingSize = 512
	// overshoot is how many times its quota of entries is looked at when adopting.
	overshoot = 50
)

// ErrOverQuota means that a scratch directory holds more than it may.
var ErrOverQuota = errors.New("it wrote too much")

// Quota bounds a scratch directory.
type Quota struct {
	Bytes int64
	// Entries counts files, directories and all else.
	Entries int
}

// Scratch is a hidden directory in which another program writes. What it holds counts
// against the folder's room, and reaches the manifest only through Adopt. It is not
// safe for concurrent use.
type Scratch struct {
	folder *Folder
	// name is the directory within the folder that Adopt fills.
	name  string
	dir   string
	quota Quota
	// held is how much of the folder's room it has taken.
	held int64
	// floor is the free space on the disk below which the program must stop.
	floor   int64
	created time.Time
}

// Scratch makes a scratch directory with these subdirectories. The caller must Close it.
func (f *Folder) Scratch(name string, quota Quota, subdirs ...string) (*Scratch, error) {
	free, total, err := f.dir.space(f.dir.root.Name())
	if err != nil {
		return nil, err
	}
	s := &Scratch{folder: f, name: name, dir: unfinishedName(f.join(name)), quota: quota, floor: free - diskRoom(free, total), created: time.Now()}
	for _, subdir := range subdirs {
		if err := f.dir.makeDirs(path.Join(s.dir, subdir)); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// Path returns the absolute path of something in the directory.
func (s *Scratch) Path(name string) string {
	relative := filepath.Join(s.folder.dir.root.Name(), s.dir, name)
	absolute, _ := filepath.Abs(relative)
	return cmp.Or(absolute, relative)
}

// Measure accounts for what has been written. After an error the program must stop.
func (s *Scratch) Measure() error {
	entries := s.list(s.dir, s.quota.Entries+1)
	var size int64
	for _, e := range entries {
		size += min(e.size(), s.quota.Bytes)
	}
	if more := min(size, s.quota.Bytes) - s.held; more > 0 {
		if err := s.folder.take(more); err != nil {
			return err
		}
		s.held += more
	}
	switch {
	case len(entries) > s.quota.Entries:
		return fmt.Errorf("%w: the limit is %d files", ErrOverQuota, s.quota.Entries)
	case size >= s.quota.Bytes:
		return fmt.Errorf("%w: the limit is %s", ErrOverQuota, Size(s.quota.Bytes))
	}
	// This also sees what a listing does not, such as files that are deleted but open.
	if free, _, err := s.folder.dir.space(s.folder.dir.root.Name()); err == nil && free < s.floor {
		return fmt.Errorf("%w: the disk is down to %s", ErrFull, Size(free))
	}
	return nil
}

// Adopt makes the regular files below subdir files of the folder, once the program has
// ended. Past the quota it keeps the oldest files, and cuts the largest. A file whose
// name is unsafe or reserved is renamed. It returns the new paths, and how many links,
// devices and the like it left out.
func (s *Scratch) Adopt(subdir string, reserved ...string) (adopted []string, skipped int, err error) {
	top := path.Join(s.dir, subdir)
	files := slices.DeleteFunc(s.list(top, overshoot*s.quota.Entries), func(e entry) bool {
		if !e.Mode().IsRegular() && !e.IsDir() {
			skipped++
		}
		return !e.Mode().IsRegular()
	})
	slices.SortStableFunc(files, func(a, b entry) int { return a.ModTime().Compare(b.ModTime()) })
	files = files[:min(len(files), s.quota.Entries)]
	slices.SortStableFunc(files, func(a, b entry) int { return cmp.Compare(a.size(), b.size()) })

	left := s.quota.Bytes
	for _, file := range files {
		if left == 0 {
			break
		}
		name := path.Join(s.name, safePath(strings.TrimPrefix(file.path, top+"/"), reserved))
		size := min(file.size(), left)
		left -= size
		kept, moveErr := s.move(file, name, size)
		if kept {
			adopted = append(adopted, name)
		}
		err = cmp.Or(err, moveErr)
	}
	return adopted, skipped, err
}

// move copies rather than renames. The original may have another owner, a hard link
// from elsewhere on the node, or a writer that could not be killed.
func (s *Scratch) move(from entry, name string, size int64) (kept bool, err error) {
	root := s.folder.dir.root
	source, err := root.Open(from.path)
	if err != nil {
		return false, err
	}
	defer source.Close()
	if opened, err := source.Stat(); err != nil || !os.SameFile(opened, from.FileInfo) {
		return false, cmp.Or(err, fmt.Errorf("%s was replaced", name))
	}
	s.giveBack(size + listingSize)
	if err := s.folder.takeForManifest(listingSize); err != nil {
		return false, err
	}
	file, err := s.folder.Create(name)
	if err != nil {
		return false, err
	}
	defer file.Discard()
	_, cut := io.Copy(file, io.LimitReader(source, size))
	file.taken = Since(s.created)
	if err := file.Commit(); err != nil {
		return false, err
	}
	_ = root.Remove(from.path) // Close tries again.
	return true, cut
}

// Close removes the directory and all that is still in it.
func (s *Scratch) Close() error {
	if err := s.folder.dir.root.RemoveAll(s.dir); err != nil {
		return err
	}
	s.giveBack(s.held)
	return nil
}

func (s *Scratch) giveBack(n int64) {
	n = min(n, s.held)
	s.held -= n
	s.folder.release(n)
}

// takeForManifest sets room aside that Seal gives back.
func (f *Folder) takeForManifest(n int64) error {
	if err := f.take(n); err != nil {
		return err
	}
	f.listing.Add(n)
	return nil
}

type entry struct {
	fs.FileInfo
	path string
}

func (e entry) size() int64 {
	if !e.Mode().IsRegular() {
		return 0
	}
	return e.Size()
}

// list returns up to most entries below top, through no link. The program may be
// changing them, so it passes over what it cannot read.
func (s *Scratch) list(top string, most int) (entries []entry) {
	d := s.folder.dir
	if d.checkDirs(top) != nil {
		return nil
	}
	for pending := []string{top}; len(pending) > 0 && len(entries) < most; pending = pending[1:] {
		// The dot makes this fail, where it would block, on a directory that has become a FIFO.
		dir, err := d.root.Open(pending[0] + "/.")
		if err != nil {
			continue
		}
		infos, _ := dir.Readdir(most - len(entries))
		dir.Close()
		for _, info := range infos {
			e := entry{info, path.Join(pending[0], info.Name())}
			if entries = append(entries, e); e.IsDir() {
				pending = append(pending, e.path)
			}
		}
	}
	return entries
}

// safePath returns a path that artifact.CheckPath accepts, and that is neither hidden nor
// reserved. A name that has to change gets a hash of the original, so that no two meet.
func safePath(original string, reserved []string) string {
	names := strings.Split(original, "/")
	for i, name := range names {
		if safe := safeName(name); safe != name || i == 0 && slices.Contains(reserved, name) {
			names[i] = withHash(safe, name)
		}
	}
	if safe := path.Join(names...); len(safe) <= maxAdoptedPath {
		return safe
	}
	return withHash(safeName(path.Base(original)), original)
}

func safeName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r == '\\' || r == utf8.RuneError || !unicode.IsPrint(r) {
			return '_'
		}
		return r
	}, name)
	if rest, hidden := strings.CutPrefix(name, "."); hidden {
		name = "_" + rest
	}
	return strings.ToValidUTF8(name[:min(len(name), maxAdoptedName)], "")
}

func withHash(name, original string) string {
	sum, extension := sha256.Sum256([]byte(original)), path.Ext(name)
	return fmt.Sprintf("%s-%x%s", strings.TrimSuffix(name, extension), sum[:4], extension)
}
