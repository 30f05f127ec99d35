//go:build linux

package nodelogs

import (
	"bytes"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
)

const (
	kmsg = "/dev/kmsg"
	// maxRecords ends the reading of a kernel that logs as fast as it is read.
	maxRecords = 200_000
)

// Kernel reads the kernel's log, and leaves it for other readers. Unlike the text that dmesg
// gets from syslog(2), the records of /dev/kmsg have a time however the kernel is set up.
func Kernel() (*census.Log, error) {
	fd, err := unix.Open(kmsg, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: kmsg, Err: err}
	}
	defer unix.Close(fd)
	var uptime unix.Timespec
	// The kernel stamps its lines by a clock that NTP does not slew, and this is the nearest to that.
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC_RAW, &uptime); err != nil {
		return nil, os.NewSyscallError("clock_gettime", err)
	}
	now := time.Now()
	kept, booted := evidence.NewKernelLogKeeper(now), now.Add(-time.Duration(uptime.Nano()))
	buf := make([]byte, 8<<10) // This holds the longest record.
	for range maxRecords {
		n, err := unix.Read(fd, buf)
		if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.EINTR) { // EPIPE: the next record was overwritten.
			continue
		}
		if errors.Is(err, unix.EAGAIN) || n == 0 {
			break
		}
		if err != nil {
			return nil, &os.PathError{Op: "read", Path: kmsg, Err: err}
		}
		if sinceBoot, text, ok := parseRecord(buf[:n]); ok {
			kept.Add(census.Line{Time: booted.Add(sinceBoot).Round(time.Microsecond).UTC(), Text: string(text)})
		}
	}
	return notAfter(time.Now(), kept.Log(kmsg)), nil
}

// notAfter moves a log back in time by as much as its newest line is in the future, which shows that the stamps have run fast.
func notAfter(now time.Time, log *census.Log) *census.Log {
	if len(log.Lines) == 0 {
		return log
	}
	ahead := max(0, log.Lines[len(log.Lines)-1].Time.Sub(now))
	for _, lines := range [][]census.Line{log.Earlier, log.Lines} {
		for i := range lines {
			lines[i].Time = lines[i].Time.Add(-ahead)
		}
	}
	return log
}

// parseRecord reads "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;TEXT". It refuses what a program wrote to the log.
func parseRecord(record []byte) (sinceBoot time.Duration, text []byte, ok bool) {
	const kernelPriorities = 8 // Higher ones have a facility, which the kernel forces on all other writers.
	header, text, found := bytes.Cut(record, []byte(";"))
	fields := bytes.SplitN(header, []byte(","), 4)
	if !found || len(fields) < 4 || kernfile.Number(fields[0]) >= kernelPriorities {
		return 0, nil, false
	}
	text, _, _ = bytes.Cut(text, []byte("\n")) // Lines about the device follow.
	return time.Duration(kernfile.Number(fields[2])) * time.Microsecond, text, true
}
