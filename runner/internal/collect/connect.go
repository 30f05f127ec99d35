package collect

import (
	"context"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
)

// connect reaches a daemon that is a target, and the kubelet in any case, and records what
// it costs if that fails. It returns the error that it has recorded.
func (s *scheduler) connect(ctx context.Context, d *daemon.Daemon, window *barrier) error {
	if d.Role == v1alpha2.TargetRuntime && !s.isTarget(d) {
		return nil
	}
	err := s.dial(ctx, d, window)
	if !s.isTarget(d) {
		for _, source := range s.sources {
			switch need := source.needIn(&s.Collection.Collection); {
			case source.Scope != Kubelet || d.Answered():
			case need == askedFor:
				s.tally.fail(d.Name, source.Name, err)
			case need == routine:
				s.tally.warn(d.Name, source.Name, err)
			}
		}
		return err
	}
	if slices.Contains(s.Profiles, v1alpha2.ProfileStacks) {
		d.FindStacks(ctx, s.AllowSignal, s.Timeouts.Connect)
	}
	if err != nil {
		s.reportNoProfiles(d, err)
	}
	return err
}

func (s *scheduler) dial(ctx context.Context, d *daemon.Daemon, window *barrier) error {
	if d.Role == v1alpha2.TargetRuntime {
		// A runtime that does not answer at once may be frozen, and the kubelet must not wait for that.
		defer time.AfterFunc(s.Timeouts.Window/6, window.release).Stop()
	}
	timeout := s.Timeouts.Connect
	if s.onlyNode() { // Most of what is asked for needs no daemon, so it waits for none much beyond its window.
		timeout = min(timeout, s.Timeouts.Window+s.Duration.Duration)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := d.Connect(ctx)
	if d.Answered() {
		s.Log.Info("Reached", "daemon", d.Name, "pid", d.PID, "at", d.Address())
	}
	return err
}

// reportNoProfiles blames all of a target's files on err, but for those that can be had another way.
func (s *scheduler) reportNoProfiles(d *daemon.Daemon, err error) {
	if d.ProfilingOff() == nil {
		s.tally.fail(d.Name, "", err)
		return
	}
	var lost []string
	offered := map[string]bool{}
	for _, source := range s.sources {
		switch {
		case source.needIn(&s.Collection.Collection) != askedFor:
		case source.Scope != Profiler && source.Scope != ProfilingOff && source.Scope != StackDumper:
		case s.offers(source.Scope, d):
			offered[source.Name] = true
		default:
			lost = append(lost, source.Name)
		}
	}
	if len(offered) == 0 {
		s.reportProfilingOff(s.tally, d, "")
		return
	}
	for _, name := range lost {
		if !offered[name] {
			s.reportProfilingOff(s.tally, d, name)
		}
	}
}

// IsOptional reports whether a node can succeed although a daemon has profiling off.
func (c *Collection) IsOptional(d *daemon.Daemon) bool {
	return d.Role == v1alpha2.TargetRuntime && c.RuntimeOptional
}

// reportProfilingOff records that this has cost an item, or with no item all of the daemon's.
func (c *Collection) reportProfilingOff(tally *Tally, d *daemon.Daemon, item string) {
	if c.IsOptional(d) {
		tally.warn(d.Name, item, d.ProfilingOff())
	} else {
		tally.fail(d.Name, item, d.ProfilingOff())
	}
}
