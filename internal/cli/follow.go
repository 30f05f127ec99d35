package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

const (
	pollInterval = 250 * time.Millisecond
	// outageTimeout is how long the API server may be away before a wait ends.
	outageTimeout = 2 * time.Minute
	// An operator that has said nothing of a Run for silenceHint is probably not there.
	silenceHint = 15 * time.Second
	// cancelTimeout is well above the time that runners get to save and upload.
	cancelTimeout = 3 * time.Minute
	// maxShownNodes is the most Tasks that are read again at each change of the Run.
	maxShownNodes = 50
)

// await reads a Run again and again until step is done with it. The Run is small at
// any number of nodes, and polling it needs no care across restarts of the API server.
func (p *plugin) await(ctx context.Context, run *v1alpha2.NodeObservabilityRun, step func() (done bool, _ error)) error {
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
		}
		var fresh v1alpha2.NodeObservabilityRun
		asking, cancel := context.WithTimeout(ctx, outageTimeout/4)
		err := p.cluster.Get(asking, client.ObjectKeyFromObject(run), &fresh)
		cancel()
		switch {
		case apierrors.IsNotFound(err) || err == nil && fresh.UID != run.UID:
			return fmt.Errorf("the Run %s was deleted", run.Name)
		case err == nil:
			*run, answered = fresh, time.Now()
		case apierrors.IsForbidden(err) || time.Since(answered) > outageTimeout:
			return err
		}
	}
}

// follow shows a Run's progress until it has finished, and cancels it when interrupted.
func (p *plugin) follow(ctx context.Context, run *v1alpha2.NodeObservabilityRun, interrupted <-chan struct{}) error {
	display := p.newProgress()
	began := time.Now()
	var cancelled time.Time
	var tasks []v1alpha2.NodeObservabilityTask
	var listedFor string
	var hinted bool
	return p.await(ctx, run, func() (bool, error) {
		select {
		case <-interrupted:
			interrupted, cancelled = nil, time.Now()
			display.note("Cancelling. The nodes save what they have. Ctrl-C again leaves without it.")
			if err := p.cancelRun(ctx, run); err != nil {
				return false, err
			}
		default:
		}
		if counts := run.Status.Counts; counts != nil && counts.Total <= maxShownNodes && listedFor != run.ResourceVersion {
			// A user who may not read Tasks still gets the counts.
			tasks, _ = p.cluster.Tasks(ctx, run)
			listedFor = run.ResourceVersion
		}
		display.show(run, tasks)

		switch silent := len(run.Status.Conditions) == 0; {
		case run.Finished():
			return true, nil
		case silent && (!cancelled.IsZero() || time.Since(began) > run.Spec.StartTimeout.Duration+silenceHint):
			return false, errors.New("the operator has not taken up the Run. " + p.checkOperator())
		case silent && !hinted && time.Since(began) > silenceHint:
			hinted = true
			display.note("The operator has not taken up the Run yet. " + p.checkOperator())
		case !cancelled.IsZero() && time.Since(cancelled) > cancelTimeout:
			display.note(fmt.Sprintf("The Run has not ended within %s. Fetching what there is.", cancelTimeout))
			return true, nil
		}
		return false, nil
	})
}

func (p *plugin) checkOperator() string {
	return "See that it runs, and watches the Run's namespace: kubectl get pods -n " + p.cluster.Namespace
}
