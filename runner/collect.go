package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
)

const (
	metricsItem = "kubelet metrics"
	factsItem   = "host facts"
	// closingTimeout bounds the readings after the profiles, which a stop must not prevent.
	closingTimeout = 10 * time.Second
)

// collector is one node's collection in progress.
type collector struct {
	v1alpha2.Collection
	patience patience
	folder   *hostdir.Folder
	tally    *tally
	log      *slog.Logger
}

// target is a daemon on the node.
type target struct {
	role   v1alpha2.Target
	daemon artifact.Daemon
	// pid is 0 if the process was not found.
	pid int
	// connect returns the daemon's endpoint if it answered, and an error if it offers no profiles.
	connect func(context.Context) (*endpoint, error)
	// endpoint is what connect returned.
	endpoint *endpoint
}

// collect takes the snapshots first, so that they survive whatever happens later
// and stay out of the CPU profile. Then all timed profiles start together.
func collect(ctx context.Context, a *protocol.Assignment, env Environment, folder *hostdir.Folder, log *slog.Logger) protocol.Answer {
	ctx, cancel := context.WithTimeout(ctx, protocol.CollectTimeout(&a.Collection)-closingTimeout)
	defer cancel()
	c := &collector{Collection: a.Collection, patience: env.patience, folder: folder, tally: newTally(log), log: log}

	kubelet := findKubelet(env.Host, a.Node, env.Kubelet)
	targets := []*target{kubelet, findRuntime(env.Host, a, kubelet.pid)}
	before := c.saveFacts(artifact.Before, env.Host, targets)

	var working sync.WaitGroup
	start := newBarrier(len(targets), c.patience.together)
	for _, t := range targets {
		working.Go(func() {
			profilable := c.prepare(ctx, t)
			start.wait()
			if profilable {
				c.takeEach(ctx, t, timedProfiles)
			}
		})
	}
	working.Wait()

	after := c.saveFacts(artifact.After, env.Host, targets)
	for _, t := range targets {
		if was, ran := before.Daemons[t.daemon]; ran && c.wants(t) && !was.Same(after.Daemons[t.daemon]) {
			c.tally.restarted(t.daemon, fmt.Sprintf("process %d is gone", was.PID))
		}
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closingTimeout)
	defer cancel()
	c.saveMetrics(closing, artifact.After, kubelet)
	return c.tally.sum()
}

func (c *collector) wants(t *target) bool { return slices.Contains(c.Targets, t.role) }

// prepare reaches a daemon and takes its snapshots. It reports whether to go on with it.
func (c *collector) prepare(ctx context.Context, t *target) bool {
	isKubelet := t.role == v1alpha2.TargetKubelet
	if !c.wants(t) && !isKubelet {
		return false
	}
	probing, cancel := context.WithTimeout(ctx, c.patience.probe)
	defer cancel()
	var err error
	if t.endpoint, err = t.connect(probing); t.endpoint != nil {
		c.log.Info("Reached", "daemon", t.daemon, "pid", t.pid, "at", t.endpoint.name)
	}
	if isKubelet {
		defer c.saveMetrics(ctx, artifact.Before, t)
	}

	switch {
	case !c.wants(t):
		if t.endpoint == nil {
			c.tally.warn(t.daemon, metricsItem, err)
		}
	case err == nil:
		c.takeEach(ctx, t, snapshots)
		return true
	case !isKubelet && c.RuntimeOptional && reasonOf(err) == v1alpha2.ReasonProfilingDisabled:
		c.tally.warn(t.daemon, "", err)
	default:
		c.tally.fail(t.daemon, "", err)
	}
	return false
}

// takeEach takes, all at once, those of the given kinds that were asked for.
func (c *collector) takeEach(ctx context.Context, t *target, kinds map[v1alpha2.Profile]takeFunc) {
	var taking sync.WaitGroup
	for _, kind := range c.Profiles {
		if take, ok := kinds[kind]; ok {
			taking.Go(func() { c.tally.fail(t.daemon, string(kind), take(c, ctx, t, kind)) })
		}
	}
	taking.Wait()
}

func (c *collector) saveFacts(moment artifact.Moment, host Host, targets []*target) artifact.HostFacts {
	facts, err := host.facts(targets)
	if err != nil {
		c.log.Warn("Some host facts are missing", "error", err)
	}
	data, err := json.MarshalIndent(facts, "", "  ")
	if err == nil {
		err = c.folder.WriteFile(artifact.FactsFile(moment), append(data, '\n'))
	}
	c.tally.warn("", factsItem, storageError(err))
	return facts
}

func (c *collector) saveMetrics(ctx context.Context, moment artifact.Moment, kubelet *target) {
	if kubelet.endpoint == nil {
		return
	}
	_, err := c.download(ctx, kubelet, download{
		file: artifact.MetricsFile(moment), path: "/metrics", limit: c.share(maxTextSize), check: startsWith("# "),
	})
	c.tally.warn(kubelet.daemon, metricsItem, err)
}

// barrier lets a number of goroutines go on together, or without the slow ones after a while.
type barrier struct {
	waiting  chan struct{}
	released context.Context
	release  context.CancelFunc
}

func newBarrier(parties int, patience time.Duration) *barrier {
	b := &barrier{waiting: make(chan struct{}, parties-1)}
	b.released, b.release = context.WithTimeout(context.Background(), patience)
	return b
}

func (b *barrier) wait() {
	select {
	case b.waiting <- struct{}{}:
		<-b.released.Done()
	default:
		b.release()
	}
}

// sleep waits for d, or returns the context's error.
func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
