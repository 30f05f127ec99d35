package storage

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// creditLateUploads corrects the Tasks whose files have reached the bucket with nobody to say
// so: their runner was given up, or the later one that uploaded them left no answer.
func (r *Reconciler) creditLateUploads(ctx context.Context, s3 *v1alpha2.S3Storage) error {
	var tasks v1alpha2.NodeObservabilityTaskList
	if err := r.Client.List(ctx, &tasks, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var unconfirmed []*v1alpha2.NodeObservabilityTask
	for i := range tasks.Items {
		if t := &tasks.Items[i]; conditions.AwaitedUpload(t) != nil && usesBucket(&t.Spec.Plan, s3) {
			unconfirmed = append(unconfirmed, t)
		}
	}
	if len(unconfirmed) == 0 {
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	return r.with(ctx, s3, s3.CredentialsSecret, func(store *bucket.Bucket) (faults error) {
		for _, t := range unconfirmed {
			manifest, err := store.Manifest(ctx, artifact.NodeFolder(t.Spec.Plan.Folder, t.Spec.NodeName))
			if bucket.Transient(err) || ctx.Err() != nil {
				return errors.Join(faults, err)
			}
			if err == nil && protocol.IsManifestOf(manifest, t, t.StoredOn()) {
				t = t.DeepCopy()
				conditions.For(&t.Status.Conditions, t.Generation, r.Clock.Now()).SetUploaded()
				faults = errors.Join(faults, client.IgnoreNotFound(r.Client.Status().Update(ctx, t)))
			}
		}
		return faults
	})
}

// usesBucket reports whether a plan's files go where these settings send them.
func usesBucket(plan *v1alpha2.Plan, s3 *v1alpha2.S3Storage) bool {
	if plan == nil || plan.Storage.S3 == nil {
		return false
	}
	own, current := protocol.DestinationOf(plan.Storage.S3), protocol.DestinationOf(s3)
	return own.Endpoint == current.Endpoint && own.Bucket == current.Bucket && own.Prefix == current.Prefix
}
