//go:build linux

// Package survey is the part of a census that its sources share: the window, and one reading
// of the node's processes at each end of it.
package survey

import (
	"context"
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/mounts"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
	"github.com/nodeobs/node-observability-operator/runner/internal/wait"
)

// Survey is one census of a node.
type Survey struct {
	// Cgroups is nil if NoCgroups says why.
	Cgroups   *cgroups.FS
	NoCgroups error
	// Opening is the reading with which the window opened.
	Opening Reading
	// Closing returns the reading with which it ends. The first call takes it.
	Closing func() Reading
	// Changes returns what the processes did in between. The caller must not change it.
	Changes func() []census.Process

	ends time.Time
}

// Reading is the node's processes at one time.
type Reading struct {
	At time.Time
	*proctree.Snapshot
	// Mounts returns the node's mounts. The first call reads them.
	Mounts func() (*mounts.Table, error)
}

// Open takes the first reading.
func Open(h host.Host, duration time.Duration) *Survey {
	s := &Survey{ends: time.Now().Add(duration)}
	s.Cgroups, s.NoCgroups = cgroups.Open(h.Resolve("/sys/fs/cgroup"))
	read := func(take func(*cgroups.Members) *proctree.Snapshot) Reading {
		var members *cgroups.Members
		if s.Cgroups != nil {
			members = s.Cgroups.Members(h.Proc)
		}
		readMounts := sync.OnceValues(func() (*mounts.Table, error) { return mounts.Read(h.Proc + "/1/mountinfo") })
		return Reading{time.Now(), take(members), readMounts}
	}
	s.Opening = read(func(members *cgroups.Members) *proctree.Snapshot { return proctree.Take(h.Proc, members) })
	s.Closing = sync.OnceValue(func() Reading { return read(s.Opening.Again) })
	s.Changes = sync.OnceValue(func() []census.Process { return proctree.Changes(s.Opening.Snapshot, s.Closing().Snapshot) })
	return s
}

// Wait returns when the window ends, or with the context's error when that does.
func (s *Survey) Wait(ctx context.Context) error { return wait.Sleep(ctx, time.Until(s.ends)) }

// Sample is Wait that calls sample about once in each interval.
func (s *Survey) Sample(ctx context.Context, interval time.Duration, sample func()) error {
	for pause := interval; time.Until(s.ends) > pause+interval/4; {
		if err := wait.Sleep(ctx, pause); err != nil {
			return err
		}
		began := time.Now()
		sample()
		pause = nextPause(interval, time.Since(s.Opening.At), time.Since(began))
	}
	return s.Wait(ctx)
}

// nextPause stretches an interval up to five times, as a window passes its first minute or to keep
// sampling to 1% of the time. It stretches it further only to keep it to 5%.
func nextPause(interval, elapsed, cost time.Duration) time.Duration {
	wanted := max(interval*(elapsed/time.Minute+1), 100*cost)
	return max(min(wanted, 5*interval), 20*cost)
}
