// Package agent is the resident runner. It watches its own node's Tasks, reports its daemons' usage, and listens
// on no port, so it needs nothing of the container runtime once it has started.
package agent

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/transport"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

const (
	resource = "nodeobservabilitytasks"
	// requestTimeout and retryPause pace a write while the API server is away.
	requestTimeout = 10 * time.Second
	retryPause     = time.Second
	// drainTimeout is how long an agent that is shutting down tries to deliver an answer.
	drainTimeout = 2 * time.Minute
)

type task = v1alpha2.NodeObservabilityTask

// Agent takes the Tasks that the manager offers to its node.
type Agent struct {
	Namespace, Node, Pod string
	// Run carries out an assignment. It is called concurrently.
	Run func(context.Context, *protocol.Assignment) protocol.Answer
	Log *slog.Logger
	// AfterAnswer, if set, is called each time that the agent is done with an assignment.
	AfterAnswer func()
	// With a Meter and the UID of its pod, the agent also tells the manager when a daemon meets a Trigger's threshold.
	Meter  Meter
	PodUID types.UID

	api *rest.RESTClient

	mu       sync.Mutex
	draining bool
	taken    map[types.UID]*work
	busy     sync.WaitGroup
}

// work is a Task that this process has taken up.
type work struct {
	// stop tells the runner to save what it has. abandon also gives up on answering.
	stop, abandon context.CancelFunc
}

// Serve works until ctx ends, and then finishes what it has begun.
func (a *Agent) Serve(ctx context.Context, cluster *rest.Config) (err error) {
	if a.api, err = newClient(cluster); err != nil {
		return err
	}
	if a.Meter != nil && a.PodUID != "" {
		core, err := newCoreClient(cluster)
		if err != nil {
			return err
		}
		go a.reportUsage(ctx, core)
	}
	a.taken = map[types.UID]*work{}
	// The watch outlives ctx, so that a Task can still be cancelled while the agent drains.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(a.api, resource, a.Namespace, func(options *metav1.ListOptions) {
			options.LabelSelector = v1alpha2.LabelNode + "=" + protocol.NodeLabel(a.Node)
		}),
		ObjectType: &task{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { a.observe(ctx, object, false) },
			UpdateFunc: func(_, object any) { a.observe(ctx, object, false) },
			DeleteFunc: func(object any) { a.observe(ctx, object, true) },
		},
	})
	go informer.RunWithContext(watching)
	a.Log.Info("Watching for Tasks", "node", a.Node)

	<-ctx.Done()
	a.mu.Lock()
	a.draining = true
	a.mu.Unlock()
	a.Log.Info("Finishing the Tasks under way")
	a.busy.Wait()
	return nil
}

func newClient(cluster *rest.Config) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha2.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return clientFor(cluster, "/apis", v1alpha2.GroupVersion, scheme)
}

func clientFor(cluster *rest.Config, path string, group schema.GroupVersion, scheme *runtime.Scheme) (*rest.RESTClient, error) {
	config := rest.CopyConfig(cluster)
	config.APIPath, config.GroupVersion = path, &group
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	if file := config.BearerTokenFile; file != "" {
		// Left to itself, client-go keeps sending a refused token for up to a minute,
		// which is longer than an offer lasts.
		config.BearerTokenFile = ""
		config.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedFileTokenSource(file)))
	}
	return rest.RESTClientFor(config)
}

func (a *Agent) observe(serving context.Context, object any, deleted bool) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	t, ok := object.(*task)
	if !ok || t.Spec.NodeName != a.Node {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	w := a.taken[t.UID]
	if deleted || !a.isMine(t) {
		if w != nil {
			w.abandon()
			delete(a.taken, t.UID)
		}
		return
	}
	if w == nil && !a.draining {
		wanted, abandon := context.WithCancel(context.WithoutCancel(serving))
		running, stop := context.WithCancel(wanted)
		w = &work{stop: stop, abandon: abandon}
		a.taken[t.UID] = w
		a.busy.Go(func() { a.carryOut(serving, wanted, running, t) })
	}
	if w != nil && t.Status.StopTimestamp != nil {
		w.stop()
	}
}

