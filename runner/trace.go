package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/exp/trace"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

const (
	maxTraceSize = 512 << 20
	// maxTraceLength stays under the kubelet's write timeout of 4 hours.
	maxTraceLength = 4*time.Hour - time.Minute
	// firstStreamedTrace is the Go minor version from which a trace can be read piece by piece.
	firstStreamedTrace = 22
	// maxOldTraceParse is the largest earlier trace that is parsed, all of it in memory.
	maxOldTraceParse = 4 << 20
	// maxTraceParseTime keeps the check of a large trace from loading the node.
	maxTraceParseTime = 5 * time.Second
)

func (c *collector) takeTrace(ctx context.Context, t *target, kind v1alpha2.Profile) error {
	name := artifact.TraceFile(t.daemon)
	saved, err := c.download(ctx, t, download{
		file:   name,
		path:   pprofPath(kind),
		length: min(c.Duration.Duration, maxTraceLength),
		limit:  c.share(maxTraceSize),
		check:  checkTrace,
	})
	if saved {
		c.tally.count(name)
	}
	return err
}

// checkTrace parses a trace as far as is safe on a node. Of one that was cut short
// it wants a first event, since go tool trace reads up to the cut.
func checkTrace(content *io.SectionReader, complete bool) error {
	var minor int
	if _, err := fmt.Fscanf(io.NewSectionReader(content, 0, 16), "go 1.%d trace", &minor); err != nil {
		return errors.New("the response has no trace header")
	}
	if minor < firstStreamedTrace && complete && content.Size() > maxOldTraceParse {
		return nil
	}
	if minor < firstStreamedTrace && !complete {
		return errors.New("a trace from before Go 1.22 cannot be read unless it is whole")
	}
	events, err := trace.NewReader(content)
	if err != nil {
		if strings.Contains(err.Error(), "unsupported trace version") {
			return nil // The daemon was built with a newer Go than this parser knows.
		}
		return err
	}
	empty := true
	for start := time.Now(); empty || complete && time.Since(start) < maxTraceParseTime; {
		event, err := events.ReadEvent()
		switch {
		case errors.Is(err, io.EOF) && empty:
			return errors.New("the trace holds no event")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		empty = empty && event.Kind() == trace.EventSync
	}
	return nil
}
