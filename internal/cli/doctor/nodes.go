package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// trialTTL removes a Run whose doctor was killed, or may not delete it.
const trialTTL = 5 * time.Minute

// checkNodes creates a real Run, as only that takes a node's identity and route. It asks
// for the goroutine profile, which is small and takes no profiler from another Run.
func (e *exam) checkNodes(ctx context.Context, l *Link) error {
	if e.Nodes == nil {
		l.add(Skipped, "--nodes tries each node's kubelet, runtime and upload.")
		return nil
	}
	run := &v1alpha2.NodeObservabilityRun{
		// The name is chosen here, so that a Run whose creation got no answer is removed too.
		ObjectMeta: metav1.ObjectMeta{Namespace: e.runNamespace(), Name: "doctor-" + rand.String(8)},
		Spec: v1alpha2.RunSpec{
			Nodes: *e.Nodes, Profiles: []v1alpha2.Profile{v1alpha2.ProfileGoroutine}, Duration: metav1.Duration{Duration: time.Second},
			TTLSecondsAfterFinished: new(int32(trialTTL / time.Second)),
		},
	}
	creating, cancel := withCleanupTime(ctx, e.Timeout)
	defer cancel()
	err := e.cluster.Create(creating, run)
	if _, refused := errors.AsType[*apierrors.StatusError](err); !refused {
		defer e.removeTrial(ctx, run)
	}
	if err != nil {
		return err
	}

	e.OnNote(fmt.Sprintf("Trying the nodes with the Run %s.", run.Name))
	began := time.Now()
	err = e.cluster.Await(ctx, run, func() (bool, error) {
		e.OnRun(run)
		return run.Finished() || len(run.Status.Conditions) == 0 && time.Since(began) > e.Timeout, nil
	})
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if len(run.Status.Conditions) == 0 {
		l.add(Broken, "The manager did not take up a Run in the namespace %s.", run.Namespace).
			fix("Its log says why:", e.Kubectl.in(e.cluster.Namespace, "logs", "deployment/"+managerName, "--tail=20"))
		return nil
	}
	reading, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.Timeout)
	defer cancel()
	tasks, err := e.cluster.Tasks(reading, run)
	if err != nil {
		tasks = nil // The Run has the first problems too.
	}
	judgeNodes(l, run, tasks)
	return nil
}

// removeTrial stops the Run first, so that no upload comes after its folder has gone.
func (e *exam) removeTrial(ctx context.Context, run *v1alpha2.NodeObservabilityRun) {
	bounded := func(step func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.Timeout/2)
		defer cancel()
		return step(ctx)
	}
	if !run.Finished() {
		e.OnNote(fmt.Sprintf("Stopping and removing the Run %s.", run.Name))
		_ = bounded(func(ctx context.Context) error { // Deleting it stops it too.
			if err := e.cluster.Cancel(ctx, run); err != nil {
				return err
			}
			return e.cluster.Await(ctx, run, func() (bool, error) { return run.Finished(), nil })
		})
	}
	if err := bounded(func(ctx context.Context) error { return client.IgnoreNotFound(e.cluster.Delete(ctx, run)) }); err != nil {
		e.OnNote(sentence("Warning: the Run %s stays until %s after its end: %v", run.Name, trialTTL, err))
	}
	if run.Status.Recorded == "" { // It is set, if only to say that run.json failed, wherever there is a bucket.
		return
	}
	folder := protocol.RunOf(new(run.Reference())).Folder()
	if run.Outcome() == v1alpha2.OutcomeCancelled || !run.Finished() {
		if err := bounded(func(ctx context.Context) error { return e.awaitRunners(ctx, run) }); err != nil {
			e.OnNote(sentence("Warning: a node may yet upload a few files to the bucket, under %s: %v", folder, err))
		}
	}
	err := bounded(func(ctx context.Context) error {
		// Keys go where the settings say, and never where a Run's status does.
		plan, err := e.cluster.Settings(ctx)
		if err != nil || plan.Storage.S3 == nil {
			return err
		}
		return e.withBucket(ctx, plan.Storage.S3, plan.Storage.S3.CredentialsSecret, func(b *bucket.Bucket) error { return b.RemoveRun(ctx, folder) })
	})
	if err != nil {
		e.OnNote(sentence("Warning: the Run's few files stay in the bucket, under %s: %v", folder, err))
	}
}

// awaitRunners waits until none of a Run's pods can upload. A cancelled Run waits only
// seconds for a pod that it has not seen running, and a slow node may still start that.
func (e *exam) awaitRunners(ctx context.Context, run *v1alpha2.NodeObservabilityRun) error {
	return wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var pods corev1.PodList
		err := e.cluster.List(ctx, &pods, client.InNamespace(e.cluster.Namespace), client.MatchingLabels{v1alpha2.LabelRunUID: string(run.UID)})
		return err == nil && !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
			return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
		}), err
	})
}

