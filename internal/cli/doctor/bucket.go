package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/grace"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// probeGrace is how long an interrupted check may go on, to delete what it wrote.
const probeGrace = 3 * time.Second

// errWorkloadIdentity says that only the operator's pods can use the bucket.
var errWorkloadIdentity = errors.New("the bucket is reached by the pods' workload identity")

// checkBucket goes by two things: a trial from here, which is fresh, and the manager's
// StorageReady, whose route is the one that counts.
func (e *exam) checkBucket(ctx context.Context, l *Link) error {
	config, err := e.settings(ctx)
	if err != nil {
		return err
	}
	if config == nil || config.Spec.Storage.S3 == nil {
		l.add(Skipped, "There is none, so files stay on their nodes.")
		return nil
	}
	s3 := config.Spec.Storage.S3
	secret, trial := e.tryBucket(ctx, s3)
	if e.judgeTrial(l, s3, secret, trial) {
		return nil
	}
	// The manager tries a bucket that has failed every 15 s.
	var verdict *metav1.Condition
	err = e.settle(ctx, func() (_ bool, err error) {
		if config, err = e.settings(ctx); config == nil {
			return true, err
		}
		verdict = kube.CurrentCondition(config, v1alpha2.ConditionStorageReady)
		return verdict != nil && (verdict.Status == metav1.ConditionTrue || trial != nil), nil
	})
	if err == nil {
		weigh(l, bucket.URL(protocol.DestinationOf(s3), ""), trial, verdict)
	}
	return err
}

// weigh is for a trial that passed, or whose fault may be this machine's alone.
func weigh(l *Link, where string, trial error, verdict *metav1.Condition) {
	switch {
	case verdict == nil && trial == nil:
		l.add(NotChecked, "%s works from here. The manager has not said whether it does for it.", where)
	case verdict == nil:
		l.add(NotChecked, "The manager has not said whether %s works, and from here: %s.", where, quote(trial.Error()))
	case verdict.Status != metav1.ConditionTrue:
		f := l.add(Broken, "The manager reports: %s", verdict.Message)
		if f.Reason = v1alpha2.Reason(verdict.Reason); trial == nil {
			f.fix("It works from here with the same key, so look at the manager's way to it: DNS, a proxy, a NetworkPolicy or the bucket's policy.")
		} else {
			f.fix("Mend that in the store or in spec.storage.s3. docs/storage.md has the least policy.")
		}
	case trial == nil:
		l.add(OK, "Wrote, read and deleted an object in %s, and the manager can too.", where)
	case errors.Is(trial, errWorkloadIdentity):
		l.add(OK, "The manager can write, read and delete in %s, by its workload identity. --nodes tries the nodes'.", where)
	case lackedRight(trial) != "":
		l.add(NotChecked, "You may not %s. The manager's own last check of %s passed.", lackedRight(trial), where)
	default:
		l.add(NotChecked, "The manager's last check of %s passed, up to 5 minutes ago. From here: %s.", where, quote(trial.Error())).
			fix("That may be only this machine's way to it. --nodes tries an upload from inside the cluster.")
	}
}

// judgeTrial reports a fault that the manager must meet too, and whether there was one.
func (e *exam) judgeTrial(l *Link, s3 *v1alpha2.S3Storage, secret v1alpha2.ObjectName, trial error) (found bool) {
	namespace := e.cluster.Namespace
	putKeys := e.putKeys(secret)

	// An object that this user may not read can still be fine for the manager.
	object, inObject := errors.AsType[*bucket.ObjectError](trial)
	badObject := inObject && (object.InContent || apierrors.IsNotFound(trial))
	_, noPod := errors.AsType[kube.NoReadyPodError](trial)
	var f *Finding
	switch {
	case badObject && object.Kind == bucket.Secret:
		f = l.add(Broken, "The Secret %s/%s cannot be used: %s.", namespace, object.Name, quote(trial.Error())).fix(withKeys, putKeys)
	case badObject:
		f = l.add(Broken, "The ConfigMap %s/%s cannot be used: %s.", namespace, object.Name, quote(trial.Error())).
			fix("Put the store's CA in it as ca.crt, or unset caConfigMap.")
	case noPod || apierrors.IsNotFound(trial):
		f = l.add(Broken, "Nothing serves %s: %s.", s3.Endpoint, quote(trial.Error())).fix("Start the store, or correct spec.storage.s3.endpoint.")
	case bucket.WrongKey(trial):
		f = l.add(Broken, "The store refuses the key in the Secret %s/%s: %s.", namespace, secret, quote(trial.Error())).fix(withKeys, putKeys)
	case bucket.WrongPlace(trial):
		f = l.add(Broken, "The store has no such bucket: %s.", quote(trial.Error())).
			fix("Its name, region and endpoint are in spec.storage.s3:", e.Kubectl.command("edit", settingsObject))
	default: // Even AccessDenied can depend on where a request comes from.
		return false
	}
	f.Reason = v1alpha2.ReasonUploadFailed
	return true
}

