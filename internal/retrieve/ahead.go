package retrieve

import (
	"context"
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/kube"
)

const (
	// readerLead is how long before the window's end a node's reader pod is started.
	readerLead = 10 * time.Second
	// bucketLead is the same for opening the bucket.
	bucketLead = 3 * time.Second
	// bucketKept is how long the bucket then stays open for a Run that is late. An old connection or key may no longer work.
	bucketKept = time.Minute
)

// OpenAhead opens the configured bucket near the end of a window that begins about now, so that
// Fetch finds it ready. Call stop before any other use of the Client.
func (c *Client) OpenAhead(ctx context.Context, namespace string, window time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var opening sync.WaitGroup
	passed := func(d time.Duration) bool {
		select {
		case <-time.After(d):
			return true
		case <-ctx.Done():
			return false
		}
	}
	opening.Go(func() {
		if !passed(max(window-bucketLead, window/2)) {
			return
		}
		_, _ = c.stores.configured(ctx, namespace) // Fetch tries again, and tells what is wrong.
		if passed(bucketKept) {
			c.stores.close()
		}
	})
	return func() {
		cancel()
		opening.Wait()
	}
}

// readerAhead is a reader pod that starts while its node still collects, so that the files
// can be read the moment they are there.
type readerAhead struct {
	*kube.Reader
	// host is the node that the pod is on.
	host  string
	began time.Time
	stop  context.CancelFunc
	// tried is closed when the pod runs, or is known not to.
	tried chan struct{}
}

// startReaderIfDue starts a reader only beside a runner that runs, so it never takes that one's place on a full node.
func (q *Inquiry) startReaderIfDue(ctx context.Context, name string, now time.Time) {
	task, node := q.tasks[name], q.nodes[name]
	if task == nil || task.Spec.Plan.Storage.S3 != nil || node.stage != collecting || q.readers[name] != nil || len(q.nodes) > 2*parallelNodes ||
		now.Sub(node.since) < q.Run.Spec.Duration.Duration-readerLead {
		return
	}
	ctx, stop := context.WithCancel(ctx)
	r := &readerAhead{host: task.StoredOn(), began: now, stop: stop, tried: make(chan struct{})}
	r.Reader = q.Cluster.Reader(&task.Spec.Plan, r.host, q.Client.warn)
	q.readers[name] = r
	go func() {
		defer close(r.tried)
		_ = r.Reader.Start(ctx) // Start tries again, and tells what is wrong.
	}()
}

// Start waits for the pod.
func (r *readerAhead) Start(ctx context.Context) error {
	select {
	case <-r.tried:
		return r.Reader.Start(ctx)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// stuck reports whether the pod has had ample time to start, and has not.
func (r *readerAhead) stuck() bool {
	select {
	case <-r.tried:
		return false
	default:
		return time.Since(r.began) >= readerLead
	}
}

// Close removes the pod. It may be called again.
func (r *readerAhead) Close() {
	r.stop()
	<-r.tried
	r.Reader.Close()
}
