package trigger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/trigger/internal/nodeevents"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// eventLog tells when nodes have had Events. It is a nodeevents.Log, but in tests.
type eventLog interface {
	Follow(reasons sets.Set[string])
	Since(reason string, from time.Time) map[string][]time.Time
	Health(reason string) (missedPods bool, _ error)
}

// eventSource counts each node's Events. It has their reasons followed only while a Trigger asks for them.
type eventSource struct {
	log  eventLog
	wake func(client.ObjectKey)
	// lacksPods is podRight.lack.
	lacksPods func(context.Context, time.Time) string

	mu     sync.Mutex
	asking map[client.ObjectKey]*eventInterest
}

// eventInterest is what one Trigger asks for, and what it has seen.
type eventInterest struct {
	reasons sets.Set[string]
	// bursts are by node. A burst lasts while its Events are no further apart than the entry's within.
	bursts map[string]symptom
}

func newEventSource(ctx context.Context, r *Reconciler, watcher client.WithWatch, reviews authorization.SelfSubjectAccessReviewInterface) *eventSource {
	right := &podRight{reviews: reviews, namespace: r.Namespace}
	s := &eventSource{wake: r.wake, lacksPods: right.lack, asking: map[client.ObjectKey]*eventInterest{}}
	s.log = nodeevents.Start(ctx, nodeevents.Config{Live: watcher, Cache: r.Client, Clock: r.Clock, Namespace: r.Namespace, Changed: s.changed})
	return s
}

func (*eventSource) kind() v1alpha2.SourceKind { return v1alpha2.SourceEvent }

func (s *eventSource) changed(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for trigger, interest := range s.asking {
		if interest.reasons.Has(reason) {
			s.wake(trigger)
		}
	}
}

func (s *eventSource) forget(trigger client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.asking, trigger)
	s.follow()
}

func (s *eventSource) follow() {
	all := sets.New[string]()
	for _, interest := range s.asking {
		maps.Copy(all, interest.reasons)
	}
	s.log.Follow(all)
}

func (s *eventSource) look(ctx context.Context, seen *observation) sighting {
	lack := s.lacksPods(ctx, seen.now)
	s.mu.Lock()
	defer s.mu.Unlock()
	key, interest := client.ObjectKeyFromObject(seen.trigger), &eventInterest{reasons: sets.New[string](), bursts: map[string]symptom{}}
	var entries []*v1alpha2.EventSource
	for _, entry := range seen.trigger.Spec.When {
		if entry.Event != nil {
			entries = append(entries, entry.Event)
			interest.reasons.Insert(entry.Event.Reasons...)
		}
	}
	var earlier map[string]symptom
	if before := s.asking[key]; before != nil {
		earlier = before.bursts
	}
	s.asking[key] = interest
	s.follow()

	for _, wanted := range entries {
		for _, burst := range s.burstsOf(wanted, seen.now) {
			if known, ok := earlier[burst.node]; ok && burst.last.Sub(known.last) <= wanted.Within.Duration {
				burst.began = earliest(burst.began, known.began)
			}
			if burst.last.After(interest.bursts[burst.node].last) {
				interest.bursts[burst.node] = burst
			}
		}
	}
	found := s.health(interest.reasons, lack, seen.now)
	found.symptoms = slices.Collect(maps.Values(interest.bursts))
	return found
}

// health tells what keeps Events from counting. Some reasons are only ever a Node's, so the lack of
// the right to get pods is only a note until it has cost an Event.
func (s *eventSource) health(reasons sets.Set[string], lack string, now time.Time) (found sighting) {
	var missedPods bool
	for _, reason := range sets.List(reasons) {
		missed, err := s.log.Health(reason)
		if missedPods = missedPods || missed; err == nil {
			continue
		}
		remedy := "Check the manager's rights with kubectl nodeobs doctor."
		if errors.Is(err, nodeevents.ErrTooManyReasons) {
			remedy = "There is no room for " + reason + ", so use fewer."
		}
		return sighting{problems: []v1alpha2.Problem{v1alpha2.ReasonEventsUnavailable.Problemf(
			"Events cannot be followed: %s. %s", excerpt.Of(err.Error(), maxDetail), remedy)}}
	}
	if lack == "" {
		return found
	}
	// The sentence ends with a command, so it stays a note, which comes last in the condition.
	found.notes, found.recheck = []string{lack}, now.Add(podRightInterval)
	if missedPods {
		found.problems = []v1alpha2.Problem{v1alpha2.ReasonEventsUnavailable.Problemf("An Event of a pod has been missed.")}
	}
	return found
}

// burstsOf returns the nodes whose latest Event is recent, and had enough others within the time before it.
func (s *eventSource) burstsOf(wanted *v1alpha2.EventSource, now time.Time) (bursts []symptom) {
	type occurrence struct {
		reason string
		at     time.Time
	}
	within, byNode := wanted.Within.Duration, map[string][]occurrence{}
	recent := now.Add(-max(within, symptomLifetime))
	for _, reason := range wanted.Reasons {
		for node, times := range s.log.Since(reason, recent.Add(-within)) {
			for _, at := range times[max(len(times)-int(wanted.Count), 0):] {
				byNode[node] = append(byNode[node], occurrence{reason, at})
			}
		}
	}
	for node, all := range byNode {
		if len(all) < int(wanted.Count) {
			continue
		}
		slices.SortStableFunc(all, func(a, b occurrence) int { return b.at.Compare(a.at) })
		counted := all[:max(wanted.Count, 1)]
		last := counted[0].at
		if last.Before(recent) || last.Sub(counted[len(counted)-1].at) > within {
			continue
		}
		reasons := sets.New[string]()
		for _, o := range counted {
			reasons.Insert(o.reason)
		}
		reason := "The Event " + strings.Join(sets.List(reasons), " or ") + " occurred"
		if wanted.Count > 1 {
			reason += fmt.Sprintf(" %d times within %s", wanted.Count, words.Duration(within))
		}
		bursts = append(bursts, symptom{node: node, source: s.kind(), reason: reason, began: last, last: last})
	}
	return bursts
}
