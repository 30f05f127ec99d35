// Package requeue holds the controllers' common policy on trying again.
package requeue

import (
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Options caps the back-off at seconds, so that a Run's deadlines hold after an outage.
func Options(workers int) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		UsePriorityQueue:        new(true),
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, 5*time.Second),
	}
}

// At asks for another look at a time, unless it is zero.
func At(when, now time.Time) reconcile.Result {
	if when.IsZero() {
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: max(when.Sub(now), time.Millisecond)}
}

// After returns what follows a failed write. A conflict only means that the cache
// was behind, and a missing object needs no more work, so neither is an error.
func After(err error) (reconcile.Result, error) {
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// Refused reports whether the API server will keep on refusing a create.
func Refused(err error) bool {
	refusal := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	return refusal && !Passing(err.Error())
}

// Passing reports whether a refusal's cause can clear by itself. A quota frees up as other
// nodes finish, and an API server that has just started has yet to read its roles and policies.
func Passing(refusal string) bool {
	return saysAny(refusal, "exceeded quota", "status unknown for quota", "not yet ready to handle request", "cannot create resource")
}

// Objection tells an error in which the API server turns a create down, or a webhook
// keeps it from deciding, from one in which it or etcd is away. A Job's Event has only the text.
func Objection(text string) bool {
	return saysAny(text, "is forbidden", "denied", "is invalid", "failed calling webhook")
}

func saysAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
