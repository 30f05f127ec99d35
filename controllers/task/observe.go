package task

import (
	"cmp"
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
)

// observed is all that a decision rests on. What does not exist is nil.
type observed struct {
	task     *task
	run      runState
	settings settings.Settings
	turn     turn
	// leadingSince is when this manager began to work.
	leadingSince time.Time
	// node is the one to collect from. host is where the runner is to be, which differs for a relay.
	node, host *corev1.Node
	// noKubeletReports says that kubelets have stopped reporting, and that no Ready node could take the attempt.
	noKubeletReports bool
	// launch is the present attempt's, and leftovers are those of earlier ones.
	launch
	leftovers []launch
	// refusal is the last reason why the Job could not create its pod.
	refusal string
	// agent is the pod that claimed the Task, or else one that could.
	agent *corev1.Pod
	// hostFull says that the host has no place for another pod. It is known only once a Job is due.
	hostFull bool
	// evidence is zero unless a first decision has asked for it.
	evidence evidence
}

// launch is a Job and its pod. Either can be gone.
type launch struct {
	job *batchv1.Job
	pod *corev1.Pod
}

// runState is a Run as its Tasks see it.
type runState struct {
	stage         runStage
	uploadAttempt int32
	// together says that several of its nodes may collect at once.
	together bool
}

type runStage int

const (
	runGone runStage = iota
	runPreparing
	runActive
	runCancelled
)

func stateOf(r *run) runState {
	switch {
	case r == nil, r.DeletionTimestamp != nil, r.Finished() && !r.Started():
		return runState{stage: runGone}
	case !r.Started():
		return runState{stage: runPreparing}
	case r.Spec.Cancel:
		return runState{stage: runCancelled, uploadAttempt: r.Spec.UploadAttempt}
	default:
		together := r.Status.Counts != nil && r.Status.Counts.Total > 1 && r.Spec.Parallelism != 1
		return runState{stage: runActive, uploadAttempt: r.Spec.UploadAttempt, together: together}
	}
}

// ended reports whether the pod has come to its end.
func (l launch) ended() bool {
	return l.pod != nil && (runnerState(l.pod).Terminated != nil || l.pod.Status.Phase == corev1.PodFailed)
}

// attemptOf returns the attempt that a status is about: an upload if one is under way, else the collection.
func attemptOf(status *v1alpha2.TaskStatus) *v1alpha2.Attempt {
	return cmp.Or(status.Upload, &status.Attempt)
}

// idle reports whether a Task has nothing under way, nor anything to begin.
func idle(t *task) bool { return t.Finished() && t.Status.Upload == nil }

func (o *observed) plan() *v1alpha2.Plan { return &o.task.Spec.Plan }

// attempt returns a copy of the present attempt.
func (o *observed) attempt() v1alpha2.Attempt { return *attemptOf(&o.task.Status) }

// cancelled reports whether the attempt is to stop. A cancelled Run's files can still be uploaded.
func (o *observed) cancelled() bool { return o.run.stage == runCancelled && !o.task.Finished() }

// hostReady is Unknown for a host whose kubelet has stopped reporting.
func (o *observed) hostReady() corev1.ConditionStatus { return nodes.Ready(o.host).Status }

// launched reports whether the present attempt has, or ever had, a Job.
func (o *observed) launched() bool { return o.job != nil || attemptOf(&o.task.Status).Job != "" }

// wantsTurn reports whether the Task holds a place in the queue.
func (o *observed) wantsTurn() bool {
	return !idle(o.task) && o.run.stage != runGone && o.run.stage != runPreparing && o.task.Spec.Refusal == nil
}

func (o *observed) ticket() ticket {
	spec, status := &o.task.Spec, &o.task.Status
	begun := o.launched() || attemptOf(status).StartTimestamp != nil || status.Upload == nil && status.Executor != ""
	return ticket{
		name:        o.task.Name,
		node:        spec.NodeName,
		run:         spec.Run,
		parallelism: int(spec.Plan.Parallelism),
		exclusive:   spec.Plan.Collection.Exclusive() && status.Upload == nil,
		incident:    isIncident(o.task),
		urgent:      isIncident(o.task) && spec.Plan.Collection.NamesCensus(),
		turn:        turn{granted: begun},
	}
}

// podLost reports whether the Job had a pod, and has none now.
func (o *observed) podLost() bool {
	// FailureTarget counts, as Failed waits for the pod to end, which on a dead node it never does.
	ended := slices.ContainsFunc(o.job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobFailureTarget || c.Type == batchv1.JobFailed || c.Type == batchv1.JobComplete)
	})
	return o.pod == nil && (ended || attemptOf(&o.task.Status).Pod != nil)
}

// observe reads the cache. Where something's absence would end a Task, it asks the
// API server too, as the cache may only be behind.
func (r *Reconciler) observe(ctx context.Context, t *task) (seen *observed, err error) {
	seen = &observed{task: t, leadingSince: r.leadingSince}
	for _, step := range []func(context.Context, *observed) error{r.observeRun, r.observeLaunches, r.observeNodes, r.observeSilence, r.observeAgent} {
		if err := step(ctx, seen); err != nil {
			return nil, err
		}
	}
	return seen, nil
}

func (r *Reconciler) observeRun(ctx context.Context, seen *observed) error {
	ref := &seen.task.Spec.Run
	if ref.Namespace == "" || ref.Name == "" {
		return nil
	}
	// A cache error may only mean that the Run's namespace is no longer watched.
	owner, err := find[run](ctx, r.Client, ref.Key(), client.UnsafeDisableDeepCopy)
	// A Task that has begun proves that its Run has, whatever the cache says.
	if err != nil || owner == nil || owner.UID != ref.UID || !owner.Started() && seen.task.Status.Executor != "" {
		owner, err = r.liveRun(ctx, ref)
	}
	if owner != nil && owner.UID == ref.UID {
		seen.run = stateOf(owner)
	}
	return err
}

