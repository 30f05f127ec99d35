// Package nodeevents follows the Events of some reasons, and keeps only when each node had them.
//
// Anyone who can create Events in a namespace can write anything in one. So an Event is believed
// only about a Node, if it is in a namespace that is no tenant's, or about a pod of its own
// namespace, whose node is then read from the pod. Whatever tenants do, the memory and the
// requests that are spent here stay bounded.
package nodeevents

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/controllers/trigger/internal/eventstream"
)

// +kubebuilder:rbac:groups="",resources=events,verbs=list;watch

const (
	// maxOccurrences are kept of each reason on each node. It is the highest count that a Trigger can ask for.
	maxOccurrences = 100
	// maxAge is the longest within that a Trigger can ask for, and a margin.
	maxAge = time.Hour + 5*time.Minute
	// maxKnownEvents is for how many Events the count is remembered, to tell a repeat from another change.
	maxKnownEvents = 20000
	// maxReasons are followed at once. Each is a watch that the API server holds every Event against.
	maxReasons = 64
)

// ErrTooManyReasons is why a reason is not followed while those that came before it leave no room.
var ErrTooManyReasons = fmt.Errorf("all Triggers together may ask for %d reasons", maxReasons)

// Config is what a Log works with.
type Config struct {
	// Live lists and watches Events, and gets pods where the right in config/pod-events lets it.
	Live client.WithWatch
	// Cache has the Nodes.
	Cache client.Reader
	Clock clock.PassiveClock
	// Namespace is the operator's.
	Namespace string
	// Changed is called, with no lock held, when there is news of a reason.
	Changed func(reason string)
}

// Log holds when each node has had the Events that are followed.
type Log struct {
	config Config
	// ctx ends every watch. It is here because Follow starts them.
	ctx   context.Context
	pods  *podFinder
	known *lru.Cache
	// listing lets one list run at a time, as the API server reads all Events to answer each.
	listing sync.Mutex

	mu       sync.Mutex
	byReason map[string]*followed
}

// followed is one reason's watch, and what it has brought.
type followed struct {
	reason string
	stop   context.CancelFunc
	// times are by node, oldest first, in Unix nanoseconds: a third of the size of a time.Time.
	times map[string][]int64
	// err is why the watch is not running.
	err error
	// missedPodAt is when an Event was last dropped because the manager may not get its pod.
	missedPodAt time.Time
}

func (f *followed) missesPods(now time.Time) bool { return now.Sub(f.missedPodAt) < maxAge }

// Start returns a Log that follows nothing yet.
func Start(ctx context.Context, config Config) *Log {
	l := &Log{config: config, ctx: ctx, known: lru.New(maxKnownEvents), byReason: map[string]*followed{}}
	l.pods = newPodFinder(config.Live, config.Namespace)
	go l.pods.run(ctx)
	return l
}

// Follow starts a watch for each new reason that there is room for, and forgets every reason that is not given.
func (l *Log) Follow(reasons sets.Set[string]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for reason, f := range l.byReason {
		if !reasons.Has(reason) {
			f.stop()
			delete(l.byReason, reason)
		}
	}
	for _, reason := range sets.List(reasons) {
		if l.byReason[reason] == nil && len(l.byReason) < maxReasons {
			ctx, stop := context.WithCancel(l.ctx)
			f := &followed{reason: reason, stop: stop, times: map[string][]int64{}}
			l.byReason[reason] = f
			stream := eventstream.Stream{
				Live: l.config.Live, Reason: reason, Listing: &l.listing,
				Take:   func(e *corev1.Event, live bool) { l.take(f, e, live) },
				Failed: func(err error) { l.setErr(f, err) },
			}
			go stream.Follow(ctx)
			go l.config.Changed(reason) // A Trigger may have been waiting for the room.
		}
	}
	if len(reasons) == 0 {
		l.known.Clear()
	}
}

// Since returns when each node has had Events of a reason from a time on, oldest first.
func (l *Log) Since(reason string, from time.Time) map[string][]time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.byReason[reason]
	if f == nil {
		return nil
	}
	oldest := l.config.Clock.Now().Add(-maxAge).UnixNano()
	maps.DeleteFunc(f.times, func(_ string, times []int64) bool { return times[len(times)-1] < oldest })
	byNode := map[string][]time.Time{}
	for node, times := range f.times {
		first, _ := slices.BinarySearch(times, from.UnixNano())
		for _, at := range times[first:] {
			byNode[node] = append(byNode[node], time.Unix(0, at))
		}
	}
	return byNode
}

// Health returns whether one of a reason's Events was lately dropped because the manager may not get its pod,
// and why the reason is not being watched.
func (l *Log) Health(reason string) (missedPods bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f := l.byReason[reason]; f != nil {
		return f.missesPods(l.config.Clock.Now()), f.err
	}
	return false, ErrTooManyReasons
}

func (l *Log) setErr(f *followed, err error) {
	l.mu.Lock()
	changed := conditions.KeepFirst(&f.err, err)
	l.mu.Unlock()
	if changed {
		l.config.Changed(f.reason)
	}
}

func (l *Log) noteMissedPod(f *followed) {
	l.mu.Lock()
	now := l.config.Clock.Now()
	known := f.missesPods(now)
	f.missedPodAt = now
	l.mu.Unlock()
	if !known {
		l.config.Changed(f.reason)
	}
}

// add notes occurrences on a node, if there is one of that name. A tenant can write any name into a pod.
func (l *Log) add(f *followed, node string, o occurrences) {
	if node == "" || l.config.Cache.Get(l.ctx, client.ObjectKey{Name: node}, &corev1.Node{}, client.UnsafeDisableDeepCopy) != nil {
		return
	}
	l.mu.Lock()
	times := f.times[node]
	for range min(o.earlier, maxOccurrences) {
		times = append(times, o.earlierAt.UnixNano())
	}
	times = append(times, o.last.UnixNano())
	slices.Sort(times)
	f.times[node] = slices.Clone(times[max(len(times)-maxOccurrences, 0):])
	l.mu.Unlock()
	l.config.Changed(f.reason)
}
