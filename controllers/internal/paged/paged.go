// Package paged reads long lists from the API server in bounded memory.
package paged

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Size is how many objects are read at a time.
const Size = 250

// Each calls visit with every object of a list of the given kind. Whole, a fleet's
// Tasks and the response that they come in would take more memory than the cache.
func Each[T client.Object](ctx context.Context, live client.Reader, kind client.ObjectList, visit func(T), only ...client.ListOption) error {
	pages := pager.New(func(ctx context.Context, next metav1.ListOptions) (runtime.Object, error) {
		page := kind.DeepCopyObject().(client.ObjectList)
		return page, live.List(ctx, page, append([]client.ListOption{client.Limit(next.Limit), client.Continue(next.Continue)}, only...)...)
	})
	pages.PageSize, pages.PageBufferSize = Size, 0
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		visit(object.(T))
		return nil
	})
}
