// Package history defines host/history.json, in which an agent saves what a node's daemons, the node
// itself and its busiest pods used in the minutes before a collection.
//
// The file's time is cut into steps, and each [Series] has one value for each step. A rate is the
// mean over the step, and a level is that at its end.
package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Version changes when a reader could misread a file. Adding a field does not change it.
const Version = 1

// Span is how far back an agent remembers.
const Span = 15 * time.Minute

// The limits on a file. An agent's own are well within them.
const (
	MaxFileSize = 4 << 20
	maxEntries  = 250_000
	maxSteps    = 1000
	maxPods     = 64
	maxDaemons  = 4
	// maxSeconds is a year, and keeps every time within a time.Duration.
	maxSeconds = 365 * 24 * 3600
)

// File is the content of host/history.json.
type File struct {
	// FormatVersion is [Version]. [Write] sets it.
	FormatVersion int `json:"formatVersion"`
	// Began is when the collection began, by the node's clock. Every other time in the file is in
	// seconds from then, negative for what came before, by a clock that cannot be set.
	Began time.Time `json:"began"`
	// Times are those of the readings. Step i lasts from Times[i] to Times[i+1].
	Times []float64 `json:"times"`
	// ClockJumps are when the node's clock was set, or the node woke from a suspension.
	ClockJumps []ClockJump `json:"clockJumps,omitempty"`
	Node       Node        `json:"node"`
	Daemons    []Daemon    `json:"daemons"`
	// Pods are the few that used most of each resource, or appeared last.
	Pods []Pod `json:"pods"`
}

// ClockJump is a change of the node's clock.
type ClockJump struct {
	// At is when it was noticed: at the next reading, or as the collection began.
	At float64 `json:"at"`
	// Seconds is how far the clock went forward, or back if it is negative.
	Seconds float64 `json:"seconds"`
}

// Node is the machine as a whole.
type Node struct {
	CPUs             int   `json:"cpus"`
	TotalMemoryBytes int64 `json:"totalMemoryBytes"`

	Cores Series `json:"cores,omitempty"`
	// MemoryBytes is what is not available.
	MemoryBytes    Series `json:"memoryBytes,omitempty"`
	ForksPerSecond Series `json:"forksPerSecond,omitempty"`
	// OOMKills counts those within the step.
	OOMKills Series `json:"oomKills,omitempty"`
	Pods     Series `json:"pods,omitempty"`
	// The pressures are the fraction of the step in which some task waited for the resource.
	CPUPressure    Series `json:"cpuPressure,omitempty"`
	MemoryPressure Series `json:"memoryPressure,omitempty"`
	IOPressure     Series `json:"ioPressure,omitempty"`
}

// Daemon is the kubelet or the runtime, through all of its processes. While it does not run, its values are 0.
type Daemon struct {
	Name artifact.Daemon `json:"name"`
	// Starts are when it started within the file's time.
	Starts []float64 `json:"starts,omitempty"`

	Cores     Series `json:"cores,omitempty"`
	RSSBytes  Series `json:"rssBytes,omitempty"`
	Threads   Series `json:"threads,omitempty"`
	OpenFiles Series `json:"openFiles,omitempty"`
}

// Pod is a pod with all its containers. Before it appears and after it is gone, its values are 0.
type Pod struct {
	UID string `json:"uid"`
	// Namespace and Name are empty if its folder of logs was never seen.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// Appeared is the end of the step in which it was first seen, and Vanished the end of the first one
	// without it. Each is nil unless that was within the file's time.
	Appeared *float64 `json:"appeared,omitempty"`
	Vanished *float64 `json:"vanished,omitempty"`

	Cores Series `json:"cores,omitempty"`
	// MemoryBytes is the working set.
	MemoryBytes       Series `json:"memoryBytes,omitempty"`
	IOBytesPerSecond  Series `json:"ioBytesPerSecond,omitempty"`
	LogBytesPerSecond Series `json:"logBytesPerSecond,omitempty"`
	// Tasks counts its threads.
	Tasks Series `json:"tasks,omitempty"`
}

// Steps returns how many values each series has.
func (f *File) Steps() int { return max(len(f.Times)-1, 0) }

