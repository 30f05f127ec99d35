// Package recorder keeps the last minutes of a node's counters in an agent's memory.
//
//	r := recorder.New(recorder.NewDaemons(node))
//	go r.Run(ctx, log)
//	...
//	clip := r.Clip()      // as a collection begins
//	history.Write(file, clip.File())
//
// Only Run reads the node, and it holds no lock while it does. So whatever hangs there, a Clip is had at once.
package recorder

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
)

// Interval is the time between two readings, unless they are so costly that they are taken less often.
const Interval = 5 * time.Second

// Recorder holds the steps of the last [history.Span].
type Recorder struct {
	daemons *Daemons
	now     func() moment

	mu sync.Mutex
	// steps are in order, and each begins as the one before it ends. None is changed once it is here.
	steps []*step
}

// New returns a Recorder of the node that the daemons are on. It is empty until it runs.
func New(daemons *Daemons) *Recorder { return &Recorder{daemons: daemons, now: now} }

// moment is a time by two clocks.
type moment struct {
	// elapsed counts from the start of this process, and is not changed when the node's clock is set.
	elapsed time.Duration
	// shown is what the node's clock showed.
	shown time.Time
}

var processStart = time.Now()

func now() moment {
	t := time.Now()
	return moment{elapsed: t.Sub(processStart), shown: t.Round(0)}
}

// jumpSince returns how far the node's clock was set between two moments, or 0 if it only ran.
func (m moment) jumpSince(earlier moment) time.Duration {
	if jump := m.shown.Sub(earlier.shown) - (m.elapsed - earlier.elapsed); jump.Abs() >= time.Second {
		return jump
	}
	return 0
}

// figure is a value of a step. It is short, as a node of 100 pods has 90,000 of them.
type figure float32

// unknown is a figure that could not be read.
var unknown = figure(math.NaN())

// step is what happened between two readings. The package history says what each figure means.
type step struct {
	from, to moment
	node     nodeStep
	// daemons has the kubelet and then the runtime.
	daemons [2]daemonStep
	// pods is nil if they could not be read.
	pods []podStep
}

type nodeStep struct {
	cpus                                    int
	totalMemory                             int64
	cores, memory, forks, oomKills, pods    figure
	cpuPressure, memoryPressure, ioPressure figure
}

type daemonStep struct {
	// name is empty for a runtime that has not been seen yet.
	name artifact.Daemon
	// started is the elapsed time at which its process started, if the reading before did not have that process. Else it is 0.
	started                    time.Duration
	cores, rss, threads, files figure
}

type podStep struct {
	*pod
	// appeared says that the reading before did not have it.
	appeared                      bool
	cores, memory, io, log, tasks figure
}

// pod is shared by a pod's steps, and so goes with the last of them. A pod gets a new one when its name is found.
type pod struct{ uid, namespace, name string }

// add forgets the steps that are too old.
func (r *Recorder) add(s *step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps = slices.DeleteFunc(append(r.steps, s), func(old *step) bool { return s.to.elapsed-old.to.elapsed >= history.Span })
}

// Clip is the steps around one collection.
type Clip struct {
	recorder *Recorder
	began    moment
	steps    []*step
}

// Clip returns the minutes before now.
func (r *Recorder) Clip() *Clip {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := &Clip{recorder: r, began: r.now()}
	for _, s := range r.steps {
		// The steps can be older than that if this process was frozen, or its readings have stopped.
		if c.began.elapsed-s.to.elapsed < history.Span {
			c.steps = append(c.steps, s)
		}
	}
	return c
}

// Extend adds the steps that have ended since, and reports whether there were any. A collection
// that has outlasted the Recorder's memory gets none, so the minutes before it are never lost.
func (c *Clip) Extend() bool {
	r := c.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	next := 0
	if len(c.steps) > 0 {
		last := c.steps[len(c.steps)-1]
		next = slices.IndexFunc(r.steps, func(s *step) bool { return s.from.elapsed == last.to.elapsed })
	} else if len(r.steps) > 0 && r.steps[len(r.steps)-1].to.elapsed <= c.began.elapsed {
		return false
	}
	if next < 0 || len(r.steps) == 0 {
		return false
	}
	c.steps = append(c.steps, r.steps[next:]...)
	return true
}
