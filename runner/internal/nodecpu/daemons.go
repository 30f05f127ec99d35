//go:build linux

package nodecpu

import (
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/runner/internal/perf"
)

// Daemon is the node's kubelet or runtime. Its programs are the host's even if it runs in a container.
type Daemon struct {
	Name artifact.Daemon
	// PID is 0 if it was not running.
	PID int
	// Commands are the names that its process may have.
	Commands []string
	// IsNamesake reports whether a process with such a name is known to be something else. It may hang.
	IsNamesake func(pid int) bool
}

// daemons knows which process each daemon is, through its restarts.
type daemons struct {
	inspector *inspector
	all       []*followed
}

type followed struct {
	Daemon
	// running is false once its process has ended. The last samples of that are still the daemon's.
	running bool
}

func newDaemons(inspector *inspector, found []Daemon) *daemons {
	ds := &daemons{inspector: inspector}
	for _, daemon := range found {
		d := &followed{Daemon: daemon}
		d.PID, ds.all = 0, append(ds.all, d)
		if daemon.PID == 0 || ds.adopt(d, daemon.PID) {
			continue
		}
		// It may have restarted since it was found.
		pids, _ := guarded(inspector, inspector.node.Proc, func() []int { return inspector.node.FindProcesses(daemon.Commands...) })
		for _, pid := range pids {
			if ds.adoptSuccessor(d, pid) {
				break
			}
		}
	}
	return ds
}

// of returns the daemon that a process is, or nothing.
func (ds *daemons) of(pid int) artifact.Daemon {
	for _, d := range ds.all {
		if d.PID == pid && pid != 0 {
			return d.Name
		}
	}
	return ""
}

// knows reports whether a daemon's process has been found.
func (ds *daemons) knows(name artifact.Daemon) bool {
	return slices.ContainsFunc(ds.all, func(d *followed) bool { return d.Name == name && d.PID != 0 })
}

func (ds *daemons) update(record perf.Record) {
	for _, d := range ds.all {
		switch record := record.(type) {
		case perf.Fork:
			if record.PID == d.PID { // Another process has been given its PID.
				d.PID, d.running = 0, false
			}
		case perf.Exit:
			d.running = d.running && record.PID != d.PID
		case perf.Name:
			if record.PID == d.PID {
				d.running = true // Where another thread starts a program, the first one ends and the process goes on.
			} else if slices.Contains(d.Commands, record.Name) && !ds.stillRuns(d) {
				ds.adoptSuccessor(d, record.PID)
			}
		}
	}
}

// stillRuns asks /proc too, as the record of a daemon's end may have been lost.
func (ds *daemons) stillRuns(d *followed) bool {
	return d.running && ds.inspector.node.Command(d.PID) != ""
}

func (ds *daemons) adoptSuccessor(d *followed, pid int) (adopted bool) {
	isNamesake := d.IsNamesake
	namesake, returned := guarded(ds.inspector, ds.inspector.folder(pid), func() bool { return isNamesake(pid) })
	return returned && !namesake && ds.adopt(d, pid)
}

func (ds *daemons) adopt(d *followed, pid int) (adopted bool) {
	if adopted = ds.inspector.trustDaemon(pid); adopted {
		d.PID, d.running = pid, true
	}
	return adopted
}
