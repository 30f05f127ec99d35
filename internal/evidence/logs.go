package evidence

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// maxKernelLogFile is twice what a runner writes at most.
const maxKernelLogFile = 8 << 20

// readLogs reads the census's logs, which a runner saves as its window ends. For one that
// did not live so long, it takes the copy of the kernel's log that was saved at the start.
func (c *Census) readLogs(r *bundle.Reader) {
	if r.Unfinished != nil {
		own := r.Unfinished.NewReader()
		c.readLogs(own)
		r.Gaps = append(r.Gaps, own.Gaps...)
		return
	}
	c.Logs, c.LogsFile = readCensusFile[census.Logs](r, artifact.CensusLogs), r.Path(artifact.CensusLogs.Pattern)
	// Without a manifest, what was asked for may be unknown.
	if r.Manifest != nil && !askedForCensus(r) {
		return
	}
	// Without the processes, only the copy tells when the node booted.
	hasLogs := r.Has(artifact.CensusLogs.Pattern)
	if hasLogs && c.Processes != nil {
		return
	}
	r.Load(artifact.KernelLogFile, maxKernelLogFile, func(data []byte) error {
		logs, booted, err := parseKernelLogFile(string(data))
		c.Booted = booted
		if !hasLogs {
			c.Logs, c.LogsFile = logs, r.Path(artifact.KernelLogFile)
		}
		return err
	})
}

var (
	kernelLogHeader = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^# .* (\S+) is ([0-9.]+) s after boot\.`)
	})
	// A priority above 7 marks what a program wrote to the log. Some kernels add the caller to the time, as in [T123].
	// The time has a fraction, which tells it from the PID in a row of the table of tasks.
	kernelLogLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^<[0-7]>\[ *([0-9]{1,9}\.[0-9]+)\](?:\[ *[CT][0-9]+\])? ([^\r\n]*)`)
	})
)

// parseKernelLogFile keeps the lines that a census would have kept, had its window ended when the file was written.
func parseKernelLogFile(text string) (_ *census.Logs, booted time.Time, _ error) {
	header := kernelLogHeader().FindStringSubmatch(text)
	if header == nil {
		return nil, time.Time{}, errors.New("its first line does not say when the node booted")
	}
	written, err := time.Parse(time.RFC3339, header[1])
	if err != nil {
		return nil, time.Time{}, err
	}
	uptime, err := time.ParseDuration(header[2] + "s")
	if err != nil {
		return nil, time.Time{}, err
	}
	lines := stampedLines(text)
	if len(lines) == 0 {
		return nil, time.Time{}, errors.New("none of the kernel's lines has a time")
	}
	// The kernel stamps its lines by a clock of its own. A newest line that is ahead of the uptime shows that it has run fast.
	booted = written.Add(-max(uptime, lines[0].sinceBoot))
	kept := NewKernelLogKeeper(written)
	for _, line := range slices.Backward(lines) {
		kept.Add(census.Line{Time: booted.Add(line.sinceBoot), Text: line.text})
	}
	return &census.Logs{Header: census.Between(written, written), Kernel: kept.Log(artifact.KernelLogFile)}, booted, nil
}

type stampedLine struct {
	sinceBoot time.Duration
	text      string
}

// stampedLines returns the kernel's own lines that have a time, in the file's order.
func stampedLines(text string) (lines []stampedLine) {
	for line := range strings.Lines(text) {
		if match := kernelLogLine().FindStringSubmatch(line); match != nil {
			sinceBoot, _ := time.ParseDuration(match[1] + "s") // The pattern lets only a duration through.
			lines = append(lines, stampedLine{sinceBoot, match[2]})
		}
	}
	return lines
}