// isMine reports whether a Task is on offer, or was claimed by this pod and still awaits its answer.
func (a *Agent) isMine(t *task) bool {
	exchange := t.Status.Agent
	return exchange != nil && !t.Finished() && exchange.Answer == "" &&
		(exchange.ClaimedBy == "" || exchange.ClaimedBy == a.Pod)
}

// carryOut claims a Task, runs it and answers. After a crash it finds its own claim,
// and the runner then repeats the manifest's answer or reports that it died.
func (a *Agent) carryOut(serving, wanted, running context.Context, t *task) {
	log := a.Log.With("task", t.Name)
	if t = a.claim(serving, wanted, t); t == nil {
		log.Info("The offer has lapsed")
		return
	}
	assignment := protocol.AssignmentOf(t, t.Status.Agent.Node, time.Time{}) // The claim came in time.
	assignment.Cluster = t.Status.Agent.Cluster
	if at := t.Status.Agent.StartAt; at != nil {
		assignment.StartAt = at.Time
	}
	answer := a.Run(running, &assignment)
	if a.AfterAnswer != nil {
		defer a.AfterAnswer()
	}

	err := retry(serving, wanted, func(ctx context.Context) error {
		return a.write(ctx, t.Name, metav1.ObjectMeta{UID: t.UID}, v1alpha2.AgentExchange{Answer: string(answer.Encode())})
	})
	log.Info("Answered", "outcome", answer.Outcome(), "error", err)
}

// claim returns the Task once it is this pod's, or nil. The precondition settles the
// race with a manager that is taking the offer back.
func (a *Agent) claim(serving, wanted context.Context, t *task) *task {
	if t.Status.Agent.ClaimedBy == a.Pod {
		return t
	}
	uid, stale := t.UID, false
	err := retry(serving, wanted, func(ctx context.Context) error {
		if stale { // An earlier attempt may even have gone through.
			latest := &task{}
			if err := a.api.Get().Namespace(a.Namespace).Resource(resource).Name(t.Name).Do(ctx).Into(latest); err != nil {
				return err
			}
			if t = latest; t.UID != uid || !a.isMine(t) {
				return nil
			}
		}
		stale = true
		return a.write(ctx, t.Name, metav1.ObjectMeta{ResourceVersion: t.ResourceVersion}, v1alpha2.AgentExchange{ClaimedBy: a.Pod})
	})
	if err != nil || t.UID != uid || !a.isMine(t) {
		return nil
	}
	return t
}

// write merges fields into the Task's exchange, which is all that an agent ever changes.
func (a *Agent) write(ctx context.Context, name string, precondition metav1.ObjectMeta, fields v1alpha2.AgentExchange) error {
	patch, err := json.Marshal(task{ObjectMeta: precondition, Status: v1alpha2.TaskStatus{Agent: &fields}})
	if err != nil {
		return err
	}
	return a.api.Patch(types.MergePatchType).Namespace(a.Namespace).Resource(resource).Name(name).SubResource("status").Body(patch).Do(ctx).Error()
}

// retry calls f until it succeeds or the Task is no longer wanted. Once the agent is
// shutting down it goes on for drainTimeout, however long it had tried before.
func retry(serving, wanted context.Context, f func(context.Context) error) error {
	var giveUp time.Time
	for {
		if err := wanted.Err(); err != nil {
			return err
		}
		// The watch may show an answer, and so end wanted, before the answer's own request has returned.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(wanted), requestTimeout)
		err := f(ctx)
		cancel()
		if giveUp.IsZero() && serving.Err() != nil {
			giveUp = time.Now().Add(drainTimeout)
		}
		if err == nil || apierrors.IsNotFound(err) || !giveUp.IsZero() && time.Now().After(giveUp) {
			return err
		}
		select {
		case <-wanted.Done():
			return err
		case <-time.After(retryPause):
		}
	}
}
