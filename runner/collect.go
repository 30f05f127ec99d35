package runner

import (
	"context"
	"encoding/json"
	"errors"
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
	node        string
	host        Host
	allowSignal bool
	patience    patience
	folder      *hostdir.Folder
	tally       *tally
	log         *slog.Logger
	// saving is the files that are on their way to the disk, for which no profile need wait.
	saving sync.WaitGroup
}

// target is a daemon on the node.
type target struct {
	role   v1alpha2.Target
	daemon artifact.Daemon
	// pid is 0 if the process was not found.
	pid int
	// listens says that the kernel named pid as the listener on the runtime's socket.
	listens bool
	// connect returns the daemon's endpoint if it answered, and an error if it offers no profiles.
	connect func(context.Context) (*endpoint, error)
	// endpoint is what connect returned.
	endpoint *endpoint
}

// collect runs the hang evidence, the scripts and the daemons' profiles side by side,
// so that none of them can hold up another.
func collect(ctx context.Context, a *protocol.Assignment, env Environment, folder *hostdir.Folder, log *slog.Logger) *tally {
	ctx, cancel := context.WithTimeout(ctx, protocol.CollectTimeout(&a.Collection)-closingTimeout)
	defer cancel()
	c := &collector{
		Collection: a.Collection, node: a.Node.Name, host: env.Host, allowSignal: a.Runtime.AllowSignal,
		patience: env.patience, folder: folder, tally: newTally(log), log: log,
	}
	defer c.saving.Wait()
	targets := sync.OnceValue(func() []*target { return findTargets(a, env) })
	if !c.host.inSight() {
		takeClosingMetrics := c.profile(ctx, targets())
		takeClosingMetrics()
		return c.tally
	}

	var working sync.WaitGroup
	if slices.Contains(c.Profiles, v1alpha2.ProfileStacks) {
		working.Go(func() { c.takeHangEvidence(ctx, targets) })
	}
	before := c.saveFacts(artifact.Before, targets())
	for _, name := range c.Scripts {
		working.Go(func() { c.tally.fail("", scriptItem(name), c.runScript(ctx, name, env.Scripts)) })
	}
	takeClosingMetrics := c.profile(ctx, targets())
	// The hang evidence and the scripts can outlast the profiles, and the closing readings span them too.
	working.Wait()
	takeClosingMetrics()

	after := c.saveFacts(artifact.After, targets())
	for _, t := range targets() {
		if was, ran := before.Daemons[t.daemon]; ran && c.wants(t) && !was.Same(after.Daemons[t.daemon]) {
			c.tally.restarted(t.daemon, fmt.Sprintf("process %d is gone", was.PID))
		}
	}
	return c.tally
}

// findTargets returns the kubelet, and after it the runtime if that is in sight.
func findTargets(a *protocol.Assignment, env Environment) []*target {
	kubelet := findKubelet(env.Host, a, env.Kubelet)
	switch {
	case !env.Host.inSight():
		return []*target{kubelet}
	case len(a.Collection.Targets) == 0:
		return []*target{kubelet, runtimeProcess(env.Host, a.Node)}
	default:
		return []*target{kubelet, findRuntime(env.Host, a, kubelet.pid)}
	}
}

func (c *collector) wants(t *target) bool { return slices.Contains(c.Targets, t.role) }

// profile takes the snapshots first, so that they survive whatever happens later and
// stay out of the CPU profile. Then all timed profiles start together.
func (c *collector) profile(ctx context.Context, targets []*target) (takeClosingMetrics func()) {
	if len(c.Targets) == 0 {
		return func() {}
	}
	var working sync.WaitGroup
	var metricsErr error
	start := newBarrier(len(targets), c.patience.together)
	for _, t := range targets {
		working.Go(func() {
			err := c.reach(ctx, t, start)
			if c.wants(t) {
				dump := c.stackSource(ctx, t, err)
				c.reportUnreached(t, err, dump != nil)
				if dump != nil {
					working.Go(func() { c.takeStacks(ctx, t, dump) })
				}
			}
			// The kubelet asks the runtime for some of its metrics, so they hang when that does.
			metrics, done := context.WithTimeout(ctx, c.patience.together/3)
			working.Go(func() {
				defer done()
				if t.role == v1alpha2.TargetKubelet {
					metricsErr = c.saveMetrics(ctx, artifact.Before, t, done)
				}
			})
			profilable := c.wants(t) && err == nil
			if profilable {
				c.takeEach(ctx, t, snapshots)
			}
			<-metrics.Done()
			start.wait()
			if profilable {
				c.takeEach(ctx, t, timedProfiles)
			}
		})
	}
	working.Wait()

	return func() {
		if errors.Is(metricsErr, context.DeadlineExceeded) {
			return
		}
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closingTimeout)
		defer cancel()
		_ = c.saveMetrics(closing, artifact.After, targets[0], nil) // It is in the tally.
	}
}

// reach connects to a daemon that was asked for, and to the kubelet in any case, for its metrics.
func (c *collector) reach(ctx context.Context, t *target, start *barrier) (err error) {
	if t.role == v1alpha2.TargetRuntime {
		if !c.wants(t) {
			return nil
		}
		// A runtime that does not answer at once may be frozen, and the kubelet must not wait for that.
		defer time.AfterFunc(c.patience.together/6, start.release).Stop()
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience.probe)
	defer cancel()
	if t.endpoint, err = t.connect(ctx); t.endpoint != nil {
		c.log.Info("Reached", "daemon", t.daemon, "pid", t.pid, "at", t.endpoint.name)
	} else if !c.wants(t) {
		c.tally.warn(t.daemon, metricsItem, err)
	}
	return err
}

// reportUnreached records what it costs that a daemon serves no profiles, if err says so.
func (c *collector) reportUnreached(t *target, err error, hasStacks bool) {
	if err == nil {
		return
	}
	report, off := c.tally.fail, reasonOf(err) == v1alpha2.ReasonProfilingDisabled
	if off && t.role == v1alpha2.TargetRuntime && c.RuntimeOptional {
		report = c.tally.warn
	}
	if !off || !hasStacks {
		report(t.daemon, "", err)
		return
	}
	for _, kind := range c.Profiles {
		if kind != v1alpha2.ProfileStacks {
			report(t.daemon, string(kind), err)
		}
	}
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

func (c *collector) saveFacts(moment artifact.Moment, targets []*target) artifact.HostFacts {
	began := time.Now()
	facts, err := c.host.facts(targets)
	taken := hostdir.Since(began)
	if err != nil {
		c.log.Warn("Some host facts are missing", "error", err)
	}
	c.saving.Go(func() {
		data, err := json.MarshalIndent(facts, "", "  ")
		if err == nil {
			err = c.folder.WriteFile(artifact.FactsFile(moment), append(data, '\n'), taken)
		}
		c.tally.warn("", factsItem, storageError(err))
	})
	return facts
}

func (c *collector) saveMetrics(ctx context.Context, moment artifact.Moment, kubelet *target, received func()) error {
	if kubelet.endpoint == nil {
		return nil
	}
	_, err := c.download(ctx, kubelet, download{
		query: query{path: "/metrics"}, file: artifact.MetricsFile(moment), limit: c.share(maxTextSize), check: startsWith("# "), received: received,
	})
	c.tally.warn(kubelet.daemon, metricsItem, err)
	return err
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
