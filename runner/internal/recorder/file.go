package recorder

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
)

// podsPerRanking is how many pods a file has for each way in which a pod can stand out.
const podsPerRanking = 3

// File returns what the clip holds, or nil if that is not one whole step yet.
func (c *Clip) File() *history.File {
	if len(c.steps) == 0 {
		return nil
	}
	f := &history.File{
		Began: c.began.shown.UTC(), Times: []float64{c.seconds(c.steps[0].from.elapsed)},
		ClockJumps: c.clockJumps(), Node: c.node(), Daemons: []history.Daemon{}, Pods: []history.Pod{},
	}
	for _, s := range c.steps {
		f.Times = append(f.Times, c.seconds(s.to.elapsed))
	}
	for i := range c.steps[0].daemons {
		if d := c.daemon(i); d.Name != "" {
			f.Daemons = append(f.Daemons, d)
		}
	}
	for _, uid := range c.topPods() {
		f.Pods = append(f.Pods, c.pod(uid))
	}
	return f
}

// seconds turns an elapsed time into one of the file.
func (c *Clip) seconds(elapsed time.Duration) float64 {
	return float64((elapsed - c.began.elapsed).Milliseconds()) / 1000
}

// series is empty if no value is known.
func (c *Clip) series(of func(i int, s *step) figure) history.Series {
	values := make(history.Series, len(c.steps))
	for i, s := range c.steps {
		values[i] = float64(of(i, s))
	}
	if !slices.ContainsFunc(values, history.Known) {
		return nil
	}
	return values
}

// clockJumps counts the collection's beginning as a moment too, since all other times are relative to it.
func (c *Clip) clockJumps() (jumps []history.ClockJump) {
	moments := []moment{c.began, c.steps[0].from}
	for _, s := range c.steps {
		moments = append(moments, s.to)
	}
	slices.SortFunc(moments, func(a, b moment) int { return cmp.Compare(a.elapsed, b.elapsed) })
	for i, m := range moments[1:] {
		if jump := m.jumpSince(moments[i]); jump != 0 {
			jumps = append(jumps, history.ClockJump{At: c.seconds(m.elapsed), Seconds: jump.Round(time.Millisecond).Seconds()})
		}
	}
	return jumps
}

func (c *Clip) node() history.Node {
	n := history.Node{
		Cores:          c.series(func(_ int, s *step) figure { return s.node.cores }),
		MemoryBytes:    c.series(func(_ int, s *step) figure { return s.node.memory }),
		ForksPerSecond: c.series(func(_ int, s *step) figure { return s.node.forks }),
		OOMKills:       c.series(func(_ int, s *step) figure { return s.node.oomKills }),
		Pods:           c.series(func(_ int, s *step) figure { return s.node.pods }),
		CPUPressure:    c.series(func(_ int, s *step) figure { return s.node.cpuPressure }),
		MemoryPressure: c.series(func(_ int, s *step) figure { return s.node.memoryPressure }),
		IOPressure:     c.series(func(_ int, s *step) figure { return s.node.ioPressure }),
	}
	for _, s := range c.steps {
		n.CPUs, n.TotalMemoryBytes = cmp.Or(s.node.cpus, n.CPUs), cmp.Or(s.node.totalMemory, n.TotalMemoryBytes)
	}
	return n
}

func (c *Clip) daemon(which int) history.Daemon {
	d := history.Daemon{
		Cores:     c.series(func(_ int, s *step) figure { return s.daemons[which].cores }),
		RSSBytes:  c.series(func(_ int, s *step) figure { return s.daemons[which].rss }),
		Threads:   c.series(func(_ int, s *step) figure { return s.daemons[which].threads }),
		OpenFiles: c.series(func(_ int, s *step) figure { return s.daemons[which].files }),
	}
	latest := c.steps[0].from.elapsed
	for _, s := range c.steps {
		d.Name = cmp.Or(s.daemons[which].name, d.Name)
		// A process is also new to a step after one in which it could not be read.
		if started := s.daemons[which].started; started != 0 && started > latest {
			d.Starts, latest = append(d.Starts, c.seconds(started)), started+startSlack
		}
	}
	return d
}

