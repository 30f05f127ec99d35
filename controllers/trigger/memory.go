package trigger

import (
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

const (
	// retryRefused is how soon a Run that the API server refused is tried again.
	retryRefused = 10 * time.Second
	// tallyInterval is the least time between two writes of a status that only raise suppressed.
	tallyInterval = 2 * time.Second
	// tallyMemory is for how long a trouble that is no longer seen is known to have been counted.
	// It outlasts the time between two of Alertmanager's repeats.
	tallyMemory = 24 * time.Hour
)

// memory is what one manager knows of a Trigger beyond its status. No limit rests on it, so it may be lost.
type memory struct {
	sync.Mutex
	uid        types.UID
	suppressed tally

	// refusal is what the API server said to a Run of triedGeneration, at triedAt.
	refusal         *v1alpha2.Problem
	triedGeneration int64
	triedAt         time.Time
}

func (m *memory) noteAdmission(seen *observation, refusal *v1alpha2.Problem) {
	m.refusal, m.triedGeneration, m.triedAt = refusal, seen.trigger.Generation, seen.now
}

// recheck returns when something here needs another look, or zero.
func (m *memory) recheck() (at time.Time) {
	if m.refusal != nil {
		at = m.triedAt.Add(retryRefused)
	}
	if m.suppressed.unwritten > 0 {
		at = earliest(at, m.suppressed.nextWrite)
	}
	return at
}

type memories struct {
	mu        sync.Mutex
	byTrigger map[client.ObjectKey]*memory
}

// lock returns a Trigger's memory, which the caller must unlock.
func (m *memories) lock(trigger *v1alpha2.NodeObservabilityTrigger) *memory {
	key := client.ObjectKeyFromObject(trigger)
	m.mu.Lock()
	known := m.byTrigger[key]
	if known == nil || known.uid != trigger.UID {
		known = &memory{uid: trigger.UID, suppressed: tally{countedAt: map[account]time.Time{}}}
		if last := trigger.Status.LastSuppressedTime; last != nil {
			known.suppressed.inherited = last.Time
		}
		if m.byTrigger == nil {
			m.byTrigger = map[client.ObjectKey]*memory{}
		}
		m.byTrigger[key] = known
	}
	m.mu.Unlock()
	known.Lock()
	return known
}

func (m *memories) forget(key client.ObjectKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byTrigger, key)
}

// tally counts each trouble that the limits hold back once, however long it lasts.
type tally struct {
	// inherited is up to when earlier managers had counted.
	inherited time.Time
	// countedAt is when each account's trouble was last seen to be held back.
	countedAt map[account]time.Time
	// unwritten is how many the status lacks.
	unwritten int64
	nextWrite time.Time
}

func (t *tally) count(held []symptom, now time.Time) {
	for _, s := range held {
		if s.began.After(later(t.inherited, t.countedAt[s.account()])) {
			t.unwritten++
		}
		t.countedAt[s.account()] = now
	}
	maps.DeleteFunc(t.countedAt, func(_ account, at time.Time) bool { return now.Sub(at) > tallyMemory })
}

func (t *tally) isDue(now time.Time) bool { return t.unwritten > 0 && !now.Before(t.nextWrite) }

func (t *tally) addTo(status *v1alpha2.TriggerStatus, now time.Time) {
	if t.unwritten > 0 {
		status.Suppressed += t.unwritten
		status.LastSuppressedTime = new(metav1.NewMicroTime(now))
	}
}

func (t *tally) written(now time.Time) { t.unwritten, t.nextWrite = 0, now.Add(tallyInterval) }
