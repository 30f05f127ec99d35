//go:build linux

package proctree

import (
	"bytes"
	"slices"

	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
)

// Lives follows a daemon from one process to the next.
type Lives struct {
	// Current is nil while it does not run.
	Current *Process
	// Count is how many of its processes were seen.
	Count int

	names      []string
	isNamesake func(pid int) bool
	opening    *Snapshot
	// listed has the PIDs of the last two searches. A process gets two looks, as it may be about to start its program.
	listed [2][]int
}

// Follow begins with the daemon's process in a snapshot. If that has none with the PID, it takes one with any of the names.
// isNamesake, if not nil, rules out a process that only has the daemon's name, such as Docker's containerd.
func Follow(opening *Snapshot, pid int, names []string, isNamesake func(pid int) bool) *Lives {
	l := &Lives{names: names, isNamesake: isNamesake, opening: opening}
	if p := opening.Find(pid); p != nil {
		l.Current, l.Count = p, 1
	}
	for _, p := range opening.Processes {
		if l.Current == nil && l.isDaemon(p) {
			l.Current, l.Count = p, 1
		}
		l.listed[0] = append(l.listed[0], p.PID)
	}
	l.listed[1] = l.listed[0]
	return l
}

// PID is 0 while the daemon does not run.
func (l *Lives) PID() int {
	if l.Current == nil {
		return 0
	}
	return l.Current.PID
}

// isDaemon is false for a namesake in a pod, and for a daemon's child that has yet to start its own program.
func (l *Lives) isDaemon(p *Process) bool {
	if p == nil || !slices.Contains(l.names, p.Name) || l.opening.Members.Owner(l.opening.Members.GroupNow(p.PID)).PodUID != "" {
		return false
	}
	parent := Identify(l.opening.proc, p.Parent)
	return (parent == nil || parent.Name != p.Name) && (l.isNamesake == nil || !l.isNamesake(p.PID))
}

// Sample checks that the daemon still runs, and else looks for its successor among the new processes.
func (l *Lives) Sample() {
	if l.Current != nil && l.stillRuns(Identify(l.opening.proc, l.Current.PID)) {
		return
	}
	l.Current = nil
	pids := PIDs(l.opening.proc)
	for _, pid := range pids {
		if _, old := slices.BinarySearch(l.listed[0], pid); old {
			continue
		}
		var buf [64]byte
		if name := bytes.TrimSpace(kernfile.Read(folder(l.opening.proc, pid)+"/comm", buf[:])); slices.Contains(l.names, string(name)) {
			if p := Identify(l.opening.proc, pid); l.isDaemon(p) {
				l.Current = p
				l.Count++
				break
			}
		}
	}
	l.listed = [2][]int{l.listed[1], pids}
}

// stillRuns takes a process whose start cannot be read for the same one.
func (l *Lives) stillRuns(now *Process) bool {
	return now != nil && (now.Is(l.Current) || now.started < 0 || l.Current.started < 0)
}

// End brings l up to the closing snapshot.
func (l *Lives) End(closing *Snapshot) {
	if l.Current != nil && l.stillRuns(closing.Find(l.Current.PID)) {
		return
	}
	l.Current = nil
	for _, p := range closing.Processes {
		// A namesake that ran beside the daemon, such as Docker's containerd, is not its successor.
		if was := l.opening.Find(p.PID); (!p.Is(was) || was.Name != p.Name) && l.isDaemon(p) {
			l.Current = p
			l.Count++
			return
		}
	}
}

// LastPID returns the PID that the kernel gave out last, to a process or a thread.
func LastPID(proc string) int {
	var buf [128]byte
	load := kernfile.Read(proc+"/loadavg", buf[:])
	return int(kernfile.Number(load[bytes.LastIndexByte(load, ' ')+1:]))
}

// IsProcess is false for a PID that is free, or is one of a process's later threads.
func IsProcess(proc string, pid int) bool {
	var buf [256]byte
	return kernfile.Value(kernfile.Read(folder(proc, pid)+"/status", buf[:]), "Tgid:") == int64(pid)
}
