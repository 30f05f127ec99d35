package collect

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/recorder"
	"github.com/nodeobs/node-observability-operator/runner/internal/wait"
)

const (
	// afterTimeout bounds the phase After, which a stop does not prevent.
	afterTimeout = 10 * time.Second
	// nodeReadDelay is the MaxDelay of a source that reads the node.
	nodeReadDelay = time.Second
)

// Collection is one node's collection: what was asked for, and where to find and put it.
type Collection struct {
	v1alpha2.Collection
	NodeName string
	Host     host.Host
	// Daemons returns the kubelet, and after it the runtime if the node's files are available. The first
	// call can be slow on a sick node, and all calls return the same.
	Daemons func() []*daemon.Daemon
	// Kubelet is how the kubelet and the API server are reached.
	Kubelet daemon.KubeletAccess
	// AllowSignal lets a runtime be asked for its goroutines with a signal.
	AllowSignal bool
	// SamplingDisabled forbids the use of the kernel's perf events.
	SamplingDisabled bool
	// Cluster is what the API server said of the node, or nil.
	Cluster *v1alpha2.ClusterFacts
	// Recorder has the node's last minutes. Only an agent has one.
	Recorder *recorder.Recorder
	Folder   *hostdir.Folder
	// Urgent says that someone waits for the result, so a busy profiler or a stuck daemon is not waited for.
	Urgent bool
	// StartAt is when other nodes open their windows, or zero.
	StartAt  time.Time
	Timeouts Timeouts
	Log      *slog.Logger
}

// CanSample reports whether the kernel may be asked for samples of a daemon. It can still refuse.
func (c *Collection) CanSample(d *daemon.Daemon) bool {
	return !c.SamplingDisabled && c.Host.Available() && d.Name != "" && d.PID != 0
}

// scheduler runs each source in a goroutine of its own, so that one that hangs costs the others little.
type scheduler struct {
	*Collection
	sources []Source
	tally   *Tally
	running sync.WaitGroup
	// implied are the sources that nobody asked for. They are not among running, and stop when impliedTime is done.
	implied     sync.WaitGroup
	impliedTime context.Context
	// abandoned says that a daemon was found stopped after it had answered.
	abandoned atomic.Bool
}

// Run takes the sources that a collection asks for, each in its phase.
func Run(ctx context.Context, c *Collection, sources []Source) *Tally {
	ctx, cancel := context.WithTimeout(ctx, protocol.CollectTimeout(&c.Collection)-afterTimeout)
	defer cancel()
	if c.Urgent {
		c.Timeouts = c.Timeouts.hurried(c.Duration.Duration)
	}
	s := &scheduler{Collection: c, sources: sources, tally: newTally(c.Log)}
	var stopImplied context.CancelFunc
	s.impliedTime, stopImplied = context.WithCancel(ctx)
	defer stopImplied()

	s.start(ctx, AtOnce, nil)
	daemons := c.Daemons()
	awaitAll(s.start(ctx, Before, nil))
	s.start(ctx, Throughout, nil)
	if len(c.Targets) == 0 {
		daemons = nil // Scripts alone touch no daemon.
	}
	window := newBarrier(1+len(daemons), c.Timeouts.Window)
	for _, d := range daemons {
		ctx, abandon := context.WithCancelCause(ctx)
		defer abandon(nil)
		s.running.Go(func() {
			began := time.Now()
			if err := s.connect(ctx, d, window); s.Urgent && protocol.ReasonOf(err) == v1alpha2.ReasonTargetTimeout {
				time.AfterFunc(lastReading, func() { abandon(err) })
			} else if s.Urgent && d.PID != 0 {
				go s.abandonIfStopped(ctx, d, began.Add(s.Duration.Duration), abandon)
			}
			s.start(ctx, Throughout, d)
			awaitAll(s.start(ctx, Before, d))
			window.wait()
			s.start(ctx, During, d)
		})
	}
	// An instant that is further off than the manager ever sets it shows that the two clocks disagree.
	if lead := time.Until(c.StartAt); lead > 0 && lead <= protocol.StartLead {
		_ = wait.Sleep(ctx, lead) // The sources notice a stop.
	}
	window.wait()
	opened := time.Now()
	s.start(ctx, During, nil)
	s.running.Wait()
	// If all that was asked for has failed early, the answer must not wait out a window of hours.
	stopping := time.AfterFunc(c.Timeouts.Implied-time.Since(opened), stopImplied)
	s.implied.Wait()
	stopping.Stop()

	s.takeAfter(ctx, daemons)
	return s.tally
}

