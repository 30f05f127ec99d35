package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// markExpired tells the Runs from before a time that the bucket no longer has them. It asks the
// bucket rather than remember what was just removed, so that a crash in between loses nothing.
func (r *Reconciler) markExpired(ctx context.Context, store *bucket.Bucket, s3 *v1alpha2.S3Storage, runs []v1alpha2.NodeObservabilityRun, before time.Time) error {
	var faults []error
	for i := range runs {
		run := &runs[i]
		if !run.Finished() || !run.CreationTimestamp.Time.Before(before) || !usesBucket(run.Status.Plan, s3) || !hadFilesInBucket(run) {
			continue
		}
		// run.json is the last file to be removed.
		if _, err := store.Record(ctx, protocol.RunOf(new(run.Reference())).Folder()); bucket.Transient(err) || ctx.Err() != nil {
			return err
		} else if !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		run = run.DeepCopy()
		conditions.For(&run.Status.Conditions, run.Generation, r.Clock.Now()).Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonExpired,
			fmt.Sprintf("The run is past the bucket's maxAge of %s, and is no longer there. Its nodes may still have their files.", s3.MaxAge.Duration))
		// After a conflict, the next pass tries again.
		if err := r.Client.Status().Update(ctx, run); client.IgnoreNotFound(err) != nil {
			faults = append(faults, err)
		}
	}
	return errors.Join(faults...)
}

// hadFilesInBucket reports whether a Run's status says that all or some of its files are in the bucket.
func hadFilesInBucket(run *v1alpha2.NodeObservabilityRun) bool {
	c := meta.FindStatusCondition(run.Status.Conditions, v1alpha2.ConditionUploaded)
	if c == nil || run.Status.Recorded == "" || run.Status.Recorded == protocol.Unrecorded {
		return false
	}
	return c.Reason != string(v1alpha2.ReasonExpired) && c.Reason != string(v1alpha2.ReasonNoFiles)
}
