// Package census defines the files of the profile Census, which say who uses what on a node.
//
// Each file covers the run's window: the runner reads the node as the window opens and as it
// ends, and stores the last reading together with what changed. So "seconds of CPU" and "bytes
// written" are always within the window, and a [Level] is at its end.
//
// No file holds a process's environment, a workload's arguments, or a pod's annotations.
package census

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Version changes when a reader could misread a file. Adding a field does not change it.
const Version = 1

// The limits on one file. A node with [MaxProcesses] processes stays within them.
const (
	MaxFileSize    = 32 << 20
	maxFileEntries = 2_500_000
)

// Header is what every file begins with.
type Header struct {
	// FormatVersion is [Version]. [Write] sets it.
	FormatVersion int `json:"formatVersion"`
	// From and To are the times of the two readings, by the node's clock.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Seconds is the time between them, which a step of the clock does not change.
	Seconds float64 `json:"seconds"`
	// Incomplete says in words what the file lacks, because a read hung or a limit was passed.
	Incomplete []string `json:"incomplete,omitempty"`
}

// Between returns the header of a file whose readings were taken at two times.
func Between(from, to time.Time) Header {
	return Header{From: from.UTC(), To: to.UTC(), Seconds: to.Sub(from).Round(time.Millisecond).Seconds()}
}

// Head returns the header of the file that embeds it.
func (h *Header) Head() *Header { return h }

// PerSecond turns an amount within the window into a rate. It is 0 if there is no window.
func (h *Header) PerSecond(amount float64) float64 {
	if h.Seconds <= 0 {
		return 0
	}
	return amount / h.Seconds
}

// File is a pointer to any of the census's files.
type File interface{ Head() *Header }

// Write encodes a file.
func Write(w io.Writer, file File) error {
	file.Head().FormatVersion = Version
	return json.NewEncoder(w).Encode(file)
}

// Read decodes a file. It refuses one that is cut short, too large, or from a newer version.
func Read(data []byte, into File) error {
	if err := (artifact.Limits{Bytes: MaxFileSize, Entries: maxFileEntries}).Check(data); err != nil {
		return err
	}
	if processes, is := into.(*Processes); is {
		processes.makeRoom(data)
	}
	// A fleet's report is mostly this decoding, which the standard package takes twice as long for.
	err := jsonv2.Unmarshal(data, into, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		// A newer format may have failed before its version was reached.
		_ = json.Unmarshal(data, into.Head())
	}
	switch version := into.Head().FormatVersion; {
	case version > Version:
		return fmt.Errorf("it has census format %d and this build reads up to %d: upgrade", version, Version)
	case err != nil:
		return fmt.Errorf("%w, or cut short: %w", artifact.ErrDamaged, err)
	case version < 1:
		return fmt.Errorf("%w: it has no formatVersion", artifact.ErrDamaged)
	}
	return nil
}

// Level is how much of something is in use at the end of the window.
type Level struct {
	Now int64 `json:"now"`
	// Growth is the change over the window. It is 0 where only one reading was taken.
	Growth int64 `json:"growth,omitempty"`
	// Limit is 0 if there is none, or it was not read.
	Limit int64 `json:"limit,omitempty"`
}

// Fullness is the fraction of the limit that is in use, or 0 if there is no limit.
func (l Level) Fullness() float64 {
	if l.Limit <= 0 {
		return 0
	}
	return float64(l.Now) / float64(l.Limit)
}

// Holder is who has a share of a table or of a file system. Of PodUID, PID, Path and Address, it has those that are known.
type Holder struct {
	PodUID string `json:"podUID,omitempty"`
	PID    int    `json:"pid,omitempty"`
	// Path is the folder or the cgroup that the share is under.
	Path string `json:"path,omitempty"`
	// Address is the IP address that opened tracked connections.
	Address string `json:"address,omitempty"`
	// Count is how many entries or files it has.
	Count Level `json:"count,omitzero"`
	// Bytes is the space that it takes, on a file system.
	Bytes int64 `json:"bytes,omitempty"`
	// AtLeast says that counting stopped early.
	AtLeast bool `json:"atLeast,omitempty"`
}