// liveRun asks the API server only once about a Run that is gone, and not for each of its Tasks.
func (r *Reconciler) liveRun(ctx context.Context, ref *v1alpha2.RunReference) (*run, error) {
	id := ref.Key().String() + "/" + string(ref.UID)
	if _, gone := r.goneRuns.Get(id); gone {
		return nil, nil
	}
	owner, err := find[run](ctx, r.Live, ref.Key())
	if err == nil && (owner == nil || owner.UID != ref.UID) {
		r.goneRuns.Add(id, nil)
	}
	return owner, err
}

func (r *Reconciler) observeLaunches(ctx context.Context, seen *observed) error {
	t := seen.task
	if err := seen.readLaunches(ctx, r.Client, client.MatchingFields{byTask: t.Name}); err != nil || idle(seen.task) {
		return err
	}
	if seen.launched() && (seen.job == nil || seen.podLost()) {
		if err := r.observeLaunchesLive(ctx, seen); err != nil {
			return err
		}
	}
	if seen.job == nil || seen.pod != nil {
		return nil
	}
	var events corev1.EventList
	err := r.Client.List(ctx, &events, client.MatchingFields{byJobUID: string(seen.job.UID)})
	if len(events.Items) > 0 {
		seen.refusal = slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }).Message
	}
	return err
}

func (r *Reconciler) observeLaunchesLive(ctx context.Context, seen *observed) error {
	err := seen.readLaunches(ctx, r.Live, client.MatchingLabels{v1alpha2.LabelTask: seen.task.Name})
	if seen.pod != nil {
		seen.refusal = ""
	}
	return err
}

func (o *observed) readLaunches(ctx context.Context, reader client.Reader, ofTask client.ListOption) error {
	var jobs batchv1.JobList
	var pods corev1.PodList
	for _, list := range []client.ObjectList{&jobs, &pods} {
		if err := reader.List(ctx, list, client.InNamespace(o.task.Namespace), ofTask); err != nil {
			return err
		}
	}
	launches := map[string]launch{}
	for i := range jobs.Items {
		launches[jobs.Items[i].Name] = launch{job: &jobs.Items[i]}
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		// The first pod counts. A second one can only repeat its answer.
		name := pod.Labels[batchv1.JobNameLabel]
		if l := launches[name]; l.pod == nil || pod.CreationTimestamp.Before(&l.pod.CreationTimestamp) {
			launches[name] = launch{l.job, pod}
		}
	}
	o.launch, o.leftovers = launch{}, nil
	for name, l := range launches {
		if name == jobName(o.task) && !idle(o.task) {
			o.launch = l
		} else {
			o.leftovers = append(o.leftovers, l)
		}
	}
	return nil
}

func (r *Reconciler) observeNodes(ctx context.Context, seen *observed) (err error) {
	t := seen.task
	if seen.settings, err = settings.Read(ctx, r.Client); err != nil {
		return err
	}
	if seen.node, err = find[corev1.Node](ctx, r.Client, client.ObjectKey{Name: t.Spec.NodeName}); err != nil {
		return err
	}
	host := attemptOf(&t.Status).Host
	if seen.job != nil {
		host = seen.job.Spec.Template.Spec.NodeName
	}
	switch {
	case host != "":
		seen.host, err = find[corev1.Node](ctx, r.Client, client.ObjectKey{Name: host})
	case relayed(t) && !idle(seen.task):
		var all []corev1.Node
		all, err = nodes.List(ctx, r.Client)
		seen.host = relayHost(t, all, &seen.settings.NodeObservabilitySpec, r.pods.fullHosts(t.Name, int(seen.settings.Limits.MaxTasksPerNode), isIncident(t)))
	default:
		seen.host = seen.node
	}
	return err
}

func (r *Reconciler) observeSilence(ctx context.Context, seen *observed) error {
	silent := func(node corev1.Node) bool { return nodes.Ready(&node).Status == corev1.ConditionUnknown }
	if idle(seen.task) || seen.launched() || seen.host != nil && !silent(*seen.host) {
		return nil
	}
	all, err := nodes.List(ctx, r.Client)
	if seen.host == nil {
		seen.noKubeletReports = relayed(seen.task) && slices.ContainsFunc(all, silent)
	} else {
		seen.noKubeletReports = !slices.ContainsFunc(all, func(node corev1.Node) bool { return nodes.Usable(&node) })
	}
	return err
}

func (r *Reconciler) observeAgent(ctx context.Context, seen *observed) (err error) {
	t := seen.task
	if t.Finished() {
		return nil
	}
	if exchange := t.Status.Agent; exchange != nil && exchange.ClaimedBy != "" {
		key := client.ObjectKey{Namespace: t.Namespace, Name: exchange.ClaimedBy}
		if seen.agent, err = find[corev1.Pod](ctx, r.Client, key); err == nil && seen.agent == nil {
			seen.agent, err = find[corev1.Pod](ctx, r.Live, key)
		}
		return err
	}
	var pods corev1.PodList
	err = r.Client.List(ctx, &pods, client.MatchingFields{byAgentNode: t.Spec.NodeName})
	for i := range pods.Items {
		if canOffer(&pods.Items[i], &t.Spec.Plan) {
			seen.agent = &pods.Items[i]
		}
	}
	return err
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
