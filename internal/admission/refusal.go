package admission

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Refusal is what a failure to create an object says about trying again.
type Refusal int

// The kinds of refusal.
const (
	// NotRefused means that nothing turned the object down: the API server or etcd was away.
	NotRefused Refusal = iota
	// PerhapsRefused is an internal error that is not etcd's. A webhook that times out, or sends
	// a bad patch, shows only as that. It is worth telling a person, but ends no attempt.
	PerhapsRefused
	// RefusedForNow means that the cause can clear by itself.
	RefusedForNow
	// RefusedForGood means that a person has to change a policy or the object.
	RefusedForGood
)

var (
	// policySigns are the API server's words for turning an object down.
	policySigns = []string{"is forbidden", "denied", "is invalid"}
	// passingSigns mark the refusals that clear: a quota frees up as other nodes finish, and an
	// API server that has just started has yet to read its roles and policies.
	passingSigns = []string{"exceeded quota", "status unknown for quota", "not yet ready to handle request", "cannot create resource"}
)

// Classify judges the error of a create.
func Classify(err error) Refusal {
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return lastingUnlessPassing(err.Error())
	}
	if _, answered := errors.AsType[*apierrors.StatusError](err); !answered {
		return NotRefused // This machine's own errors can say "denied" too.
	}
	// A webhook picks its own status code. Only those above are known to last.
	if ClassifyText(err.Error()) != NotRefused {
		return RefusedForNow
	}
	// An outage of etcd has the same reason, and differs only in its text.
	if apierrors.ReasonForError(err) == metav1.StatusReasonInternalError && !containsAny(err.Error(), "etcdserver") {
		return PerhapsRefused
	}
	return NotRefused
}

// ClassifyText judges a Job's FailedCreate Event, which has only the error's text.
func ClassifyText(text string) Refusal {
	switch {
	case containsAny(text, policySigns...):
		return lastingUnlessPassing(text)
	case containsAny(text, webhookSigns...):
		return RefusedForNow
	default:
		return NotRefused
	}
}

func lastingUnlessPassing(text string) Refusal {
	if containsAny(text, passingSigns...) {
		return RefusedForNow
	}
	return RefusedForGood
}

// EndsAttempt reports whether to give up on a refused object, given whether its time has run out.
func (r Refusal) EndsAttempt(overdue bool) bool {
	return r == RefusedForGood || r == RefusedForNow && overdue
}
