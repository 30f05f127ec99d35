//go:build linux

package proctree

import "time"

// Counters are a process's own figures, for those who follow it outside a snapshot.
type Counters struct {
	// CPU is without that of its children.
	CPU           time.Duration
	ResidentBytes int64
}

// Counters reports false for a process that is stuck so that they could not be read.
func (p *Process) Counters() (Counters, bool) {
	return Counters{CPU: time.Duration(p.cpu) * (time.Second / ticksPerSecond), ResidentBytes: p.residentBytes}, p.started >= 0
}

// OpenFiles counts a process's descriptors. Before Linux 6.2 that lists them all.
func OpenFiles(proc string, pid int) int { return countFiles(folder(proc, pid) + "/fd") }
