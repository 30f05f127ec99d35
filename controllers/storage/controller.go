// Package storage looks after the bucket: it checks that it works before a Run needs
// it, removes this cluster's runs once they are past maxAge, and keeps the Uploaded
// conditions of finished work true to what it holds.
package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/buckets"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/controllers/internal/requeue"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// +kubebuilder:rbac:groups="",resources=secrets;configmaps,verbs=list;watch,namespace=node-observability-operator

const (
	checkTimeout = 20 * time.Second
	// passTimeout bounds one pass over the bucket. The next goes on where it stopped.
	passTimeout = time.Minute
	// A bucket that works is checked less often than one that does not.
	healthyInterval = 5 * time.Minute
	faultyInterval  = 15 * time.Second
)

// Reconciler keeps the NodeObservability's StorageReady condition.
type Reconciler struct {
	Client client.Client
	// Live reads past the cache.
	Live  client.Reader
	Clock clock.PassiveClock
	// Namespace is the operator's.
	Namespace string
	// ClusterID marks this cluster's runs in the bucket.
	ClusterID string
}

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	ifNamed := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
		config, err := settings.Read(ctx, r.Client)
		if s3 := config.Storage.S3; err == nil && s3 != nil &&
			slices.Contains([]v1alpha2.ObjectName{s3.CredentialsSecret, s3.NodeCredentialsSecret, s3.CAConfigMap}, v1alpha2.ObjectName(object.GetName())) {
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: v1alpha2.ConfigName}}}
		}
		return nil
	})
	return ctrl.NewControllerManagedBy(mgr).
		Named("storage").
		For(&v1alpha2.NodeObservability{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesMetadata(&corev1.Secret{}, ifNamed).
		WatchesMetadata(&corev1.ConfigMap{}, ifNamed).
		WithOptions(requeue.Options(1)).
		Complete(r)
}

// NameOnly is a cache transform that drops annotations, where kubectl apply keeps a copy of a Secret.
func NameOnly(object any) (any, error) {
	if partial, ok := object.(*metav1.PartialObjectMetadata); ok {
		partial.Annotations, partial.Labels, partial.ManagedFields = nil, nil, nil
	}
	return object, nil
}

// Reconcile checks the bucket and prunes it.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var config v1alpha2.NodeObservability
	if err := r.Client.Get(ctx, req.NamespacedName, &config); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	s3 := config.Spec.Storage.S3
	if s3 == nil {
		return requeue.After(r.report(ctx, &config, true, v1alpha2.ReasonReady, "There is no bucket, so runs stay on their nodes."))
	}

	url, next := bucket.URL(protocol.DestinationOf(s3), ""), healthyInterval
	works, reason, message := true, v1alpha2.ReasonReady, "The manager can write, read and delete in "+url+"."
	if err := r.check(ctx, s3); err != nil {
		works, reason, message, next = false, v1alpha2.ReasonUploadFailed, fmt.Sprintf("Uploads would fail: %v.", err), faultyInterval
	} else if s3.MaxAge != nil {
		next = min(next, max(s3.MaxAge.Duration/2, time.Second))
		if err := r.prune(ctx, s3); err != nil {
			message += fmt.Sprintf(" But runs past maxAge were not all removed: %v.", err)
		}
	}
	if err := r.report(ctx, &config, works, reason, message); err != nil {
		return requeue.After(err)
	}
	if works {
		if err := r.creditLateUploads(ctx, s3); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot look for uploads that no runner confirmed; the next check will")
		}
	}
	return ctrl.Result{RequeueAfter: next}, nil
}

// check tries the nodes' key first, as the manager's then removes what that wrote.
func (r *Reconciler) check(ctx context.Context, s3 *v1alpha2.S3Storage) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var nodeErr error
	if s3.NodeCredentialsSecret != "" {
		nodeErr = r.with(ctx, s3, s3.NodeCredentialsSecret, func(b *bucket.Bucket) error { return b.CheckWrite(ctx) })
	}
	if err := r.with(ctx, s3, s3.CredentialsSecret, func(b *bucket.Bucket) error { return b.Check(ctx) }); err != nil {
		return err
	}
	if nodeErr != nil {
		return fmt.Errorf("with nodeCredentialsSecret, %w", nodeErr)
	}
	return nil
}

func (r *Reconciler) prune(ctx context.Context, s3 *v1alpha2.S3Storage) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	// The time is taken first, so that a Run which the list misses is too young to go.
	before := r.Clock.Now().Add(-s3.MaxAge.Duration)
	var runs v1alpha2.NodeObservabilityRunList
	if err := r.Client.List(ctx, &runs, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	underWay := sets.New[string]()
	for i := range runs.Items {
		if run := &runs.Items[i]; !run.Finished() {
			underWay.Insert(protocol.RunOf(new(run.Reference())).Folder())
		}
	}
	return r.with(ctx, s3, s3.CredentialsSecret, func(b *bucket.Bucket) error {
		removed, err := b.Prune(ctx, r.ClusterID, before, underWay.Has)
		if removed > 0 {
			ctrl.LoggerFrom(ctx).Info("Removed runs past maxAge from the bucket", "runs", removed)
		}
		return errors.Join(err, r.markExpired(ctx, b, s3, runs.Items, before))
	})
}

func (r *Reconciler) with(ctx context.Context, s3 *v1alpha2.S3Storage, secret v1alpha2.ObjectName, use func(*bucket.Bucket) error) error {
	store, err := buckets.Opener{Live: r.Live, Namespace: r.Namespace}.Open(ctx, s3, secret)
	if err != nil {
		return err
	}
	defer store.Close()
	return use(store)
}

// report sets the condition on the latest status, as a check can take a while.
func (r *Reconciler) report(ctx context.Context, checked *v1alpha2.NodeObservability, works bool, reason v1alpha2.Reason, message string) error {
	var config v1alpha2.NodeObservability
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(checked), &config); err != nil || config.UID != checked.UID {
		return err
	}
	before, now := config.Status.DeepCopy(), r.Clock.Now()
	conditions.For(&config.Status.Conditions, checked.Generation, now).Set(v1alpha2.ConditionStorageReady, works, reason, message)
	if equality.Semantic.DeepEqual(before, &config.Status) {
		return nil
	}
	config.Status.LastUpdated = new(metav1.NewTime(now))
	return r.Client.Status().Update(ctx, &config)
}