// SecondsAt places a time that the node's clock once showed, such as that of an Event, among the file's times.
// It reports false if the clock did not show that time between the first reading and a later end. After a jump
// back it has shown some times twice, and the later one is taken.
func (f *File) SecondsAt(shown time.Time, end float64) (seconds float64, ok bool) {
	// ahead is how far the clock was ahead of what it was set to when the collection began.
	var ahead float64
	for _, jump := range f.ClockJumps {
		if jump.At > 0 {
			ahead += jump.Seconds
		}
	}
	for _, jump := range slices.Backward(f.ClockJumps) {
		if seconds = shown.Sub(f.Began).Seconds() - ahead; f.timeBefore(jump.At) <= seconds && seconds <= end {
			return seconds, true
		}
		ahead, end = ahead-jump.Seconds, jump.At
	}
	seconds = shown.Sub(f.Began).Seconds() - ahead
	return seconds, f.Times[0] <= seconds && seconds <= end
}

// timeBefore returns that of the last reading before a time, or else of the first of all.
func (f *File) timeBefore(at float64) float64 {
	i, _ := slices.BinarySearch(f.Times, at)
	return f.Times[max(i-1, 0)]
}

// Write encodes a file.
func Write(w io.Writer, f *File) error {
	f.FormatVersion = Version
	return json.NewEncoder(w).Encode(f)
}

// Read decodes a file. It refuses one that is cut short, too large, inconsistent, or from a newer version.
func Read(data []byte) (*File, error) {
	if err := (artifact.Limits{Bytes: MaxFileSize, Entries: maxEntries}).Check(data); err != nil {
		return nil, err
	}
	f := &File{}
	err := json.Unmarshal(data, f)
	if err != nil {
		// A newer format may have failed before its version was reached.
		var header struct {
			FormatVersion int `json:"formatVersion"`
		}
		_ = json.Unmarshal(data, &header)
		f.FormatVersion = header.FormatVersion
	}
	switch {
	case f.FormatVersion > Version:
		return nil, fmt.Errorf("it has history format %d and this build reads up to %d: upgrade", f.FormatVersion, Version)
	case err != nil:
		return nil, fmt.Errorf("%w, or cut short: %w", artifact.ErrDamaged, err)
	case f.FormatVersion < 1:
		return nil, fmt.Errorf("%w: it has no formatVersion", artifact.ErrDamaged)
	}
	if err := f.check(); err != nil {
		return nil, fmt.Errorf("%w: %w", artifact.ErrDamaged, err)
	}
	return f, nil
}

// check lets readers index any series that is not empty by step, and compute with any time.
func (f *File) check() error {
	switch {
	case f.Steps() == 0:
		return errors.New("it has fewer than two times")
	case f.Steps() > maxSteps || len(f.ClockJumps) > maxSteps:
		return fmt.Errorf("it is over the limit of %d steps", maxSteps)
	case len(f.Pods) > maxPods || len(f.Daemons) > maxDaemons:
		return fmt.Errorf("it is over the limit of %d pods or %d daemons", maxPods, maxDaemons)
	}
	for i := range f.Steps() {
		if f.Times[i] >= f.Times[i+1] {
			return errors.New("its times are not in order")
		}
	}
	n := f.Node
	times := []float64{f.Times[0], f.Times[f.Steps()]}
	series := []Series{n.Cores, n.MemoryBytes, n.ForksPerSecond, n.OOMKills, n.Pods, n.CPUPressure, n.MemoryPressure, n.IOPressure}
	for _, jump := range f.ClockJumps {
		times = append(times, jump.At)
	}
	for _, d := range f.Daemons {
		if len(d.Starts) > maxSteps {
			return fmt.Errorf("it is over the limit of %d starts of a daemon", maxSteps)
		}
		times, series = append(times, d.Starts...), append(series, d.Cores, d.RSSBytes, d.Threads, d.OpenFiles)
	}
	for _, p := range f.Pods {
		series = append(series, p.Cores, p.MemoryBytes, p.IOBytesPerSecond, p.LogBytesPerSecond, p.Tasks)
		for _, t := range []*float64{p.Appeared, p.Vanished} {
			if t != nil {
				times = append(times, *t)
			}
		}
	}
	for _, t := range times {
		if math.Abs(t) > maxSeconds {
			return errors.New("it has a time that is over a year from its beginning")
		}
	}
	for _, s := range series {
		if len(s) != 0 && len(s) != f.Steps() {
			return fmt.Errorf("it has %d steps, and a series of %d values", f.Steps(), len(s))
		}
	}
	return nil
}
