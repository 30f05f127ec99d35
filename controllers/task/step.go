package task

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// step is what one look at a Task's present attempt decides. An attempt is one runner's
// life: an offer to the agent, a Job, a relay, or a later upload.
type step struct {
	// attempt is the attempt as it is to be recorded.
	attempt v1alpha2.Attempt
	// end is how it has ended, or nil if it goes on. The fields below hold only while it does.
	end *attemptEnd

	action action
	// progress, if set, says what the Task is doing or waiting for.
	progress progress
	// recheck is when to look again if nothing changes before then.
	recheck time.Time
	// queued is since when the Task has waited for its node, if it does.
	queued *metav1.Time
	// offer is set when the Task is first offered to the agent.
	offer *v1alpha2.AgentExchange
	// needsEvidence says that a runner has given no answer, and that the step is to be
	// decided again with the evidence of what became of it.
	needsEvidence bool
}

type progress struct {
	outcome v1alpha2.Outcome
	message string
}

// attemptEnd is how an attempt ended.
type attemptEnd struct {
	// answer is zero if the runner gave none.
	answer protocol.Answer
	// problem is why the runner did not start, or did not finish.
	problem v1alpha2.Problem
	// relayable says that the node could not start a runner, and none can start late.
	relayable bool
	// tooLate says that a runner started after its deadline, and so did nothing.
	tooLate bool
	// unclaimed says that the agent let its offer lapse, and a Job is to follow.
	unclaimed bool
}

func (e *attemptEnd) answered() bool { return e.answer.Version != 0 || e.tooLate }

// fail ends an attempt with a problem.
func fail(a v1alpha2.Attempt, problem v1alpha2.Problem) step {
	return step{attempt: a, end: &attemptEnd{problem: problem}}
}

// failRelayable ends an attempt with a problem that a relay can get around.
func failRelayable(a v1alpha2.Attempt, problem v1alpha2.Problem) step {
	return step{attempt: a, end: &attemptEnd{problem: problem, relayable: true}}
}

// pendingUntil waits, with the outcome Pending.
func pendingUntil(recheck time.Time, a v1alpha2.Attempt, message string) step {
	return step{attempt: a, recheck: recheck, progress: progress{v1alpha2.OutcomePending, message}}
}

// keepOrSet returns a time that is already set, or else t, rounded up to what the API can
// store so that no wait is cut short.
func keepOrSet(set *metav1.Time, t time.Time) *metav1.Time {
	if set != nil {
		return set
	}
	return new(metav1.NewTime(t.Add(time.Second - 1).Truncate(time.Second)))
}

// reached reports whether a time has come. The zero time never does.
func reached(t, now time.Time) bool { return !t.IsZero() && !now.Before(t) }

// earliest returns the first of the times that are not zero.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
