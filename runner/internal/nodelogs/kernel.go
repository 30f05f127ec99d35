//go:build linux

package nodelogs

import (
	"bytes"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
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
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime); err != nil {
		return nil, os.NewSyscallError("clock_gettime", err)
	}
	kept := recent{now: time.Now()}
	booted := kept.now.Add(-time.Duration(uptime.Nano()))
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
		if sinceBoot, text, ok := parseRecord(buf[:n]); ok && kept.wants(booted.Add(sinceBoot)) {
			kept.add(booted.Add(sinceBoot).Round(time.Microsecond), string(text))
		}
	}
	return &census.Log{Source: kmsg, Lines: kept.result(func(text string) string { return text })}, nil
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
