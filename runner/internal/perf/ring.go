//go:build linux

package perf

import (
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ring is one CPU's event, and the memory into which the kernel writes its records.
type ring struct {
	fd      int
	mapped  []byte
	control *unix.PerfEventMmapPage
	data    []byte
	// heard says that there was a record since the last call of stopped, and count is the event's clock at that call.
	heard bool
	count uint64
}

// rawRecord is where a record is in a buffer.
type rawRecord struct {
	time       uint64
	start, end int
}

func openRing(cpu int, period time.Duration, size int, skipIdle bool) (*ring, error) {
	// Most virtual machines have no hardware counters, and every kernel has this clock.
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Sample: uint64(period.Nanoseconds()),
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_CALLCHAIN,
		Bits: unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitTask |
			unix.PerfBitSampleIDAll | unix.PerfBitUseClockID,
		Clockid: unix.CLOCK_MONOTONIC,
	}
	attr.Size = uint32(unsafe.Sizeof(attr))
	if skipIdle {
		attr.Bits |= unix.PerfBitExcludeIdle
	}
	const everyProcess, noGroup = -1, -1
	fd, err := unix.PerfEventOpen(&attr, everyProcess, cpu, noGroup, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, explainRefusal(err)
	}
	page := unix.Getpagesize()
	mapped, err := unix.Mmap(fd, 0, page+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("the kernel gave no locked memory for the samples of CPU %d: %w", cpu, err)
	}
	return &ring{fd: fd, mapped: mapped, control: (*unix.PerfEventMmapPage)(unsafe.Pointer(&mapped[0])), data: mapped[page:]}, nil
}

// drain moves the records from up to a time into a buffer.
func (r *ring) drain(until uint64, records []rawRecord, buffer []byte) ([]rawRecord, []byte) {
	head, tail := atomic.LoadUint64(&r.control.Data_head), r.control.Data_tail
	for tail < head {
		// Records are aligned to 8 bytes, so the end of the ring never cuts a header in two.
		at := int(tail % uint64(len(r.data)))
		size := int(binary.NativeEndian.Uint16(r.data[at+sizeAt:]))
		if size < headerSize+trailerSize || uint64(size) > head-tail {
			tail = head // No kernel writes this, and nothing after it could be trusted.
			break
		}
		start, beforeWrap := len(buffer), min(size, len(r.data)-at)
		buffer = append(append(buffer, r.data[at:at+beforeWrap]...), r.data[:size-beforeWrap]...)
		when := timeOf(buffer[start:])
		if when > until {
			buffer = buffer[:start]
			break
		}
		records, r.heard = append(records, rawRecord{when, start, len(buffer)}), true
		tail += uint64(size)
	}
	atomic.StoreUint64(&r.control.Data_tail, tail)
	return records, buffer
}

// stopped reports whether the event's clock has stood still since the last call. Reading that
// interrupts the CPU, so it is done only for a silent ring.
func (r *ring) stopped() bool {
	if r.heard {
		r.heard = false
		return false
	}
	var count [8]byte
	if n, _ := unix.Read(r.fd, count[:]); n != len(count) {
		return true
	}
	before := r.count
	r.count = binary.NativeEndian.Uint64(count[:])
	return r.count == before
}

func (r *ring) close() {
	_ = unix.Munmap(r.mapped) // It fails only for memory that is not mapped.
	unix.Close(r.fd)
}
