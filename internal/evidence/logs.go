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

// readLogs reads the census's logs, which a runner saves as its window ends. For one that
// did not live so long, it takes the copy of the kernel's log that was saved at the start.
func (c *Census) readLogs(r *bundle.Reader) {
	if r.Unfinished != nil {
		own := r.Unfinished.NewReader()
		c.readLogs(own)
		r.Gaps = append(r.Gaps, own.Gaps...)
		return
	}
	// Without a manifest, what was asked for may be unknown.
	if r.Has(artifact.CensusLogs.Pattern) || r.Manifest != nil && !askedForCensus(r) {
		c.Logs, c.LogsFile = readCensusFile[census.Logs](r, artifact.CensusLogs), r.Path(artifact.CensusLogs.Pattern)
		return
	}
	c.LogsFile = r.Path(artifact.KernelLogFile)
	r.Load(artifact.KernelLogFile, census.MaxFileSize, func(data []byte) (err error) {
		c.Logs, c.Booted, err = parseKernelLogFile(string(data))
		return err
	})
}

var (
	kernelLogHeader = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^# Newest first\. (\S+) is ([0-9.]+) s after boot\.`)
	})
	// A priority above 7 marks what a program wrote to the log. Some kernels add the caller to the time, as in [T123].
	kernelLogLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^<[0-7]>\[ *([0-9.]+)\](?:\[ *[CT][0-9]+\])? (.*)`)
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
	booted = written.Add(-uptime)

	log, timed := &census.Log{Source: artifact.KernelLogFile}, false
	for line := range strings.Lines(text) {
		match := kernelLogLine().FindStringSubmatch(line)
		if match == nil {
			continue
		}
		sinceBoot, err := time.ParseDuration(match[1] + "s")
		if err != nil {
			return nil, time.Time{}, err
		}
		timed = true
		if uptime-sinceBoot > census.LogAge || len(log.Lines) == census.MaxLines {
			break
		}
		// The kernel's stamps can run a little ahead of the uptime.
		log.Lines = append(log.Lines, census.Line{Time: booted.Add(min(sinceBoot, uptime)), Text: match[2]})
	}
	if !timed {
		return nil, time.Time{}, errors.New("none of the kernel's lines has a time")
	}
	slices.Reverse(log.Lines)
	return &census.Logs{Header: census.Between(written, written), Kernel: log}, booted, nil
}
