package artifact

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// Real host facts take under 2 KiB.
const (
	// MaxFactsSize is the most that ReadFacts takes.
	MaxFactsSize    = 1 << 20
	maxFactsEntries = 10_000
)

// HostFacts is what /proc said at one moment. A CPU profile can miss time spent
// in the kernel; the difference between two HostFacts does not.
type HostFacts struct {
	Time    time.Time          `json:"time"`
	CPUs    int                `json:"cpus,omitempty"`
	Daemons map[Daemon]Process `json:"daemons"`
	// Pressure is keyed by cpu, memory and io. It is empty on a kernel without PSI.
	Pressure map[string]Pressure `json:"pressure,omitempty"`
}

// ReadFacts decodes the file that FactsFile names.
func ReadFacts(r io.Reader) (HostFacts, error) {
	data, err := Limits{MaxFactsSize, maxFactsEntries}.read(r)
	if err != nil {
		return HostFacts{}, err
	}
	var facts HostFacts
	if err := json.Unmarshal(data, &facts); err != nil {
		return HostFacts{}, fmt.Errorf("%w, or not JSON: %w", ErrDamaged, err)
	}
	if facts.Time.IsZero() {
		return HostFacts{}, errors.New("it holds no host facts")
	}
	return facts, nil
}

// Process is the state of one daemon.
type Process struct {
	PID     int       `json:"pid"`
	Command string    `json:"command"`
	Started time.Time `json:"started"`
	// StartTicks and PID identify the process. Started does not: it moves with the wall clock.
	StartTicks    uint64  `json:"startTicks"`
	UserSeconds   float64 `json:"userSeconds"`
	SystemSeconds float64 `json:"systemSeconds"`
	RSSBytes      int64   `json:"rssBytes"`
	Threads       int     `json:"threads"`
	OpenFiles     int     `json:"openFiles"`
}

// Same reports whether two readings are of one process.
func (p Process) Same(other Process) bool {
	return p.PID == other.PID && p.StartTicks == other.StartTicks
}

// Pressure is the time that tasks were stalled on a resource.
type Pressure struct {
	Some *Stall `json:"some,omitempty"`
	Full *Stall `json:"full,omitempty"`
}

// Stall holds percentages over 10, 60 and 300 seconds, and the total since boot.
type Stall struct {
	Avg10             float64 `json:"avg10"`
	Avg60             float64 `json:"avg60"`
	Avg300            float64 `json:"avg300"`
	TotalMicroseconds uint64  `json:"totalMicroseconds"`
}
