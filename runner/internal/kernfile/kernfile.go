//go:build linux

// Package kernfile reads the small files of /proc and /sys by the thousand. It makes three
// system calls for a file where the package os makes eight, and allocates next to nothing.
package kernfile

import (
	"bytes"
	"encoding/binary"
	"iter"

	"golang.org/x/sys/unix"
)

// Dir is an open directory. Nothing can be read from one that failed to open.
type Dir int

// None is a Dir that is not open.
const None Dir = -1

// Open opens a directory by its path.
func Open(path string) (Dir, error) { return Dir(unix.AT_FDCWD).Open(path) }

// Open opens a directory below d.
func (d Dir) Open(name string) (Dir, error) {
	fd, err := unix.Openat(int(d), name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return None, err
	}
	return Dir(fd), nil
}

// Close closes d, if it is open.
func (d Dir) Close() {
	if d != None {
		_ = unix.Close(int(d)) // Nothing was written.
	}
}

// Read returns the start of a file in buf, or nothing if it cannot be read. It is for a file that
// the kernel makes in one piece.
func (d Dir) Read(name string, buf []byte) []byte {
	fd, err := unix.Openat(int(d), name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	n, _ := unix.Read(fd, buf)
	return buf[:max(n, 0)]
}

// Read is [Dir.Read] by path.
func Read(path string, buf []byte) []byte { return Dir(unix.AT_FDCWD).Read(path, buf) }

// Stream passes a file of any length to use, piece by piece, until that returns false.
func (d Dir) Stream(name string, use func(piece []byte) bool) {
	fd, err := unix.Openat(int(d), name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	for {
		if n, _ := unix.Read(fd, buf[:]); n <= 0 || !use(buf[:n]) {
			return
		}
	}
}

// ReadAll returns a file, or about its first most bytes.
func (d Dir) ReadAll(name string, most int) (content []byte) {
	d.Stream(name, func(piece []byte) bool {
		content = append(content, piece...)
		return len(content) < most
	})
	return content
}

// ReadAll is [Dir.ReadAll] by path.
func ReadAll(path string, most int) []byte { return Dir(unix.AT_FDCWD).ReadAll(path, most) }

// Number returns the number that a file begins with, or 0.
func (d Dir) Number(name string) int64 {
	var buf [64]byte
	return Number(d.Read(name, buf[:]))
}

// Link returns where a link leads, in buf, or nothing.
func (d Dir) Link(name string, buf []byte) []byte {
	n, _ := unix.Readlinkat(int(d), name, buf)
	return buf[:max(n, 0)]
}

// Entry is an entry of a directory.
type Entry struct {
	Name string
	// Type is like unix.DT_DIR. A few file systems give unix.DT_UNKNOWN.
	Type byte
}

// Entries lists a directory, in no order. It can be called once for each time that d was opened.
func (d Dir) Entries() iter.Seq[Entry] {
	const lengthAt, typeAt, nameAt = 16, 18, 19 // The layout of linux_dirent64.
	return func(yield func(Entry) bool) {
		buf := buffers.Get().(*buffer)
		defer buffers.Put(buf)
		for {
			n, _ := unix.Getdents(int(d), buf[:])
			if n <= 0 {
				return
			}
			for rest := buf[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[lengthAt:]):] {
				name, _, _ := bytes.Cut(rest[nameAt:], []byte{0})
				if string(name) != "." && string(name) != ".." && !yield(Entry{string(name), rest[typeAt]}) {
					return
				}
			}
		}
	}
}

// Folders returns the names of the directories in the one at a path.
func Folders(path string) []string {
	dir, _ := Open(path) // One that is gone has none.
	defer dir.Close()
	return dir.Folders()
}

// Folders returns the names of the directories in d.
func (d Dir) Folders() (names []string) {
	for entry := range d.Entries() {
		if entry.Type == unix.DT_DIR || entry.Type == unix.DT_UNKNOWN {
			names = append(names, entry.Name)
		}
	}
	return names
}

// HasFolders is false if d is known to hold no directory. It is true where the file system does not count them.
func (d Dir) HasFolders() bool {
	var stat unix.Stat_t
	return unix.Fstat(int(d), &stat) == nil && stat.Nlink != 2
}
