package childruns

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// History is how many finished Runs an owner keeps. A nil limit keeps all.
type History struct {
	// Successful limits the Runs that succeeded, and Failed all the others.
	Successful, Failed *int32
	// All limits them whatever their outcome, in place of those two.
	All *int32
	// Recorded reports whether the owner's status has taken a Run in. One that it has not is kept.
	Recorded func(*Run) bool
}

// Surplus returns the Runs beyond the limits, but for those whose files are on their way to
// the bucket. runs are oldest first.
func (h History) Surplus(runs []*Run) (surplus []*Run) {
	var successes, failures int32
	for _, run := range slices.Backward(runs) {
		if !run.Finished() || run.DeletionTimestamp != nil {
			continue
		}
		count, limit := &failures, h.Failed
		if h.All != nil {
			limit = h.All
		} else if run.Outcome() == v1alpha2.OutcomeSucceeded {
			count, limit = &successes, h.Successful
		}
		*count++
		uploading := meta.IsStatusConditionPresentAndEqual(run.Status.Conditions, v1alpha2.ConditionUploaded, metav1.ConditionUnknown)
		if limit != nil && *count > *limit && h.Recorded(run) && !uploading {
			surplus = append(surplus, run)
		}
	}
	return surplus
}

// Delete deletes Runs as they were read, and so spares one that has since been given
// another owner, or asked to upload again.
func Delete(ctx context.Context, c client.Writer, runs []*Run) error {
	for _, run := range runs {
		err := c.Delete(ctx, run, client.Preconditions{UID: &run.UID, ResourceVersion: &run.ResourceVersion})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("trimming the Run %s: %w", run.Name, err)
		}
	}
	return nil
}
