// Package stuck makes reads of a node that may never return, and keeps count of those that have not.
//
// Nothing can interrupt such a read, so it holds a thread until the kernel lets go. An agent lives
// for months, so a read that is still stuck is not made again, and only so many may be stuck at once.
package stuck

import (
	"sync"
	"time"
)

const (
	// maxStuck is how many reads of one kind may be under way in this process.
	maxStuck = 32
	// moveOnAfter is how long a read holds up the ones after it.
	moveOnAfter = 50 * time.Millisecond
)

// Reads are the reads of one kind. A key says what one is of.
type Reads[K comparable] struct {
	// Patience is how long a read may take before it counts as hung.
	Patience time.Duration

	mu       sync.Mutex
	underWay map[*call[K]]struct{}
}

type call[K comparable] struct {
	key   K
	began time.Time
}

// Result is what came of a read. It is neither done nor hung if too many were stuck for it to be tried.
type Result[T any] struct {
	Value      T
	Done, Hung bool
}

// begin notes a read, unless it is not to be made.
func (r *Reads[K]) begin(key K) (c *call[K], hung bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for earlier := range r.underWay {
		if earlier.key == key && time.Since(earlier.began) >= r.Patience {
			return nil, true
		}
	}
	if len(r.underWay) >= maxStuck {
		return nil, false
	}
	if r.underWay == nil {
		r.underWay = map[*call[K]]struct{}{}
	}
	c = &call[K]{key, time.Now()}
	r.underWay[c] = struct{}{}
	return c, false
}

func (r *Reads[K]) end(c *call[K]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.underWay, c)
}

// One makes a single read.
func One[K comparable, T any](reads *Reads[K], key K, read func() T) Result[T] {
	return Each(reads, []K{key}, func(K) T { return read() })[0]
}

// Each reads all keys in turn, and returns the results in their order. It goes on past a read
// that is slow, so that several that hang cost little more time than one.
func Each[K comparable, T any](reads *Reads[K], keys []K, read func(K) T) []Result[T] {
	if len(keys) == 0 {
		return nil
	}
	b := &batch[K, T]{reads: reads, keys: keys, read: read, results: make([]Result[T], len(keys)), left: len(keys), done: make(chan struct{})}
	go b.work()
	check := time.NewTicker(moveOnAfter)
	defer check.Stop()
	// Checks are counted, not timed, so that a pause of this whole process is not taken for a hang.
	for begun, idleChecks := 0, time.Duration(0); idleChecks*moveOnAfter < reads.Patience; {
		select {
		case <-b.done:
			return b.close()
		case <-check.C:
		}
		switch now := b.begun(); {
		case now > begun:
			begun, idleChecks = now, 0
		case now < len(keys):
			go b.work()
		default:
			idleChecks++
		}
	}
	return b.close()
}

// batch is one call of Each.
type batch[K comparable, T any] struct {
	reads *Reads[K]
	keys  []K
	read  func(K) T
	done  chan struct{}

	mu         sync.Mutex
	next, left int
	// results is nil once the caller has them.
	results []Result[T]
}

func (b *batch[K, T]) work() {
	for i, ok := b.take(); ok; i, ok = b.take() {
		c, hung := b.reads.begin(b.keys[i])
		result := Result[T]{Hung: hung}
		if c != nil {
			result = Result[T]{Value: b.read(b.keys[i]), Done: true}
			b.reads.end(c)
		}
		b.record(i, result)
	}
}

func (b *batch[K, T]) take() (i int, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == len(b.keys) {
		return 0, false
	}
	b.results[b.next].Hung = true // It stays so unless the read returns.
	b.next++
	return b.next - 1, true
}

func (b *batch[K, T]) record(i int, result Result[T]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.results == nil {
		return
	}
	b.results[i] = result
	if b.left--; b.left == 0 {
		close(b.done)
	}
}

func (b *batch[K, T]) begun() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.next
}

func (b *batch[K, T]) close() (results []Result[T]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	results, b.results = b.results, nil
	return results
}
