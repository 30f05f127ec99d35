package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

const (
	pollInterval = 250 * time.Millisecond
	// outageTimeout is how long the API server may be away before a wait ends.
	outageTimeout = 2 * time.Minute
)

// ErrDeleted ends a wait for a Run that is gone.
var ErrDeleted = errors.New("was deleted")

// Await reads a Run again and again until step is done with it. The Run is small at
// any number of nodes, and polling it needs no care across restarts of the API server.
// A watch only brings the next read forward.
func (c *Cluster) Await(ctx context.Context, run *v1alpha2.NodeObservabilityRun, step func() (done bool, _ error)) error {
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	changed := make(chan struct{}, 1)
	go c.signalChanges(ctx, client.ObjectKeyFromObject(run), changed)
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for answered := time.Now(); ; {
		if done, err := step(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		case <-changed:
		}
		var fresh v1alpha2.NodeObservabilityRun
		asking, cancel := context.WithTimeout(ctx, outageTimeout/4)
		err := c.Get(asking, client.ObjectKeyFromObject(run), &fresh)
		cancel()
		switch {
		case apierrors.IsNotFound(err) || err == nil && fresh.UID != run.UID:
			return fmt.Errorf("the Run %s %w", run.Name, ErrDeleted)
		case err == nil:
			*run, answered = fresh, time.Now()
		case apierrors.IsForbidden(err) || time.Since(answered) > outageTimeout:
			return err
		}
	}
}

// signalChanges ends when the watch does, or at once for a user who may not watch.
func (c *Cluster) signalChanges(ctx context.Context, run client.ObjectKey, changed chan<- struct{}) {
	watch, err := c.Watch(ctx, &v1alpha2.NodeObservabilityRunList{}, client.InNamespace(run.Namespace), client.MatchingFields{"metadata.name": run.Name})
	if err != nil {
		return
	}
	defer watch.Stop()
	for range watch.ResultChan() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}

// Cancel asks the manager to stop a Run.
func (c *Cluster) Cancel(ctx context.Context, run *v1alpha2.NodeObservabilityRun) error {
	return c.PatchSpec(ctx, run, `{"cancel":true}`)
}

// Suspend sets whether a Schedule or Trigger creates no Runs.
func (c *Cluster) Suspend(ctx context.Context, maker client.Object, suspend bool) error {
	return c.PatchSpec(ctx, maker, fmt.Sprintf(`{"suspend":%t}`, suspend))
}

// PatchSpec names the UID, so that it fails on a later object of the same name.
func (c *Cluster) PatchSpec(ctx context.Context, object client.Object, spec string) error {
	return c.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":%s}`, object.GetUID(), spec)))
}
