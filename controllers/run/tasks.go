package run

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/paged"
	"github.com/nodeobs/node-observability-operator/controllers/internal/plan"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// concurrentCreates is how many Tasks are being created at a time.
const concurrentCreates = 16

// createTasks makes the Run's Tasks exactly those of the plan. When resuming, it
// keeps the ones from an earlier attempt that still fit.
func (r *Reconciler) createTasks(ctx context.Context, run *v1alpha2.NodeObservabilityRun, resolved *v1alpha2.Plan, chosen []plan.Choice, resuming bool) error {
	wanted := make(map[string]*task, len(chosen))
	for _, c := range chosen {
		t := newTask(run, resolved, c, r.Namespace)
		wanted[t.Name] = t
	}
	if resuming {
		existing, err := r.liveTasks(ctx, run)
		if err != nil {
			return err
		}
		for i := range existing {
			t := &existing[i]
			if want, ok := wanted[t.Name]; ok && equality.Semantic.DeepEqual(want.Spec, t.Spec) {
				delete(wanted, t.Name)
			} else if err := r.Client.Delete(ctx, t); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentCreates)
	for _, t := range wanted {
		// Create fills its argument with the response, which is not worth keeping for a whole fleet.
		group.Go(func() error { return r.Client.Create(ctx, t.DeepCopy()) })
	}
	return group.Wait()
}

func (r *Reconciler) liveTasks(ctx context.Context, run *v1alpha2.NodeObservabilityRun) (tasks []task, err error) {
	err = paged.Each(ctx, r.Live, &v1alpha2.NodeObservabilityTaskList{}, func(t *task) {
		t.ManagedFields = nil
		tasks = append(tasks, *t)
	}, client.InNamespace(r.Namespace), client.MatchingLabels{v1alpha2.LabelRunUID: string(run.UID)})
	return tasks, err
}

func newTask(run *v1alpha2.NodeObservabilityRun, resolved *v1alpha2.Plan, c plan.Choice, namespace string) *task {
	return &task{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace,
			Name:      taskName(run, c.Node),
			Labels: map[string]string{
				v1alpha2.LabelRunUID:       string(run.UID),
				v1alpha2.LabelNode:         protocol.NodeLabel(c.Node),
				v1alpha2.LabelRun:          run.Name,
				v1alpha2.LabelRunNamespace: run.Namespace,
			},
		},
		Spec: v1alpha2.TaskSpec{NodeName: c.Node, Run: run.Reference(), Plan: *resolved.DeepCopy(), Refusal: c.Refusal},
	}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// taskName is also the Job's. It has at most 57 characters, so that the pod's name
// holds all of it, and the hash makes up for what is cut.
func taskName(run *v1alpha2.NodeObservabilityRun, node string) string {
	readable := notInName.ReplaceAllString(fmt.Sprintf("%.22s-%.21s", run.Name, node), "-")
	return fmt.Sprintf("%s-%x", strings.Trim(readable, "-"), plan.Digest(run.UID, node)[:6])
}
