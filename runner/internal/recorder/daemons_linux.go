package recorder

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
)

// searchPatience is how long a reading waits for a search. One that takes longer serves a later reading.
const searchPatience = time.Second

// Read returns a daemon's figures. It takes about two seconds at most, whatever hangs.
func (d *Daemons) Read(target v1alpha2.Target) DaemonReading {
	reading, nextSearch := d.readFound(target)
	if d.searchIfDue(nextSearch) {
		reading, _ = d.readFound(target)
	}
	return reading
}

// readFound reads the process that the last search found, and says how long after that search another is wanted.
func (d *Daemons) readFound(target v1alpha2.Target) (reading DaemonReading, nextSearch time.Duration) {
	d.mu.Lock()
	found := d.found[target]
	d.mu.Unlock()
	reading.Name = found.Name
	switch {
	case !found.seen:
		return reading, unseenInterval
	case found.PID == 0:
		reading.State = Down
		return reading, 0
	}
	p := proctree.Identify(d.host.Proc, found.PID)
	if p == nil || !slices.Contains(daemon.CommandsOf(target), p.Name) {
		return reading, 0 // Only a search tells whether it has a successor.
	}
	if counters, ok := p.Counters(); ok {
		reading.State, reading.PID, reading.Age = Running, p.PID, proctree.AgeNow(d.host.Proc, p)
		reading.CPU, reading.ResidentBytes, reading.Threads = counters.CPU, counters.ResidentBytes, p.Threads
	}
	return reading, searchInterval
}

// searchIfDue reports whether a search was made, and ended in time.
func (d *Daemons) searchIfDue(interval time.Duration) bool {
	d.mu.Lock()
	due := d.search.begin(time.Now(), interval)
	d.mu.Unlock()
	if !due {
		return false
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		began, used := time.Now(), cpuUsed()
		processes := daemon.FindProcesses(d.host)
		d.mu.Lock()
		defer d.mu.Unlock()
		for target, process := range processes {
			was := d.found[target]
			process.Name = cmp.Or(process.Name, was.Name)
			d.found[target] = foundDaemon{Process: process, seen: was.seen || process.PID != 0}
		}
		d.search.end(time.Now(), time.Since(began), cpuUsed()-used)
	}()
	select {
	case <-ended:
		return true
	case <-time.After(searchPatience):
		return false
	}
}