// awaitAll returns once each source has read what it needs, though it may still be saving that.
func awaitAll(reads []<-chan struct{}) {
	for _, read := range reads {
		<-read
	}
}

// takeAfter reads the node last, as it was read first, so that its readings span all the others.
func (s *scheduler) takeAfter(ctx context.Context, daemons []*daemon.Daemon) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), afterTimeout)
	defer cancel()
	for _, d := range daemons {
		if !s.abandoned.Load() || !s.Host.Stopped(d.PID) {
			awaitAll(s.start(ctx, After, d))
		}
	}
	s.start(ctx, After, nil)
	s.running.Wait()
	for _, d := range daemons {
		if s.isTarget(d) && d.Restarted() {
			s.tally.restarted(d)
		}
	}
}

// start starts a phase's sources for a daemon, or for the node if d is nil. For each it
// returns a channel that is closed when the next ones need no longer wait for it.
func (s *scheduler) start(ctx context.Context, phase Phase, d *daemon.Daemon) (read []<-chan struct{}) {
	for i := range s.sources {
		source := &s.sources[i]
		need := source.needIn(&s.Collection.Collection)
		if source.Phase&phase == 0 || need == unwanted || !s.offers(source.Scope, d) {
			continue
		}
		reading, doneReading := context.WithCancel(context.Background())
		if source.MaxDelay > 0 {
			time.AfterFunc(source.MaxDelay, doneReading)
		} else if source.Scope == Node {
			time.AfterFunc(nodeReadDelay, doneReading)
		}
		read = append(read, reading.Done())
		ctx, group := ctx, &s.running
		if need == implied {
			ctx, group = s.impliedTime, &s.implied
		}
		ctx, cancel := s.limit(ctx, source, phase)
		w := &Work{
			Collection: s.Collection, Daemon: d, Phase: phase, Budget: source.Budget, DoneReading: doneReading,
			name: source.Name, need: need, tally: s.tally, whyEnded: func() error { return context.Cause(ctx) },
		}
		group.Go(func() {
			defer cancel()
			defer doneReading()
			w.Report(source.Take(ctx, w))
		})
	}
	return read
}

// offers reports whether a daemon, or the node if d is nil, has something for a scope.
func (s *scheduler) offers(scope Scope, d *daemon.Daemon) bool {
	if d == nil {
		return scope == Assignment || scope == Node && s.Host.Available()
	}
	switch scope {
	case Kubelet:
		return d.Role == v1alpha2.TargetKubelet && d.Answered()
	case Profiler:
		return s.isTarget(d) && d.ServesProfiles()
	case ProfilingOff:
		return s.isTarget(d) && d.ProfilingOff() != nil && s.CanSample(d)
	case StackDumper:
		return d.Stacks != daemon.NoStacks
	default:
		return false
	}
}

// isTarget is false for every daemon if only the node itself is asked about, which is done whatever state they are in.
func (s *scheduler) isTarget(d *daemon.Daemon) bool {
	return slices.Contains(s.Targets, d.Role) && !s.onlyNode()
}

func (s *scheduler) onlyNode() bool {
	ofDaemon := func(p v1alpha2.Profile) bool { return p != v1alpha2.ProfileCensus && p != v1alpha2.ProfileNodeCPU }
	return len(s.Profiles) > 0 && !slices.ContainsFunc(s.Profiles, ofDaemon)
}
