package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

const (
	// An operator that has said nothing of a Run for silenceHint is probably not there.
	silenceHint = 15 * time.Second
	// cancelTimeout is well above the time that runners get to save and upload.
	cancelTimeout = 3 * time.Minute
	// maxShownNodes is the most Tasks that are read again at each change of the Run.
	maxShownNodes = 50
)

// follow shows a Run's progress until it has finished, and cancels it when interrupted.
func follow(ctx context.Context, p *plugin, run *v1alpha2.NodeObservabilityRun, interrupted <-chan struct{}) error {
	display := newProgress(p)
	began := time.Now()
	var cancelled time.Time
	var tasks []v1alpha2.NodeObservabilityTask
	var listedFor string
	var hinted bool
	return p.cluster.Await(ctx, run, func() (bool, error) {
		select {
		case <-interrupted:
			interrupted, cancelled = nil, time.Now()
			display.note("Cancelling. The nodes save what they have. Ctrl-C again leaves without it.")
			if err := p.cluster.Cancel(ctx, run); err != nil {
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
			return false, errors.New("the operator has not taken up the Run. " + checkOperator(p))
		case silent && !hinted && time.Since(began) > silenceHint:
			hinted = true
			display.note("The operator has not taken up the Run yet. " + checkOperator(p))
		case !cancelled.IsZero() && time.Since(cancelled) > cancelTimeout:
			display.note(fmt.Sprintf("The Run has not ended within %s. Fetching what there is.", cancelTimeout))
			return true, nil
		}
		return false, nil
	})
}

func checkOperator(p *plugin) string {
	return "See that it runs, and watches the Run's namespace: " + p.hints.kubectl("get", "pods", "-n", p.cluster.Namespace)
}
