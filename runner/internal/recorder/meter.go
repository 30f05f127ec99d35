package recorder

import (
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// meterSpan is what a Meter takes the mean of a daemon's CPU over. A busy daemon has its idle second too.
const meterSpan = 3 * time.Second

// Meter tells what the daemons use now, to someone who asks about once a second. It is for one goroutine.
type Meter struct {
	read   func(v1alpha2.Target) DaemonReading
	now    func() time.Time
	recent map[v1alpha2.Target][]timedReading
}

type timedReading struct {
	DaemonReading
	at time.Time
}

// NewMeter reads nothing yet.
func NewMeter(daemons *Daemons) *Meter {
	return &Meter{read: daemons.Read, now: time.Now, recent: map[v1alpha2.Target][]timedReading{}}
}

// Read returns a daemon's cores and resident memory. Both are 0 if it does not run or cannot be read, and
// the cores also at the first reading of a process, or the first after a pause.
func (m *Meter) Read(target v1alpha2.Target) (cores float64, residentBytes int64) {
	latest := timedReading{m.read(target), m.now()}
	recent := slices.DeleteFunc(m.recent[target], func(r timedReading) bool { return !latest.continues(r.DaemonReading) })
	// On a starved node the readings are far apart, and then the one before must do.
	const longestPause = time.Minute
	for len(recent) > 1 && latest.at.Sub(recent[1].at) >= meterSpan || len(recent) == 1 && latest.at.Sub(recent[0].at) > longestPause {
		recent = recent[1:]
	}
	// CPU is counted in hundredths of a second, which a shorter time would magnify.
	if len(recent) > 0 && latest.at.Sub(recent[0].at) >= time.Second/2 {
		cores = (latest.CPU - recent[0].CPU).Seconds() / latest.at.Sub(recent[0].at).Seconds()
	}
	m.recent[target] = append(recent, latest)
	return cores, latest.ResidentBytes
}
