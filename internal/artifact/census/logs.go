package census

import (
	"bytes"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// The limits on Logs. Past MaxLines of one log, its oldest lines are left out.
const (
	LogAge        = 10 * time.Minute
	MaxLines      = 2000
	MaxLineLength = 1024
)

// Logs are the recent messages of the kernel, and the daemons' recent warnings, errors and starts.
type Logs struct {
	Header
	// Kernel is nil if the kernel's log cannot be read.
	Kernel *Log `json:"kernel,omitempty"`
	// Daemons lacks a daemon whose log was not found.
	Daemons map[artifact.Daemon]*Log `json:"daemons,omitempty"`
}

// Log is one program's lines of the last [LogAge], oldest first.
type Log struct {
	// Source is /dev/kmsg, "journal", or a file's path.
	Source string `json:"source"`
	Lines  []Line `json:"lines"`
	// Earlier are lines of the kernel's from before those, which still hold: a file system's shutdown, and the I/O error that led to it.
	Earlier []Line `json:"earlier,omitempty"`
}

// Line is one message.
type Line struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// startMarks are in the line that the kubelet, containerd and CRI-O each log once as they start.
var startMarks = [][]byte{[]byte(`"Kubelet version"`), []byte(`"starting containerd"`), []byte(`"Starting CRI-O, version`)}

// MarksStart reports whether a daemon's line says that it has started.
func MarksStart(line []byte) bool {
	return slices.ContainsFunc(startMarks, func(mark []byte) bool { return bytes.Contains(line, mark) })
}
