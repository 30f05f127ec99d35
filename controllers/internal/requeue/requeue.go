// Package requeue holds the controllers' common policy on trying again.
package requeue

import (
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
