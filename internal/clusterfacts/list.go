package clusterfacts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

const (
	// listTimeout is the longest that a collection waits for its Events.
	listTimeout = 2 * time.Second
	pageSize    = 500
	// maxListed is how many Events of each sort are read.
	maxListed = 10000
)

// ListEvents reads the Events of all namespaces, in pages and for at most two seconds. The
// reader must not be a cache. If it cannot read them all, it keeps those that it has, and
// each node's facts say why in EventsMissing.
func ListEvents(ctx context.Context, reader client.Reader, now time.Time) Events {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	// A field selector has no "or", and most of a kubelet's Events are none of these.
	sorts := []client.MatchingFields{
		{"source": "kubelet", "type": corev1.EventTypeWarning},
		{"source": "kubelet", "type": corev1.EventTypeNormal, "reason": pulling},
		{"source": "kubelet", "type": corev1.EventTypeNormal, "reason": pulled},
	}
	notes, errs := make([][]note, len(sorts)), make([]error, len(sorts))
	var lists sync.WaitGroup
	for i, sort := range sorts {
		lists.Go(func() { notes[i], errs[i] = listNotes(ctx, reader, sort, now) })
	}
	lists.Wait()

	if errs[2] != nil {
		notes[1] = nil // Without all the ends of pulls, a finished one would look stuck.
	}
	events := eventsFrom(slices.Concat(notes...))
	if err := cmp.Or(errs...); err != nil {
		events.missing = excerpt.Of(err.Error(), maxMessage)
	}
	return events
}

func listNotes(ctx context.Context, reader client.Reader, sort client.MatchingFields, now time.Time) (notes []note, err error) {
	var next string
	for range maxListed / pageSize {
		var page corev1.EventList
		if err := reader.List(ctx, &page, sort, client.Limit(pageSize), client.Continue(next)); err != nil {
			return notes, err
		}
		for i := range page.Items {
			if n, ok := noteOf(&page.Items[i], now); ok {
				notes = append(notes, n)
			}
		}
		if next = page.Continue; next == "" {
			return notes, nil
		}
	}
	return notes, fmt.Errorf("the cluster has over %d Events of one sort, and the rest were not read", maxListed)
}
