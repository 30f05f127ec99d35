//go:build linux

package nodecpu

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/runner/internal/symbols"
)

const (
	maxPrograms = 512
	// maxTableBytes bounds the tables of all programs. A kubelet's takes about 0.6 MiB.
	maxTableBytes = 4 << 20
)

// programs are the host's executables and libraries. Nothing else in the runner opens a sampled
// process's files. Each stays open, so it can be read after it was replaced on disk.
type programs struct {
	inspector  *inspector
	byFile     map[fileID]*program
	tableBytes int
}

type program struct {
	inspector *inspector
	file      *os.File
	// opened is the file as it was then.
	opened os.FileInfo
	// table is nil until loaded, and stays so for a file that gives no names.
	table  *symbols.Program
	loaded bool
	frames map[symbols.Function]frameID
	// used says that it was asked for since forgetOverwritten.
	used, hung bool
}

func newPrograms(inspector *inspector) *programs {
	return &programs{inspector: inspector, byFile: map[fileID]*program{}}
}

// of returns the file of a process's mapping, or nil unless that is known to be the host's.
func (ps *programs) of(p *process, m *mapping) *program {
	if known := ps.byFile[m.file]; known != nil {
		known.used = true
		return known
	}
	// A file in memory would be kept there.
	if m.triedBy == p.pid || m.file.inode == 0 || strings.HasPrefix(m.file.path, "/memfd:") || len(ps.byFile) >= maxPrograms {
		return nil
	}
	in, pid, owner, memory := ps.inspector, p.pid, p.Owner, *m
	throughProcess := p.side == ofHost && !p.hung && !m.selfCopy
	opened, _ := guarded(in, m.file.path, func() *program {
		if throughProcess {
			if opened := in.openMapped(pid, memory); opened != nil {
				if in.sideOf(pid, owner) == ofHost { // It may have become a workload since it was inspected.
					return opened
				}
				opened.file.Close()
			}
		}
		// A workload chooses the paths that it sees, so only some can be taken at their word.
		if throughProcess || in.inHostFolder(memory.file.path) {
			return in.openIfSame(in.node.Resolve(memory.file.path), memory.file)
		}
		return nil
	})
	if opened == nil {
		m.triedBy = pid
	} else {
		ps.byFile[m.file] = opened
	}
	return opened
}

// openMapped opens the very file that a live process has mapped, in whichever container, even if it was deleted.
func (in *inspector) openMapped(pid int, m mapping) *program {
	if opened := in.open(fmt.Sprintf("%s/map_files/%x-%x", in.folder(pid), m.start, m.end)); opened != nil {
		return opened
	}
	// The loader trims some mappings after the kernel has told of them.
	return in.openIfSame(in.folder(pid)+"/exe", m.file)
}

func (in *inspector) openIfSame(name string, want fileID) *program {
	have := identify(name)
	if have.inode != want.inode {
		return nil
	}
	// These two give stat another device than they give a mapping.
	var fs unix.Statfs_t
	if have.device != want.device && (unix.Statfs(name, &fs) != nil || fs.Type != unix.OVERLAYFS_SUPER_MAGIC && fs.Type != unix.BTRFS_SUPER_MAGIC) {
		return nil
	}
	return in.open(name)
}

func (in *inspector) open(name string) *program {
	// Opening a device can have effects.
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil
	}
	return &program{inspector: in, file: file, opened: info, frames: map[symbols.Function]frameID{}, used: true}
}

// tableOf returns nil for a program that gives no names.
func (ps *programs) tableOf(p *program) *symbols.Program {
	if !p.loaded && ps.tableBytes < maxTableBytes {
		if table, err := symbols.ReadProgram(p); err == nil && ps.tableBytes+table.Size() <= maxTableBytes {
			p.table = table
			ps.tableBytes += table.Size()
		}
		p.loaded = true
	}
	return p.table
}

var errHung = errors.New("the file does not answer")

// ReadAt reads the file with a deadline.
func (p *program) ReadAt(into []byte, offset int64) (int, error) {
	type result struct {
		data []byte
		err  error
	}
	if p.hung {
		return 0, errHung
	}
	// What is in the page cache needs no deadline, which costs more than the read itself.
	if n, _ := unix.Preadv2(int(p.file.Fd()), [][]byte{into}, offset, unix.RWF_NOWAIT); n == len(into) {
		return n, nil
	}
	file, size := p.file, len(into)
	read, returned := guarded(p.inspector, file.Name(), func() result {
		data := make([]byte, size) // A read that returns late must not write into the caller's.
		n, err := file.ReadAt(data, offset)
		return result{data[:n], err}
	})
	if p.hung = !returned; p.hung {
		return 0, errHung
	}
	return copy(into, read.data), read.err
}

// forgetOverwritten drops the programs in use whose file has new content under the same inode, as cp leaves it.
func (ps *programs) forgetOverwritten() {
	for id, p := range ps.byFile {
		if !p.used || p.hung {
			continue
		}
		now, returned := guarded(ps.inspector, p.file.Name(), func() os.FileInfo {
			info, _ := p.file.Stat() // Then there is nothing to compare.
			return info
		})
		if p.used, p.hung = false, !returned; now != nil && (now.Size() != p.opened.Size() || !now.ModTime().Equal(p.opened.ModTime())) {
			if p.table != nil {
				ps.tableBytes -= p.table.Size()
			}
			delete(ps.byFile, id)
			go p.file.Close()
		}
	}
}

// close does not wait, as closing a file on a dead mount can hang too.
func (ps *programs) close() {
	all := ps.byFile
	ps.byFile = nil
	go func() {
		for _, p := range all {
			if p.hung {
				defer p.file.Close() // It must not hold up the others.
			} else {
				p.file.Close()
			}
		}
	}()
}