// withKeys is the advice that goes with putKeys.
const withKeys = "Put the key in the variables BUCKET_KEY_ID and BUCKET_SECRET, and BUCKET_TOKEN if it is temporary. Then:"

// putKeys spells the command that puts a key into a Secret. The shell fills in the key. Under
// AWS's names it would fill in the caller's own.
func (e *exam) putKeys(secret v1alpha2.ObjectName) string {
	return e.Kubectl.in(e.cluster.Namespace, "create", "secret", "generic", string(secret), "--dry-run=client", "-o", "yaml") +
		fmt.Sprintf(` --from-literal=%s="${BUCKET_KEY_ID:?}" --from-literal=%s="${BUCKET_SECRET:?}" --from-literal=%s="$BUCKET_TOKEN" | `,
			bucket.AccessKeyID, bucket.SecretAccessKey, bucket.SessionToken) +
		e.Kubectl.command("apply", "--server-side", "--force-conflicts", "-f", "-")
}

// tryBucket returns the first error, and the Secret that met it. It takes half of the
// link's time at most, and leaves nothing that it can delete.
func (e *exam) tryBucket(ctx context.Context, s3 *v1alpha2.S3Storage) (v1alpha2.ObjectName, error) {
	ctx, cancel := withCleanupTime(ctx, e.Timeout/2)
	defer cancel()
	check := func(b *bucket.Bucket) error { return b.Check(ctx) }
	if err := e.withBucket(ctx, s3, s3.CredentialsSecret, check); err != nil || s3.NodeCredentialsSecret == "" {
		return s3.CredentialsSecret, err
	}
	if err := e.withBucket(ctx, s3, s3.NodeCredentialsSecret, func(b *bucket.Bucket) error { return b.CheckWrite(ctx) }); err != nil {
		return s3.NodeCredentialsSecret, err
	}
	// The nodes' key may not delete what it wrote.
	return s3.CredentialsSecret, e.withBucket(ctx, s3, s3.CredentialsSecret, check)
}

// withBucket uses one of the operator's keys, and never the caller's own, which would
// prove nothing.
func (e *exam) withBucket(ctx context.Context, s3 *v1alpha2.S3Storage, secret v1alpha2.ObjectName, use func(*bucket.Bucket) error) error {
	objects := e.cluster.BucketObjects()
	if s3.WorkloadIdentity {
		_, err := bucket.ReadCA(ctx, objects, s3.CAConfigMap)
		return cmp.Or(err, errWorkloadIdentity)
	}
	route := e.cluster.NewRoute()
	defer route.Close()
	store, err := bucket.Connect(ctx, protocol.DestinationOf(s3), bucket.Access{Objects: objects, Secret: secret, CAConfigMap: s3.CAConfigMap, Route: route.To})
	if err != nil {
		return err
	}
	defer store.Close()
	return use(store)
}

// withCleanupTime returns a context that ends at its own limit, or probeGrace after its parent.
func withCleanupTime(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	extended, release := grace.Period(parent, probeGrace)
	ctx, cancel := context.WithTimeout(extended, limit)
	return ctx, func() { cancel(); release() }
}
