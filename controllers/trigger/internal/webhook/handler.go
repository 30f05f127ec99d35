package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/semaphore"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/access"
)

const (
	// maxBody has room for about 2,000 alerts.
	maxBody = 1 << 20
	// maxBodies bounds the bytes of all requests that are being worked on.
	maxBodies = 4 * maxBody
	// gatherTime is how long a request waits for others to the same Trigger, so that a thousand cost the API server what a few do.
	gatherTime     = 200 * time.Millisecond
	receiveTimeout = 20 * time.Second
)

// A Receiver's error that wraps one of these is shown to the caller.
var (
	ErrNotFound   = errors.New("nothing here takes alerts")
	ErrCannotFire = errors.New("the Trigger cannot fire")
)

// Alert is one that is firing.
type Alert struct {
	Labels map[string]string `json:"labels"`
	// StartsAt is the same in each repeat of the alert.
	StartsAt time.Time `json:"startsAt"`
}

// Receiver acts on the alerts of one or more requests.
type Receiver func(ctx context.Context, trigger types.NamespacedName, alerts []Alert) error

// notification is what matters of Alertmanager's payload. A group that is firing can hold alerts that are not.
type notification struct {
	Alerts []struct {
		Alert
		Status string `json:"status"`
	} `json:"alerts"`
}

func triggerOf(r *http.Request) types.NamespacedName {
	return types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
}

func checkNames(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key := triggerOf(r); len(validation.IsDNS1123Label(key.Namespace))+len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
			http.Error(w, "The path must be /alerts/NAMESPACE/TRIGGER.", http.StatusNotFound)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func rightFor(r *http.Request) access.Right {
	key := triggerOf(r)
	return access.Right{
		Resource: &authorizationv1.ResourceAttributes{
			Verb: "create", Group: v1alpha2.Group, Version: v1alpha2.GroupVersion.Version,
			Resource: "nodeobservabilitytriggers", Subresource: "alerts", Namespace: key.Namespace, Name: key.Name,
		},
		Advice: fmt.Sprintf("Bind the token's user to the ClusterRole node-observability-alert-sender, in the namespace %s.", key.Namespace),
	}
}

type handler struct {
	// ctx is the server's, as a batch outlives any one of its requests.
	ctx     context.Context
	receive Receiver
	log     logr.Logger
	room    *semaphore.Weighted

	mu        sync.Mutex
	gathering map[types.NamespacedName]*batch
}

// batch is the alerts of the requests that came together.
type batch struct {
	alerts []Alert
	done   chan struct{}
	err    error
}

func newHandler(ctx context.Context, receive Receiver, log logr.Logger) *handler {
	return &handler{ctx: ctx, receive: receive, log: log, room: semaphore.NewWeighted(maxBodies), gathering: map[types.NamespacedName]*batch{}}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	size := r.ContentLength
	if size < 0 || size > maxBody {
		size = maxBody
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	if h.room.Acquire(ctx, size) != nil {
		http.Error(w, "The manager is busy with other alerts.", http.StatusServiceUnavailable)
		return
	}
	defer h.room.Release(size)

	alerts, err := firingIn(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, "The body is over 1 MiB. Set the receiver's max_alerts, or group the alerts by node.", http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, "The body is not a notification of Alertmanager's: "+err.Error(), http.StatusBadRequest)
		return
	}
	if len(alerts) == 0 {
		return
	}
	b := h.join(triggerOf(r), alerts)
	switch <-b.done; {
	case errors.Is(b.err, ErrNotFound):
		http.Error(w, b.err.Error(), http.StatusNotFound)
	case errors.Is(b.err, ErrCannotFire):
		http.Error(w, b.err.Error(), http.StatusServiceUnavailable)
	case b.err != nil:
		http.Error(w, "The alerts could not be acted on. See the manager's log.", http.StatusServiceUnavailable)
	}
}

func firingIn(body io.Reader) (firing []Alert, _ error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	var n notification
	if err := json.Unmarshal(data, &n); err != nil {
		return nil, err
	}
	if n.Alerts == nil {
		return nil, errors.New("it has no list of alerts")
	}
	for _, alert := range n.Alerts {
		if alert.Status == "firing" {
			firing = append(firing, alert.Alert)
		}
	}
	return firing, nil
}

// join adds alerts to the Trigger's next batch.
func (h *handler) join(trigger types.NamespacedName, alerts []Alert) *batch {
	h.mu.Lock()
	defer h.mu.Unlock()
	b := h.gathering[trigger]
	if b == nil {
		b = &batch{done: make(chan struct{})}
		h.gathering[trigger] = b
		time.AfterFunc(gatherTime, func() { h.deliver(trigger, b) })
	}
	b.alerts = append(b.alerts, alerts...)
	return b
}

func (h *handler) deliver(trigger types.NamespacedName, b *batch) {
	defer close(b.done)
	h.mu.Lock()
	delete(h.gathering, trigger)
	h.mu.Unlock()
	ctx, cancel := context.WithTimeout(h.ctx, receiveTimeout)
	defer cancel()
	if b.err = h.receive(ctx, trigger, b.alerts); b.err != nil {
		h.log.Error(b.err, "Cannot act on alerts", "trigger", trigger)
	}
}