func (c *Clip) pod(uid string) history.Pod {
	p := history.Pod{UID: uid}
	// own has the pod's part of each step, or nil.
	own, seen := make([]*podStep, len(c.steps)), false
	for i, s := range c.steps {
		at := c.seconds(s.to.elapsed)
		switch found := slices.IndexFunc(s.pods, func(p podStep) bool { return p.uid == uid }); {
		case found >= 0:
			own[i], seen, p.Vanished = &s.pods[found], true, nil
			p.Namespace, p.Name = cmp.Or(own[i].namespace, p.Namespace), cmp.Or(own[i].name, p.Name)
			if own[i].appeared {
				p.Appeared = &at
			}
		case seen && s.pods != nil && p.Vanished == nil:
			p.Vanished = &at
		}
	}
	series := func(of func(*podStep) figure) history.Series {
		if !slices.ContainsFunc(own, func(s *podStep) bool { return s != nil && history.Known(float64(of(s))) }) {
			return nil
		}
		return c.series(func(i int, s *step) figure {
			switch {
			case own[i] != nil:
				return of(own[i])
			case s.pods == nil:
				return unknown
			}
			return 0
		})
	}
	p.Cores = series(func(s *podStep) figure { return s.cores })
	p.MemoryBytes = series(func(s *podStep) figure { return s.memory })
	p.IOBytesPerSecond = series(func(s *podStep) figure { return s.io })
	p.LogBytesPerSecond = series(func(s *podStep) figure { return s.log })
	p.Tasks = series(func(s *podStep) figure { return s.tasks })
	return p
}

// extent follows one figure of a pod through a clip.
type extent struct {
	low, peak float64
	// rise is the most that it has gone up from an earlier low.
	rise float64
	seen bool
}

func (e *extent) add(f figure) {
	value := float64(f)
	if !history.Known(value) {
		return
	}
	if !e.seen {
		e.low, e.seen = value, true
	}
	e.low, e.peak, e.rise = math.Min(e.low, value), math.Max(e.peak, value), math.Max(e.rise, value-e.low)
}

// standing is what a pod is ranked by.
type standing struct {
	cores, memory, io, log, tasks extent
	// appeared counts steps from 1, and is 0 for a pod that was always there.
	appeared int
}

// rankings are the ways in which a pod can stand out. A small pod that has grown matters beside a large one that has not.
var rankings = []func(*standing) float64{
	func(s *standing) float64 { return s.cores.peak },
	func(s *standing) float64 { return s.cores.rise },
	func(s *standing) float64 { return s.memory.peak },
	func(s *standing) float64 { return s.memory.rise },
	func(s *standing) float64 { return s.io.peak },
	func(s *standing) float64 { return s.log.peak },
	func(s *standing) float64 { return s.tasks.rise },
	func(s *standing) float64 { return float64(s.appeared) },
}

// topPods returns the UIDs of those that lead any ranking, in order.
func (c *Clip) topPods() (top []string) {
	standings := map[string]*standing{}
	for i, s := range c.steps {
		for _, p := range s.pods {
			own := standings[p.uid]
			if own == nil {
				own = &standing{}
				standings[p.uid] = own
			}
			if p.appeared {
				own.appeared = i + 1
				own.cores.seen, own.memory.seen, own.tasks.seen = true, true, true // It rises from nothing.
			}
			own.cores.add(p.cores)
			own.memory.add(p.memory)
			own.io.add(p.io)
			own.log.add(p.log)
			own.tasks.add(p.tasks)
		}
	}
	uids := slices.Collect(maps.Keys(standings))
	for _, by := range rankings {
		slices.SortFunc(uids, func(a, b string) int {
			return cmp.Or(cmp.Compare(by(standings[b]), by(standings[a])), cmp.Compare(a, b))
		})
		for _, uid := range uids[:min(len(uids), podsPerRanking)] {
			if by(standings[uid]) > 0 {
				top = append(top, uid)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(top)))
}
