package task

import (
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// observed is all that a decision rests on. What does not exist is nil.
type observed struct {
	task *task
	run  runStage
	node *corev1.Node
	job  *batchv1.Job
	pod  *corev1.Pod
	// refusal is the last reason why the Job could not create its pod.
	refusal string
	turn    turn
}

// runStage is a Run as its Tasks see it.
type runStage int

const (
	runGone runStage = iota
	runPreparing
	runActive
	runCancelled
)

func stageOf(r *run) runStage {
	switch {
	case r == nil, r.DeletionTimestamp != nil, r.Finished() && !r.Started():
		return runGone
	case !r.Started():
		return runPreparing
	case r.Spec.Cancel:
		return runCancelled
	default:
		return runActive
	}
}

// launched reports whether the Task has, or ever had, a Job.
func (o *observed) launched() bool { return o.job != nil || o.task.Status.Job != "" }

// wantsTurn reports whether the Task holds a place in the queue.
func (o *observed) wantsTurn() bool {
	if o.task.Finished() || o.run == runGone {
		return false
	}
	return o.launched() || o.run == runActive && o.task.Spec.Refusal == nil
}

func (o *observed) ticket() ticket {
	spec := &o.task.Spec
	return ticket{
		name:        o.task.Name,
		node:        spec.NodeName,
		run:         spec.Run,
		parallelism: int(spec.Plan.Parallelism),
		exclusive:   spec.Plan.Collection.Exclusive(),
		turn:        turn{granted: o.launched() || o.task.Status.StartTimestamp != nil},
	}
}

// observe reads the cache. Where something's absence would end a Task, it asks the
// API server too, as the cache may only be behind.
func (r *Reconciler) observe(ctx context.Context, t *task) (*observed, error) {
	seen := &observed{task: t}
	var err error
	if seen.run, err = r.stageOfRun(ctx, &t.Spec.Run); err != nil {
		return nil, err
	}
	if seen.node, err = find[corev1.Node](ctx, r.Client, client.ObjectKey{Name: t.Spec.NodeName}); err != nil {
		return nil, err
	}
	key := client.ObjectKeyFromObject(t)
	if seen.job, err = find[batchv1.Job](ctx, r.Client, key); err != nil {
		return nil, err
	}
	if seen.pod, err = r.podOf(ctx, r.Client, t, client.MatchingFields{byTask: t.Name}); err != nil || t.Finished() {
		return seen, err
	}

	if seen.job == nil && t.Status.Job != "" {
		if seen.job, err = find[batchv1.Job](ctx, r.Live, key); err != nil {
			return nil, err
		}
	}
	if seen.job != nil && seen.podLost() {
		if seen.pod, err = r.podOf(ctx, r.Live, t, client.MatchingLabels{v1alpha2.LabelTask: t.Name}); err != nil {
			return nil, err
		}
	}
	if seen.job != nil && seen.pod == nil {
		seen.refusal, err = r.lastRefusal(ctx, seen.job)
	}
	return seen, err
}

// podLost reports whether the Job had a pod, and has none now.
func (o *observed) podLost() bool {
	// FailureTarget counts, as Failed waits for the pod to end, which on a dead node it never does.
	ended := slices.ContainsFunc(o.job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobFailureTarget || c.Type == batchv1.JobFailed || c.Type == batchv1.JobComplete)
	})
	return o.pod == nil && (ended || o.task.Status.Pod != nil)
}

func (r *Reconciler) stageOfRun(ctx context.Context, ref *v1alpha2.RunReference) (runStage, error) {
	if ref.Namespace == "" || ref.Name == "" {
		return runGone, nil
	}
	// A cache error may only mean that the Run's namespace is no longer watched.
	owner, err := find[run](ctx, r.Client, ref.Key(), client.UnsafeDisableDeepCopy)
	if err != nil || owner == nil || owner.UID != ref.UID {
		owner, err = find[run](ctx, r.Live, ref.Key())
	}
	if owner == nil || owner.UID != ref.UID {
		return runGone, err
	}
	return stageOf(owner), nil
}

// podOf returns the Task's first pod. A second one can only repeat its answer.
func (r *Reconciler) podOf(ctx context.Context, reader client.Reader, t *task, filter client.ListOption) (*corev1.Pod, error) {
	var pods corev1.PodList
	if err := reader.List(ctx, &pods, client.InNamespace(t.Namespace), filter); err != nil || len(pods.Items) == 0 {
		return nil, err
	}
	return new(slices.MinFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })), nil
}

func (r *Reconciler) lastRefusal(ctx context.Context, job *batchv1.Job) (string, error) {
	var events corev1.EventList
	if err := r.Client.List(ctx, &events, client.MatchingFields{byTask: job.Name}); err != nil || len(events.Items) == 0 {
		return "", err
	}
	return slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }).Message, nil
}

// find is Get that returns nil for an object that does not exist.
func find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, key client.ObjectKey, options ...client.GetOption) (*T, error) {
	object := new(T)
	switch err := reader.Get(ctx, key, P(object), options...); {
	case err == nil:
		return object, nil
	case apierrors.IsNotFound(err):
		return nil, nil
	default:
		return nil, err
	}
}
