// Package eventstream passes on the Events of one reason as they come. An informer would do that too, but it holds every Event.
package eventstream

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/controllers/internal/paged"
)

// retryInterval is the least time between two lists of one reason, each of which is much work for the API server.
const retryInterval = 10 * time.Second

// Stream says which Events to follow, and whom to tell.
type Stream struct {
	Live client.WithWatch
	// Namespace is empty for all of them.
	Namespace, Reason string
	// Listing is held during a list. Streams share one to list in turn, as the API server reads all Events to answer each.
	Listing *sync.Mutex
	// Take gets each new or changed Event, and may get one again. live says that a watch has just brought it.
	Take func(e *corev1.Event, live bool)
	// Failed gets why Events are being missed, and nil once they no longer are.
	Failed func(error)
}

// Follow lists and watches until ctx ends.
func (s Stream) Follow(ctx context.Context) {
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		version, err := s.list(ctx)
		if err == nil {
			err = s.watch(ctx, version)
		}
		// A watch that has seen nothing for long cannot be resumed, which is no fault.
		if err != nil && ctx.Err() == nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			s.Failed(err)
		}
	}, retryInterval)
}

// list takes in the Events that came while nobody watched, and returns the version to watch from.
func (s Stream) list(ctx context.Context) (version string, _ error) {
	s.Listing.Lock()
	defer s.Listing.Unlock()
	for next := ""; ; {
		var page corev1.EventList
		if err := s.Live.List(ctx, &page, client.InNamespace(s.Namespace), client.MatchingFields{"reason": s.Reason}, client.Limit(paged.Size), client.Continue(next)); err != nil {
			return "", fmt.Errorf("listing them: %w", err)
		}
		for i := range page.Items {
			s.Take(&page.Items[i], false)
		}
		if next = page.Continue; next == "" {
			return page.ResourceVersion, nil
		}
	}
}

func (s Stream) watch(ctx context.Context, version string) error {
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, version, &toolscache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
			w, err := s.Live.Watch(ctx, &corev1.EventList{}, &client.ListOptions{Raw: &from}, client.InNamespace(s.Namespace), client.MatchingFields{"reason": s.Reason})
			if err == nil {
				s.Failed(nil)
			}
			return w, err
		},
	})
	if err != nil {
		return fmt.Errorf("watching them: %w", err)
	}
	defer watcher.Stop()
	for change := range watcher.ResultChan() {
		if change.Type == watch.Error {
			return fmt.Errorf("watching them: %w", apierrors.FromObject(change.Object))
		}
		if e, ok := change.Object.(*corev1.Event); ok && change.Type != watch.Deleted {
			s.Take(e, true)
		}
	}
	return nil
}
