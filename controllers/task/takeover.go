package task

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	poll "k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/paged"
)

// currentTasks returns the cache's Tasks, once it has all that earlier leaders wrote. A
// standby takes over as soon as the API server is back, while its watches still back off.
func (r *Reconciler) currentTasks(ctx context.Context) ([]task, error) {
	var cached v1alpha2.NodeObservabilityTaskList
	err := poll.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		var kind metav1.PartialObjectMetadataList
		kind.SetGroupVersionKind(v1alpha2.GroupVersion.WithKind("NodeObservabilityTaskList"))
		awaited := map[string]string{}
		note := func(t *metav1.PartialObjectMetadata) { awaited[t.Name] = t.ResourceVersion }
		if err := paged.Each(ctx, r.Live, &kind, note, client.InNamespace(r.Namespace)); err != nil {
			return false, err
		}
		if err := r.Client.List(ctx, &cached, client.UnsafeDisableDeepCopy); err != nil {
			return false, err
		}
		for i := range cached.Items {
			t := &cached.Items[i]
			if order, err := resourceversion.CompareResourceVersion(t.ResourceVersion, awaited[t.Name]); err != nil || order >= 0 {
				delete(awaited, t.Name)
			}
		}
		return len(awaited) == 0, nil
	})
	return cached.Items, err
}
