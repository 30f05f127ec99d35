package source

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
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
)

const (
	// maxTraceLength stays under the kubelet's write timeout of 4 hours.
	maxTraceLength = 4*time.Hour - time.Minute
	// firstStreamedTrace is the Go minor version from which a trace can be read piece by piece.
	firstStreamedTrace = 22
	// maxOldTraceParse is the largest earlier trace that is parsed, all of it in memory.
	maxOldTraceParse = 4 << 20
	// maxTraceParseTime keeps the check of a large trace from loading the node.
	maxTraceParseTime = 5 * time.Second
)

var errNotATrace = errors.New("the response has no trace header")

// executionTrace is a Go execution trace of the window.
var executionTrace = collect.Source{
	Name:     string(v1alpha2.ProfileTrace),
	Scope:    collect.Profiler,
	Phase:    collect.During,
	Budget:   collect.Budget{Time: responseTime, Bytes: 512 << 20},
	AskedFor: askedForBy(v1alpha2.ProfileTrace),
	Take:     takeTrace,
}

// takeTrace keeps even a whole trace that the parser refuses. Go's tracer does write such
// ones (go.dev/issue/29707 and 51224), and the moment that it shows cannot be had again.
func takeTrace(ctx context.Context, w *collect.Work) error {
	file := artifact.TraceFile(w.Daemon.Name)
	query := daemon.Query{Path: pprofPath(v1alpha2.ProfileTrace), Length: min(w.Duration.Duration, maxTraceLength), EndsEarly: w.Daemon.CanEndEarly()}
	var refusal error
	saved, err := w.Download(ctx, file, query, func(content *io.SectionReader, complete bool) error {
		if refusal = checkTrace(content, complete); !complete || errors.Is(refusal, errNotATrace) {
			return refusal
		}
		return nil
	})
	if !saved {
		return err
	}
	if refusal != nil {
		return protocol.Faultf(v1alpha2.ReasonInvalidProfile, "%w, in a trace that is kept as %s", refusal, file)
	}
	w.Count(file)
	return err
}

// checkTrace parses a trace as far as is safe on a node. Of one that was cut short
// it wants a first event, since go tool trace reads up to the cut.
func checkTrace(content *io.SectionReader, complete bool) error {
	var minor int
	if _, err := fmt.Fscanf(io.NewSectionReader(content, 0, 16), "go 1.%d trace", &minor); err != nil {
		return errNotATrace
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
