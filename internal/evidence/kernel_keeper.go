package evidence

import (
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// KernelLogKeeper keeps the recent lines, and those of any age that tell of a file system which has stopped.
// The kernel says that only once, and often long before anyone looks.
type KernelLogKeeper struct {
	recent census.Recent
	// stops have one entry for each device, oldest first.
	stops       []fileSystemStop
	lastFailure census.Line
}

type fileSystemStop struct {
	device string
	lines  []census.Line
}

// NewKernelLogKeeper returns one for a log that is read at the time now.
func NewKernelLogKeeper(now time.Time) *KernelLogKeeper {
	return &KernelLogKeeper{recent: census.Recent{Now: now}}
}

// Add takes the kernel's lines, oldest first.
func (k *KernelLogKeeper) Add(line census.Line) {
	const maxStops, failureToStop = 64, time.Minute
	if k.recent.Wants(line.Time) {
		k.recent.Add(line.Time, line.Text)
	}
	m, _ := ParseKernelLine(line)
	onDevice := func(s fileSystemStop) bool { return s.device == m.Device }
	switch {
	case m.Kind == IOError || m.Kind == DeviceTimeout:
		k.lastFailure = line
	case m.Kind == FileSystemMounted:
		k.stops = slices.DeleteFunc(k.stops, onDevice)
	case m.Kind == FileSystemStopped && !slices.ContainsFunc(k.stops, onDevice):
		lines := []census.Line{line}
		if line.Time.Sub(k.lastFailure.Time) <= failureToStop {
			lines, k.lastFailure = []census.Line{k.lastFailure, line}, census.Line{}
		}
		k.stops = append(k.stops[max(0, len(k.stops)-maxStops+1):], fileSystemStop{m.Device, lines})
	}
}

// Log returns what was kept.
func (k *KernelLogKeeper) Log(source string) *census.Log {
	log := &census.Log{Source: source, Lines: k.recent.Result(func(text string) string { return text })}
	for _, s := range k.stops {
		for _, line := range s.lines {
			if len(log.Lines) == 0 || line.Time.Before(log.Lines[0].Time) {
				log.Earlier = append(log.Earlier, census.Line{Time: line.Time, Text: census.Shorten(line.Text)})
			}
		}
	}
	return log
}
