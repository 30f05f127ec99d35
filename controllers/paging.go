package controllers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/nodeobs/node-observability-operator/controllers/internal/paged"
)

// pagingInformer transforms a list page by page. Where the API server cannot stream
// lists, a plain informer holds every object whole before it trims the first, and a
// large cluster's Nodes would then exceed the manager's memory limit.
type pagingInformer struct {
	toolscache.SharedIndexInformer
	source    toolscache.ListerWatcherWithContext
	transform toolscache.TransformFunc
}

func newPagingInformer(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	i := &pagingInformer{source: toolscache.ToListerWatcherWithContext(source)}
	inPages := &toolscache.ListWatch{ListWithContextFunc: i.list, WatchFuncWithContext: i.source.WatchWithContext}
	i.SharedIndexInformer = toolscache.NewSharedIndexInformer(inPages, kind, resync, indexers)
	return i
}

func (i *pagingInformer) SetTransform(transform toolscache.TransformFunc) error {
	i.transform = transform
	return i.SharedIndexInformer.SetTransform(transform)
}

// list asks for the latest version, which is as new as any that the informer may want.
// For another, the API server may ignore the page size.
func (i *pagingInformer) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	list, _, err := pager.New(i.page).ListWithAlloc(ctx, metav1.ListOptions{Limit: paged.Size})
	return list, err
}

func (i *pagingInformer) page(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	page, err := i.source.ListWithContext(ctx, options)
	if err != nil || i.transform == nil {
		return page, err
	}
	items, err := meta.ExtractList(page)
	if err != nil {
		return nil, err
	}
	for n, item := range items {
		transformed, err := i.transform(item)
		if err != nil {
			return nil, err
		}
		items[n] = transformed.(runtime.Object)
	}
	return page, meta.SetList(page, items)
}
