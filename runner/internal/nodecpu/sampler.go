//go:build linux

// Package nodecpu makes profiles of a whole node, and of its daemons, from the kernel's samples. It
// tells whose each sample is, names its stack, and counts it in bounded memory.
//
//	sampler := &nodecpu.Sampler{Node: node, Daemons: daemons, WholeNode: true}
//	err := sampler.Take(ctx, nodecpu.Request{Slices: []time.Duration{30 * time.Second}, Overtime: 5 * time.Second}, save)
package nodecpu

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/grace"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

// Sampler has the kernel sample a node for as long as any call of Take lasts. All that can hang
// or panic is done in a goroutine of its own, so that Take always returns in time.
type Sampler struct {
	Node    host.Host
	Daemons []Daemon
	// WholeNode must be set for a Request of the whole node. Without it, only the daemons are looked at, which costs far less.
	WholeNode bool

	mu      sync.Mutex
	running bool
	// waiting are the calls of Take that the goroutine has yet to serve.
	waiting []*taker
}

// Request asks for one profile.
type Request struct {
	// Daemon is whose it is, or empty for the whole node.
	Daemon artifact.Daemon
	// Slices are the lengths after each of which the profile so far is saved. There is at least one.
	Slices []time.Duration
	// Overtime is how long Take may last beyond them, or beyond its context.
	Overtime time.Duration
}

// Profile is all that has been sampled for a Request.
type Profile struct {
	// Packed is the pprof file.
	Packed []byte
	Window artifact.Interval
	// Shortfalls says what it lacks, beyond the names that its stacks show to be missing.
	Shortfalls []string
}

// StartError says why the sampling could not begin.
type StartError struct{ error }

// PanicError is a bug. The sampler parses whatever programs the node has, which must not cost the other profiles.
type PanicError struct {
	Problem, Stack string
}

func (e PanicError) Error() string { return "a bug in the runner: " + e.Problem }

// taker is one call of Take.
type taker struct {
	Request
	// stopped is closed once the caller wants no more samples.
	stopped <-chan struct{}
	// readUntil is when the node's processes and files are no longer read for it, so that it ends within its overtime.
	readUntil time.Time
	// updates holds the latest. Only the sampler's goroutine sends on it, or uses the fields below.
	updates chan update

	tally *tally
	// due is the end of the first of Slices.
	due time.Time
}

type update struct {
	profile Profile
	err     error
	// last says that no other follows, and early that this is because the caller has stopped.
	last, early bool
}

// Take passes the profile to save after each slice. If ctx ends first, it saves what it has and returns that error.
func (s *Sampler) Take(ctx context.Context, request Request, save func(Profile) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if request.Daemon == "" && !s.WholeNode {
		return StartError{errors.New("the sampler was set up for the daemons alone")}
	}
	var length time.Duration
	for _, slice := range request.Slices {
		length += slice
	}
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	waiting, giveUp := grace.Period(ctx, request.Overtime)
	defer giveUp()
	defer time.AfterFunc(length+request.Overtime, giveUp).Stop()

	t := &taker{Request: request, stopped: ctx.Done(), readUntil: time.Now().Add(length + request.Overtime/2), updates: make(chan update, 1)}
	s.join(t)
	for {
		var u update
		select {
		case u = <-t.updates:
		case <-waiting.Done():
			if len(t.updates) > 0 { // This whole process was paused, or save was slow.
				u = <-t.updates
			} else if u.err = ctx.Err(); u.err == nil {
				u.err = fmt.Errorf("the sampling had not ended %s after its time", request.Overtime)
			}
		}
		if u.err != nil {
			return u.err
		}
		switch err := save(u.profile); {
		case err == nil && u.early:
			return ctx.Err()
		case err != nil || u.last:
			return err
		}
	}
}

func (s *Sampler) join(t *taker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting = append(s.waiting, t); !s.running {
		s.running = true
		go s.run(t.readUntil)
	}
}

// admit returns the takers that have joined. If there are none and the goroutine is idle, that must end.
func (s *Sampler) admit(idle bool) (joined []*taker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	joined, s.waiting = s.waiting, nil
	s.running = !idle || len(joined) > 0
	return joined
}

// run is the sampler's goroutine.
func (s *Sampler) run(readUntil time.Time) {
	var takers []*taker
	fail := func(err error) {
		for takers = append(takers, s.admit(len(takers) == 0)...); len(takers) > 0; takers = s.admit(true) {
			for _, t := range takers {
				t.send(update{err: err})
			}
		}
	}
	defer func() {
		if problem := recover(); problem != nil {
			fail(PanicError{fmt.Sprint(problem), string(debug.Stack())})
		}
	}()
	r, err := startRecorder(s.Node, s.Daemons, s.WholeNode, readUntil)
	if err != nil {
		fail(StartError{err})
		return
	}
	defer r.close()
	setTimerSlack(samplingTimerSlack)
	defer setTimerSlack(usualTimerSlack)

	for {
		joined := s.admit(len(takers) == 0)
		if takers = append(takers, joined...); len(takers) == 0 {
			return
		}
		// Each is deleted from a copy, so that the list is whole if there is a panic.
		takers = slices.DeleteFunc(slices.Clone(takers), func(t *taker) bool { return t.tally == nil && !t.begin(r) })
		if len(takers) > 0 {
			r.record(slices.MinFunc(takers, func(a, b *taker) int { return a.due.Compare(b.due) }).due)
		}
		takers = slices.DeleteFunc(slices.Clone(takers), func(t *taker) bool { return t.serve(r) })
	}
}

// begin reports whether the taker's samples are now counted.
func (t *taker) begin(r *recorder) bool {
	if t.Daemon != "" && !r.daemons.knows(t.Daemon) {
		t.send(update{err: StartError{fmt.Errorf("no process outside the pods was found to be %s", t.Daemon)}})
		return false
	}
	t.tally = r.addTally(t.Daemon)
	t.due = t.tally.began.Add(t.Slices[0])
	if t.readUntil.After(r.inspector.until) {
		r.inspector.until = t.readUntil
	}
	return true
}

// serve sends the profile if it is due, and reports whether that was the last.
func (t *taker) serve(r *recorder) (last bool) {
	u := update{}
	due := !r.read.Before(t.due)
	if due {
		t.Slices = t.Slices[1:]
	}
	select {
	case <-t.stopped:
		u.early = len(t.Slices) > 0
	default:
		if !due {
			return false
		}
	}
	if u.last = u.early || len(t.Slices) == 0; u.last {
		r.removeTally(t.tally)
	} else {
		t.due = t.due.Add(t.Slices[0])
	}
	u.profile, u.err = r.profile(t.tally)
	t.send(u)
	return u.last
}

// send never blocks. An update that was not taken is out of date.
func (t *taker) send(u update) {
	select {
	case <-t.updates:
	default:
	}
	t.updates <- u
}
