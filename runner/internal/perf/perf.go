//go:build linux

// Package perf samples every CPU through the kernel's perf events. It gives the samples, and the
// processes' starts, programs and ends, in the order in which they happened. It names nothing.
package perf

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// fullRate is in samples a second on each CPU. It is not 100, so as not to keep step with timers.
	fullRate = 99
	// totalRate and totalRingBytes bound all CPUs together.
	totalRate      = 3400
	totalRingBytes = 4 << 20
	// The bounds of one CPU's ring. A sample takes up to 1 KiB.
	leastRingBytes, mostRingBytes = 16 << 10, 512 << 10
)

// Options say what to sample.
type Options struct {
	// CPUFolder is /sys/devices/system/cpu.
	CPUFolder string
	// UserStacksOnly leaves out idle CPUs and the kernel's part of each stack, and has Wait ignore the processes.
	UserStacksOnly bool
}

// Sampler has an event on each CPU that is online. It is for one goroutine.
type Sampler struct {
	// Period is the CPU time that one sample stands for.
	Period time.Duration
	// CPUs is how many the machine has, online or not.
	CPUs int

	options   Options
	ringBytes int
	rings     map[int]*ring
	// retired rings are of CPUs that went offline. They are closed once they have been read.
	retired []*ring
	// bells is an epoll set of each ring's bell.
	bells int
	// These are reused by each Read.
	unread []rawRecord
	bytes  []byte
}

// Open starts to sample. If the kernel refuses, the error says what it takes.
func Open(options Options) (*Sampler, error) {
	present, err := readCPUs(options.CPUFolder, "present")
	if err != nil {
		return nil, err
	}
	bells, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	_ = unix.SetNonblock(bells, true) // Without that, Wait only sleeps.
	s := &Sampler{CPUs: len(present), options: options, rings: map[int]*ring{}, bells: bells}
	s.Period, s.ringBytes = shareOf(len(present))
	if err := s.FollowCPUs(); err != nil {
		s.Close()
		return nil, err
	}
	if len(s.rings) == 0 {
		s.Close()
		return nil, errors.New("the kernel has perf events on none of its CPUs")
	}
	return s, nil
}

// shareOf returns what each of so many CPUs gets of the bounds.
func shareOf(cpus int) (period time.Duration, ringBytes int) {
	rate := min(fullRate, totalRate/cpus) | 1
	ringBytes = min(max(totalRingBytes/cpus, leastRingBytes, unix.Getpagesize()), mostRingBytes)
	return time.Second / time.Duration(rate), 1 << (bits.Len(uint(ringBytes)) - 1)
}

// FollowCPUs starts on the CPUs that have come online, and lets go of those that have left. Call it
// about once a second. After an error, the other CPUs are still sampled.
func (s *Sampler) FollowCPUs() (failure error) {
	online, err := readCPUs(s.options.CPUFolder, "online")
	if err != nil {
		return err
	}
	for cpu, r := range s.rings {
		// An event does not come back with its CPU, which may have left and returned since the last call.
		if !slices.Contains(online, cpu) || r.stopped() {
			s.retired = append(s.retired, r)
			delete(s.rings, cpu)
		}
	}
	for _, cpu := range online {
		if s.rings[cpu] != nil {
			continue
		}
		switch r, err := s.openRing(cpu); {
		case errors.Is(err, unix.ENODEV): // It has gone offline just now.
		case err != nil:
			failure = cmp.Or(failure, err)
		default:
			s.rings[cpu] = r
		}
	}
	return failure
}

// Read returns what has happened since the last call, oldest first. A record is valid until the next one.
func (s *Sampler) Read() iter.Seq[Record] {
	for _, r := range s.rings {
		if r.bell != nil {
			r.bell.heard = r.bell.head()
		}
	}
	// What happens while the rings are read is left for the next call. Otherwise a sample
	// from one CPU could come before the start of its program on a CPU that was read earlier.
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // That clock always exists.
	s.unread, s.bytes = s.unread[:0], s.bytes[:0]
	for _, r := range s.rings {
		s.unread, s.bytes = r.drain(uint64(now.Nano()), s.unread, s.bytes)
	}
	for _, r := range s.retired {
		s.unread, s.bytes = r.drain(uint64(now.Nano()), s.unread, s.bytes)
		r.close()
	}
	s.retired = nil
	slices.SortStableFunc(s.unread, func(a, b rawRecord) int { return cmp.Compare(a.time, b.time) })

	return func(yield func(Record) bool) {
		var sample Sample
		for _, raw := range s.unread {
			if record := decode(s.bytes[raw.start:raw.end], &sample); record != nil && !yield(record) {
				return
			}
		}
	}
}

// Close ends the sampling.
func (s *Sampler) Close() {
	for _, r := range s.rings {
		r.close()
	}
	for _, r := range s.retired {
		r.close()
	}
	unix.Close(s.bells)
	s.rings, s.retired, s.bells = nil, nil, -1
}

// explainRefusal adds to an error of perf_event_open what it means for a node.
func explainRefusal(err error) error {
	switch {
	case errors.Is(err, unix.EACCES), errors.Is(err, unix.EPERM):
		return fmt.Errorf("the kernel refused perf_event_open (%w). That takes root, and no lockdown, seccomp filter or security module that forbids it", err)
	case errors.Is(err, unix.ENOSYS), errors.Is(err, unix.ENOENT), errors.Is(err, unix.EOPNOTSUPP):
		return fmt.Errorf("the kernel, or a sandbox in its place, has no perf events that sample (%w)", err)
	default:
		return fmt.Errorf("perf_event_open: %w", err)
	}
}
