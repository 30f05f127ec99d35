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
	// listInterval is how often they are read while the Run does not change, and how often a watcher gets those of a larger Run.
	listInterval = 3 * time.Second
)

// watcher sees a Run's Tasks at each poll. It returns lines to print, and whether the Run need not be followed further.
type watcher func(ctx context.Context, tasks []v1alpha2.NodeObservabilityTask, now time.Time) (notes []string, enough bool)

// follow shows a Run's progress until it has finished or watch has seen enough, and cancels it when interrupted. watch may be nil.
func follow(ctx context.Context, p *plugin, run *v1alpha2.NodeObservabilityRun, interrupted <-chan struct{}, watch watcher) error {
	display := newProgress(p)
	began := time.Now()
	var cancelled time.Time
	lister := taskLister{watched: watch != nil}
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
		tasks := lister.current(ctx, p, run)
		var notes []string
		var enough bool
		if watch != nil {
			notes, enough = watch(ctx, tasks, time.Now())
		}
		if !p.quiet {
			for _, note := range notes {
				display.note(note)
			}
		}
		if len(tasks) > maxShownNodes {
			tasks = nil
		}
		display.show(run, tasks)

		switch silent := len(run.Status.Conditions) == 0; {
		case run.Finished() || enough:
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

// taskLister reads a Run's Tasks no more often than they are needed.
type taskLister struct {
	// watched says that their changes matter even while the Run's status stays the same.
	watched bool

	tasks     []v1alpha2.NodeObservabilityTask
	listedFor string
	listedAt  time.Time
}

// current returns none to a user who may not read Tasks, who still gets the Run's counts.
func (l *taskLister) current(ctx context.Context, p *plugin, run *v1alpha2.NodeObservabilityRun) []v1alpha2.NodeObservabilityTask {
	var due bool
	switch counts := run.Status.Counts; {
	case counts == nil:
	case counts.Total <= maxShownNodes:
		due = l.watched || l.listedFor != run.ResourceVersion || time.Since(l.listedAt) >= listInterval
	default:
		due = l.watched && (run.Finished() || time.Since(l.listedAt) >= listInterval)
	}
	if due {
		if tasks, err := p.cluster.Tasks(ctx, run); err == nil {
			l.tasks = tasks
		}
		l.listedFor, l.listedAt = run.ResourceVersion, time.Now()
	}
	return l.tasks
}

func checkOperator(p *plugin) string {
	return "See that it runs, and watches the Run's namespace: " + p.hints.kubectl("get", "pods", "-n", p.cluster.Namespace) + "\n" + directHint
}
