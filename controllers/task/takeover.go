package task

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	poll "k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// currentTasks returns the cache's Tasks, once it has all that earlier leaders wrote. A
// standby takes over as soon as the API server is back, while its watches still back off.
func (r *Reconciler) currentTasks(ctx context.Context) ([]task, error) {
	var cached v1alpha2.NodeObservabilityTaskList
	err := poll.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		var live metav1.PartialObjectMetadataList
		live.SetGroupVersionKind(v1alpha2.GroupVersion.WithKind("NodeObservabilityTaskList"))
		if err := r.Live.List(ctx, &live, client.InNamespace(r.Namespace)); err != nil {
			return false, err
		}
		if err := r.Client.List(ctx, &cached, client.UnsafeDisableDeepCopy); err != nil {
			return false, err
		}
		versions := make(map[string]string, len(cached.Items))
		for i := range cached.Items {
			versions[cached.Items[i].Name] = cached.Items[i].ResourceVersion
		}
		return !slices.ContainsFunc(live.Items, func(t metav1.PartialObjectMetadata) bool {
			order, err := resourceversion.CompareResourceVersion(versions[t.Name], t.ResourceVersion)
			return versions[t.Name] == "" || err == nil && order < 0
		}), nil
	})
	return cached.Items, err
}
