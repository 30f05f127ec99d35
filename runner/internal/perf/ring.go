//go:build linux

package perf

import (
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ring is one CPU's samples, in the memory into which the kernel writes them.
type ring struct {
	event
	// bell is nil with UserStacksOnly.
	bell *bell
	data []byte
	// heard says that there was a record since the last call of stopped, and count is the event's clock at that call.
	heard bool
	count uint64
}

// rawRecord is where a record is in a buffer.
type rawRecord struct {
	time       uint64
	start, end int
}

func (s *Sampler) openRing(cpu int) (*ring, error) {
	// Most virtual machines have no hardware counters, and every kernel has this clock.
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Sample: uint64(s.Period.Nanoseconds()),
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_CALLCHAIN,
		Bits: unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitTask |
			unix.PerfBitSampleIDAll | unix.PerfBitUseClockID,
		Clockid: unix.CLOCK_MONOTONIC,
	}
	if s.options.UserStacksOnly {
		attr.Bits |= unix.PerfBitExcludeIdle | unix.PerfBitExcludeCallchainKernel
	}
	samples, err := openEvent(attr, cpu, s.ringBytes, unix.PROT_READ|unix.PROT_WRITE)
	if err != nil {
		return nil, err
	}
	r := &ring{event: samples, data: samples.mapped[unix.Getpagesize():]}
	if s.options.UserStacksOnly {
		return r, nil
	}
	if r.bell, err = openBell(cpu, s.bells); err != nil {
		samples.close()
		return nil, err
	}
	return r, nil
}

// event is an open perf event, with a page of control and then its records.
type event struct {
	fd      int
	mapped  []byte
	control *unix.PerfEventMmapPage
}

func openEvent(attr unix.PerfEventAttr, cpu, size, protection int) (event, error) {
	const everyProcess, noGroup = -1, -1
	attr.Size = uint32(unsafe.Sizeof(attr))
	fd, err := unix.PerfEventOpen(&attr, everyProcess, cpu, noGroup, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return event{}, explainRefusal(err)
	}
	mapped, err := unix.Mmap(fd, 0, unix.Getpagesize()+size, protection, unix.MAP_SHARED)
	if err != nil {
		unix.Close(fd)
		return event{}, fmt.Errorf("the kernel gave no locked memory for the samples of CPU %d: %w", cpu, err)
	}
	return event{fd, mapped, (*unix.PerfEventMmapPage)(unsafe.Pointer(&mapped[0]))}, nil
}

func (e event) close() {
	_ = unix.Munmap(e.mapped) // It fails only for memory that is not mapped.
	unix.Close(e.fd)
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
	r.event.close()
	if r.bell != nil {
		r.bell.close()
	}
}
