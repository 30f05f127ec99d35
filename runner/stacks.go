package runner

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

const (
	stackDumps = 3
	// crioStacksPath needs no flag, from CRI-O 1.32 on. Its neighbour /debug/heap is no
	// fallback for anything: it freezes CRI-O, and holds its secrets.
	crioStacksPath = "/debug/goroutines"
)

// dumpFunc saves one goroutine dump, as collector.download does.
type dumpFunc func(ctx context.Context, file string) (saved bool, err error)

// spread calls take at the start, the middle and the end of the duration, counting from
// 1. What is in the same place all three times is stuck, not busy.
func (c *collector) spread(ctx context.Context, take func(n int) error) error {
	start := time.Now()
	for i := range stackDumps {
		due := start.Add(c.Duration.Duration * time.Duration(i) / (stackDumps - 1))
		if err := sleep(ctx, time.Until(due)); err != nil {
			return err
		}
		if err := take(i + 1); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) takeStacks(ctx context.Context, t *target, dump dumpFunc) {
	item := string(v1alpha2.ProfileStacks)
	c.tally.fail(t.daemon, item, c.spread(ctx, func(n int) error {
		name := artifact.StacksFile(t.daemon, n)
		saved, err := dump(ctx, name)
		if saved {
			c.tally.count(name)
		}
		c.tally.fail(t.daemon, item, err)
		return nil
	}))
}

// stackSource returns the way to a daemon's goroutines, given how connecting to it
// went, or nil if there is none.
func (c *collector) stackSource(ctx context.Context, t *target, connectErr error) dumpFunc {
	overHTTP := func(path string) dumpFunc {
		return func(ctx context.Context, file string) (bool, error) {
			return c.download(ctx, t, download{query: query{path: path}, file: file, limit: c.share(maxTextSize), check: startsWith("goroutine ")})
		}
	}
	switch {
	case !slices.Contains(c.Profiles, v1alpha2.ProfileStacks) || ctx.Err() != nil:
		return nil
	case connectErr == nil:
		return overHTTP("/debug/pprof/goroutine?debug=2")
	case t.role != v1alpha2.TargetRuntime:
		return nil
	}
	off := reasonOf(connectErr) == v1alpha2.ReasonProfilingDisabled
	if off && t.daemon == artifact.CRIO && t.endpoint != nil && c.serves(ctx, t, crioStacksPath) {
		return overHTTP(crioStacksPath)
	}
	// A stopped process would act on the signal only later, and leave its dump behind.
	if c.allowSignal && (off || reasonOf(connectErr) == v1alpha2.ReasonTargetTimeout) && t.listens && !c.host.stopped(t.pid) {
		return func(ctx context.Context, file string) (bool, error) { return c.dumpBySignal(ctx, t, file) }
	}
	return nil
}

// serves reports false only if the daemon says that it has no such path.
func (c *collector) serves(ctx context.Context, t *target, path string) bool {
	body, err := t.endpoint.get(ctx, path, c.patience.probe)
	if err != nil {
		return reasonOf(err) != v1alpha2.ReasonProfilingDisabled
	}
	defer body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(body, maxTextSize)) // CRI-O would log a broken pipe.
	return true
}