// judgeNodes gives one finding for each cause, however many nodes have it.
func judgeNodes(l *Link, run *v1alpha2.NodeObservabilityRun, tasks []v1alpha2.NodeObservabilityTask) {
	failures, warnings := run.Status.Failures, run.Status.Warnings
	if len(tasks) > 0 {
		failures, warnings = slices.DeleteFunc(slices.Clone(failures), func(p v1alpha2.Problem) bool { return p.Node != "" }), nil
		for i := range tasks {
			failures, warnings = append(failures, tasks[i].Status.Failures...), append(warnings, tasks[i].Status.Warnings...)
		}
	}
	addByCause(l, Warning, warnings)
	addByCause(l, Broken, failures)

	counts := cmp.Or(run.Status.Counts, &v1alpha2.NodeCounts{})
	if counts.Succeeded > 0 {
		did := "gave their kubelet's and runtime's profiles"
		if len(warnings) > 0 {
			did = "gave profiles"
		}
		if allUploaded(run, tasks) {
			did += ", and uploaded them"
		}
		l.add(OK, "%d of %s %s.", counts.Succeeded, analysis.Count(int(counts.Total), "node"), did)
	}
	switch {
	case !run.Finished():
		f := l.add(NotChecked, "The Run had not ended in time: %s.", cmp.Or(counts.String(), "it had not started")).
			fix("Raise --nodes-timeout, or try fewer nodes with --sample.")
		for i := range tasks {
			if !tasks[i].Finished() {
				f.Nodes = append(f.Nodes, tasks[i].Spec.NodeName)
			}
		}
	case len(failures) == 0 && run.Outcome() != v1alpha2.OutcomeSucceeded:
		l.add(NotChecked, "The Run ended as %s, and gave no reason.", run.Outcome())
	}
}

// allUploaded reports whether the nodes that succeeded are known to have their files in the bucket.
func allUploaded(run *v1alpha2.NodeObservabilityRun, tasks []v1alpha2.NodeObservabilityTask) bool {
	switch c := meta.FindStatusCondition(run.Status.Conditions, v1alpha2.ConditionUploaded); {
	case c == nil || c.Reason == string(v1alpha2.ReasonExpired) || c.Reason == string(v1alpha2.ReasonNoFiles):
		return false
	case len(tasks) == 0:
		return c.Status == metav1.ConditionTrue
	}
	return !slices.ContainsFunc(tasks, func(t v1alpha2.NodeObservabilityTask) bool {
		return t.Outcome() == v1alpha2.OutcomeSucceeded && !meta.IsStatusConditionTrue(t.Status.Conditions, v1alpha2.ConditionUploaded)
	})
}

// addByCause joins the nodes whose problems have one reason and one daemon, and shows the first
// one's message. The first release's manager names no daemon, so there the reason alone counts.
func addByCause(l *Link, status Status, problems []v1alpha2.Problem) {
	type cause struct {
		reason v1alpha2.Reason
		daemon string
		// ofRun keeps each problem of the whole Run apart.
		ofRun string
		// command keeps apart the nodes that need different ones.
		command string
	}
	findings, nodes := map[cause]*Finding{}, map[cause]sets.Set[string]{}
	for _, p := range problems {
		key := cause{reason: p.Reason, daemon: p.Daemon}
		if p.Reason == v1alpha2.ReasonProfilingDisabled {
			_, key.command = protocol.CutCommand(p.Message)
		}
		if p.Node == "" {
			key.ofRun = p.Message
		}
		if findings[key] == nil {
			findings[key], nodes[key] = addProblem(l, status, p), sets.New[string]()
		}
		if p.Node != "" {
			nodes[key].Insert(p.Node)
		}
	}
	for key, f := range findings {
		f.Nodes = sets.List(nodes[key])
	}
}

func addProblem(l *Link, status Status, p v1alpha2.Problem) *Finding {
	message, fix := p.Message, ""
	var commands []string
	switch {
	case p.Reason == v1alpha2.ReasonProfilingDisabled:
		if words, command := protocol.CutCommand(message); command != "" {
			message, commands = words, []string{command} // A message is wrapped, and so cannot be pasted.
		}
	case p.Reason == v1alpha2.ReasonCancelled:
		status = NotChecked
	case p.Reason == v1alpha2.ReasonUploadFailed && p.Node != "":
		// The manager's message advises on saving the Run's files, and this Run is about to be removed.
		if p.Detail != "" {
			message = protocol.Fault{Reason: p.Reason, Detail: p.Detail}.Describe(p.Node)
		}
		fix = "A node uploads from the host's network, with nodeCredentialsSecret or the runner's own identity. Check those, and pod.dnsPolicy."
	}
	f := l.add(status, "%s", message).fix(fix, commands...)
	f.Reason = p.Reason
	return f
}
