package task

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/buckets"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// bucketTimeout keeps a store that hangs from holding up other Tasks.
const bucketTimeout = 3 * time.Second

// harmlessWarnings are those that a kubelet also gives of pods that start.
var harmlessWarnings = []string{"DNSConfigForming", "MissingClusterDNS", "FailedToRetrieveImagePullSecret"}

// evidence is what can be learned of a runner other than through its pod's status, which a
// slow kubelet reports late. It costs requests, so it is read only before a Task is given up.
type evidence struct {
	// started says that an Event, or the runner's own note in the bucket, shows that it began.
	started bool
	// warning is the latest Event that tells why the pod could not start.
	warning *corev1.Event
	// manifest is the one that this attempt's runner uploaded, after all of its files.
	manifest *artifact.Manifest
}

// withEvidence asks for the evidence before a runner is given up with no answer. If that has
// the runner's manifest, it ends the attempt with what the manifest says.
func withEvidence(seen *observed, s step, now time.Time) step {
	if s.end != nil && s.end.answered() {
		return s
	}
	if seen.evidence.manifest == nil {
		s.needsEvidence = s.needsEvidence || s.end != nil && (seen.launched() || s.attempt.RunningTimestamp != nil)
		return s
	}
	answer := protocol.AnswerOf(seen.evidence.manifest)
	answer.Uploaded = true
	// Encoding it keeps the status as small as an answer would.
	return takeAnswer(seen, s.attempt, string(answer.Encode()), now, func(bool) v1alpha2.Problem {
		if s.end != nil && s.end.problem.Reason != v1alpha2.ReasonPodNotStarted {
			return s.end.problem
		}
		return runnerDied(s.attempt.Host, "it was sent a signal to stop")
	})
}

// observeEvidence also reads the Job and its pod past the cache, which after an outage can be a minute behind.
func (r *Reconciler) observeEvidence(ctx context.Context, seen *observed) error {
	if err := r.observeLaunchesLive(ctx, seen); err != nil {
		return err
	}
	if seen.pod != nil && !rejected(seen.pod) && attemptOf(&seen.task.Status).RunningTimestamp == nil {
		var events corev1.EventList
		if err := r.Live.List(ctx, &events, client.InNamespace(seen.pod.Namespace), client.MatchingFields{"involvedObject.uid": string(seen.pod.UID)}); err != nil {
			return err
		}
		seen.evidence = evidenceIn(events.Items)
	}
	neverHadPod := seen.job != nil && seen.pod == nil && !seen.podLost()
	if seen.task.Spec.Plan.Storage.S3 != nil && !neverHadPod {
		if err := r.observeBucket(ctx, seen); err != nil && !errors.Is(err, fs.ErrNotExist) {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot look in the bucket for the files of a runner that gave no answer")
		}
	}
	return nil
}

func evidenceIn(events []corev1.Event) (e evidence) {
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	for i := range events {
		switch event := &events[i]; {
		case event.Reason == "Started" && event.InvolvedObject.FieldPath == runnerFieldPath:
			e.started = true
		case event.Type == corev1.EventTypeWarning && !slices.Contains(harmlessWarnings, event.Reason):
			e.warning = event
		}
	}
	return e
}

func (r *Reconciler) observeBucket(ctx context.Context, seen *observed) error {
	ctx, cancel := context.WithTimeout(ctx, bucketTimeout)
	defer cancel()
	spec := &seen.task.Spec
	s3 := spec.Plan.Storage.S3.WithAccessOf(seen.settings.Storage.S3)
	store, err := buckets.Opener{Live: r.Live, Namespace: r.Namespace}.Open(ctx, s3, s3.CredentialsSecret)
	if err != nil {
		return err
	}
	defer store.Close()

	folder := artifact.NodeFolder(protocol.RunOf(&spec.Run).Folder(), spec.NodeName)
	host := cmp.Or(attemptOf(&seen.task.Status).Host, spec.NodeName)
	manifest, err := store.Manifest(ctx, folder)
	switch {
	case err == nil && protocol.IsManifestOf(manifest, seen.task, host):
		seen.evidence.manifest = manifest
	// Without the right to list, a missing key is refused rather than not found.
	case err != nil && !bucket.Transient(err) && !seen.task.Finished():
		var noted bool
		noted, err = store.Started(ctx, folder, host)
		seen.evidence.started = seen.evidence.started || noted
	}
	return err
}
