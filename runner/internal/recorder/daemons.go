package recorder

import (
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

// Daemons follows the kubelet and the runtime from one process to the next. It is safe for concurrent use.
type Daemons struct {
	host host.Host

	mu     sync.Mutex
	found  map[v1alpha2.Target]foundDaemon
	search search
}

// foundDaemon is what the last search found. One that is down keeps its name.
type foundDaemon struct {
	daemon.Process
	// seen says that some search has found it.
	seen bool
}

// NewDaemons reads nothing yet.
func NewDaemons(h host.Host) *Daemons {
	return &Daemons{host: h, found: map[v1alpha2.Target]foundDaemon{}}
}

// DaemonState says what a reading found of a daemon.
type DaemonState int

// The states.
const (
	// Unread is for a daemon that has never been seen, whose figures did not come in time, or whose successor has not been searched for yet.
	Unread DaemonState = iota
	// Down is for one that has been seen, and has no process now.
	Down
	Running
)

// DaemonReading is a daemon at one moment. Only one that is Running has figures.
type DaemonReading struct {
	Name  artifact.Daemon
	State DaemonState
	PID   int
	// Age and CPU are those of its present process.
	Age, CPU      time.Duration
	ResidentBytes int64
	Threads       int
}

// CPUSince returns what the daemon has used since a reading that is so long ago. If it has restarted
// meanwhile, that is what its present process has used. It reports false if the readings do not tell.
func (r DaemonReading) CPUSince(earlier DaemonReading, ago time.Duration) (time.Duration, bool) {
	switch {
	case r.State != Running:
		return 0, r.State == Down
	case r.continues(earlier):
		return max(r.CPU-earlier.CPU, 0), true
	}
	// The time of an older process, which was found only now, cannot be split up.
	return r.CPU, r.Age <= ago+startSlack
}

// startSlack allows for the time that a reading takes, and for the coarse clock by which a process's age is known.
const startSlack = 500 * time.Millisecond

// continues reports whether two readings are of one process, as a PID is used again.
func (r DaemonReading) continues(earlier DaemonReading) bool {
	return r.State == Running && earlier.State == Running && r.PID == earlier.PID && r.Age >= earlier.Age
}
