//go:build linux

package perf

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// bell is a CPU's second event, which is never read. It rings for each change among the processes, and
// for no sample. One event cannot wake its reader for only some of its records.
type bell struct {
	event
	// heard is the head of its ring at the last Read.
	heard uint64
}

// openBell adds a bell to an epoll set.
func openBell(cpu, set int) (*bell, error) {
	// The kernel writes over the old records of a ring that is mapped read-only.
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY, Bits: unix.PerfBitComm | unix.PerfBitWatermark, Wakeup: 1}
	e, err := openEvent(attr, cpu, unix.Getpagesize(), unix.PROT_READ)
	if err != nil {
		return nil, err
	}
	if err := unix.EpollCtl(set, unix.EPOLL_CTL_ADD, e.fd, &unix.EpollEvent{Events: unix.EPOLLIN}); err != nil {
		e.close()
		return nil, os.NewSyscallError("epoll_ctl", err)
	}
	return &bell{event: e}, nil
}

func (b *bell) head() uint64 { return atomic.LoadUint64(&b.control.Data_head) }

// Changed reports whether a process has started, ended or changed its program since the last Read.
func (s *Sampler) Changed() bool {
	for _, r := range s.rings {
		if r.bell != nil && r.bell.head() != r.bell.heard {
			return true
		}
	}
	return false
}

// Wait returns true once Changed does, or else false after a time.
func (s *Sampler) Wait(longest time.Duration) (changed bool) {
	deadline := time.Now().Add(longest)
	if s.options.UserStacksOnly || !s.Changed() && s.awaitBell(deadline) != nil {
		time.Sleep(time.Until(deadline))
	}
	return s.Changed()
}

// awaitBell waits in Go's own poller. A system call that blocks has Go's monitor thread wake up about
// 60 times. The poller has the bells only meanwhile, or it would wake for each thread.
func (s *Sampler) awaitBell(deadline time.Time) error {
	fd, err := unix.FcntlInt(uintptr(s.bells), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	set := os.NewFile(uintptr(fd), "bells")
	defer set.Close()
	if err := set.SetReadDeadline(deadline); err != nil {
		return err
	}
	conn, err := set.SyscallConn()
	if err != nil {
		return err
	}
	return conn.Read(func(uintptr) bool { return s.Changed() })
}
