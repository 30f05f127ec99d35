//go:build linux

package perf

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// Record is a *Sample, a Fork, a Name, a Mapping, an Exit, a Lost or a Throttled.
type Record interface{ record() }

// What stands in place of a sample's PID.
const (
	// NoPID is an idle CPU, or a process outside this one's PID namespace.
	NoPID = 0
	// Reaped is a process in its last moments, which has given up its PID.
	Reaped = -1
)

// Sample is what one CPU was doing.
type Sample struct {
	PID int
	// Kernel and User are the stack's addresses, innermost first. The first of each is
	// an instruction, and the others are where calls return to.
	Kernel, User []uint64
}

// Fork is the start of a process, which runs its parent's program.
type Fork struct{ PID, Parent int }

// Name is a process's new name. With Exec it has started another program, whose Mappings follow.
type Name struct {
	PID  int
	Name string
	Exec bool
}

// Mapping is executable memory that a process has added.
type Mapping struct {
	PID        int
	Start, End uint64
	// Offset is where Start is in the file.
	Offset        uint64
	Device, Inode uint64
	// Path is as the process sees it. Memory with no file has a name such as [vdso] or //anon.
	Path string
}

// Exit is the end of a process's first thread. Samples of it can still follow.
type Exit struct{ PID int }

// Lost counts records of any kind that found a ring full.
type Lost struct{ Count uint64 }

// Throttled says that the kernel paused a CPU's sampling, as it took too much time.
type Throttled struct{}

func (*Sample) record()   {}
func (Fork) record()      {}
func (Name) record()      {}
func (Mapping) record()   {}
func (Exit) record()      {}
func (Lost) record()      {}
func (Throttled) record() {}

// ProcessOf returns the PID that a Fork, a Name, a Mapping or an Exit is about, and else NoPID.
func ProcessOf(record Record) int {
	switch record := record.(type) {
	case Fork:
		return record.PID
	case Name:
		return record.PID
	case Mapping:
		return record.PID
	case Exit:
		return record.PID
	default:
		return NoPID
	}
}

// The layouts here are those of perf_event_open(2), for the attributes that openRing sets.
const (
	headerSize, miscAt, sizeAt = 8, 4, 6
	// trailerSize is that of the PID, thread and time that end every record but a sample, which begins with them.
	trailerSize = 16
)

// fields reads a record's numbers by their offset. One beyond its end is 0.
type fields []byte

func (f fields) u32(at int) uint32 {
	if at+4 > len(f) {
		return 0
	}
	return binary.NativeEndian.Uint32(f[at:])
}

func (f fields) u64(at int) uint64 {
	if at+8 > len(f) {
		return 0
	}
	return binary.NativeEndian.Uint64(f[at:])
}

func (f fields) pid(at int) int { return int(int32(f.u32(at))) }

func (f fields) text(at int) string { return unix.ByteSliceToString(f[min(at, len(f)):]) }

func timeOf(record fields) uint64 {
	if record.u32(0) == unix.PERF_RECORD_SAMPLE {
		return record.u64(headerSize + 8)
	}
	return record.u64(len(record) - 8)
}

// decode returns nil for a record that is of no use, such as one about a thread. It reuses sample.
func decode(record fields, sample *Sample) Record {
	body := record[headerSize:]
	pid := body.pid(0)
	switch record.u32(0) {
	case unix.PERF_RECORD_SAMPLE:
		sample.PID = pid
		sample.splitChain(body[min(24, len(body)):])
		return sample
	case unix.PERF_RECORD_FORK:
		if pid > 0 && pid == body.pid(8) {
			return Fork{PID: pid, Parent: body.pid(4)}
		}
	case unix.PERF_RECORD_EXIT:
		if pid > 0 && pid == body.pid(8) {
			return Exit{PID: pid}
		}
	case unix.PERF_RECORD_COMM:
		if pid > 0 && pid == body.pid(4) {
			return Name{PID: pid, Name: body.text(8), Exec: binary.NativeEndian.Uint16(record[miscAt:])&unix.PERF_RECORD_MISC_COMM_EXEC != 0}
		}
	case unix.PERF_RECORD_MMAP2:
		if pid > 0 {
			return Mapping{
				PID: pid, Start: body.u64(8), End: body.u64(8) + body.u64(16), Offset: body.u64(24),
				Device: unix.Mkdev(body.u32(32), body.u32(36)), Inode: body.u64(40), Path: body.text(64),
			}
		}
	case unix.PERF_RECORD_LOST:
		return Lost{Count: body.u64(8)}
	case unix.PERF_RECORD_THROTTLE:
		return Throttled{}
	}
	return nil
}

// splitChain reads a call chain, in which a marker comes before each part.
func (s *Sample) splitChain(chain fields) {
	s.Kernel, s.User = s.Kernel[:0], s.User[:0]
	var part int64
	for at := 0; at+8 <= len(chain); at += 8 {
		switch address := chain.u64(at); {
		case int64(address) < 0 && int64(address) >= unix.PERF_CONTEXT_MAX:
			part = int64(address)
		case part == unix.PERF_CONTEXT_KERNEL:
			s.Kernel = append(s.Kernel, address)
		case part == unix.PERF_CONTEXT_USER:
			s.User = append(s.User, address)
		}
	}
}
