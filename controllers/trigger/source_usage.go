package trigger

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	ctrlsource "sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/controllers/trigger/internal/eventstream"
	"github.com/nodeobs/node-observability-operator/controllers/trigger/internal/usage"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// usageSource has the agents hold their daemons against the Triggers' thresholds. It follows their reports only while a Trigger asks.
type usageSource struct {
	thresholds *usage.Thresholds
	reports    *usage.Reports
	wake       func(client.ObjectKey)
	// follow takes in reports until stop is called.
	follow func() (stop func())

	mu     sync.Mutex
	asking sets.Set[client.ObjectKey]
	// stop is nil while no Trigger asks.
	stop      func()
	followErr error
}

func newUsageSource(ctx context.Context, r *Reconciler, watcher client.WithWatch) *usageSource {
	s := &usageSource{wake: r.wake, asking: sets.New[client.ObjectKey]()}
	s.thresholds = usage.StartThresholds(ctx, r.Client, r.Live, r.Namespace, s.wakeAsking)
	s.reports = &usage.Reports{Cache: r.Client, Clock: r.Clock, Namespace: r.Namespace}
	stream := eventstream.Stream{
		Live: watcher, Namespace: r.Namespace, Reason: protocol.UsageReason, Listing: &sync.Mutex{}, Failed: s.setFollowErr,
		Take: func(e *corev1.Event, live bool) {
			if s.reports.Take(ctx, e, live) {
				s.wakeAsking()
			}
		},
	}
	s.follow = func() func() {
		ctx, stop := context.WithCancel(ctx)
		go stream.Follow(ctx)
		return stop
	}
	return s
}

// onAgentChange tells the Triggers when an agent begins or stops to report. The Task controller has the pods cached already.
func (s *usageSource) onAgentChange(mgr ctrl.Manager) ctrlsource.Source {
	wakeIf := func(so bool) {
		if so {
			s.wakeAsking()
		}
	}
	return ctrlsource.Kind(mgr.GetCache(), &corev1.Pod{}, handler.TypedFuncs[*corev1.Pod, ctrl.Request]{
		CreateFunc: func(_ context.Context, e event.TypedCreateEvent[*corev1.Pod], _ workQueue) {
			wakeIf(usage.IsReporting(e.Object))
		},
		DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[*corev1.Pod], _ workQueue) {
			wakeIf(usage.IsReporter(e.Object))
		},
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[*corev1.Pod], _ workQueue) {
			wakeIf(usage.IsReporting(e.ObjectOld) != usage.IsReporting(e.ObjectNew))
		},
	})
}

// onConfigMapChange mends the list of thresholds if someone edits or deletes it. The storage controller has that watch already.
func (s *usageSource) onConfigMapChange(mgr ctrl.Manager) ctrlsource.Source {
	configMaps := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}}
	return ctrlsource.Kind(mgr.GetCache(), configMaps, handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, changed *metav1.PartialObjectMetadata) []ctrl.Request {
		if changed.Name == protocol.ThresholdsConfigMap {
			s.thresholds.Recheck()
		}
		return nil
	}))
}

func (*usageSource) kind() v1alpha2.SourceKind { return v1alpha2.SourceUsage }

func (s *usageSource) wakeAsking() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for trigger := range s.asking {
		s.wake(trigger)
	}
}

func (s *usageSource) setFollowErr(err error) {
	s.mu.Lock()
	changed := conditions.KeepFirst(&s.followErr, err)
	s.mu.Unlock()
	if changed {
		s.wakeAsking()
	}
}

func (s *usageSource) forget(trigger client.ObjectKey) {
	s.thresholds.Ask(trigger, nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asking.Delete(trigger); len(s.asking) == 0 && s.stop != nil {
		s.stop()
		s.stop, s.followErr = nil, nil
		s.reports.Forget()
	}
}

// ask returns why reports are being missed, or nil.
func (s *usageSource) ask(trigger client.ObjectKey, thresholds []protocol.Threshold) error {
	s.thresholds.Ask(trigger, thresholds)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asking.Insert(trigger); s.stop == nil {
		s.stop = s.follow()
	}
	return s.followErr
}

func (s *usageSource) look(ctx context.Context, seen *observation) (found sighting) {
	key, thresholds := client.ObjectKeyFromObject(seen.trigger), usage.Of(seen.trigger)
	problem := func(format string, args ...any) {
		found.problems = append(found.problems, v1alpha2.ReasonAgentUnavailable.Problemf(format, args...))
	}
	if !seen.config.Agent.Enabled {
		s.forget(key)
		problem("A usage source needs the agent, which is off. Have an administrator set spec.agent.enabled in the NodeObservability.")
		return found
	}
	followErr := s.ask(key, thresholds)
	agents, err := s.reports.Agents(ctx)
	if err = cmp.Or(err, followErr); err != nil {
		problem("The agents' reports cannot be followed: %s. Check the manager's rights with kubectl nodeobs doctor.", excerpt.Of(err.Error(), maxDetail))
	}
	if err := s.thresholds.Err(key); err != nil {
		problem("The agents cannot be told the usage thresholds: %s. Use fewer, or check the manager's rights with kubectl nodeobs doctor.", excerpt.Of(err.Error(), maxDetail))
	}
	switch without := nodesWithout(agents, seen); {
	case len(without) == 0:
	case len(without) == len(seen.nodes):
		problem("A usage source needs the agent, and none of this release runs on the Trigger's nodes. See its pods with kubectl nodeobs doctor.")
	default:
		found.notes = []string{fmt.Sprintf("No agent reports the usage of %s.", words.SomeOf(without))}
	}

	for _, threshold := range thresholds {
		reason := threshold.String()
		for node, span := range s.reports.Meeting(threshold, agents) {
			found.symptoms = append(found.symptoms, symptom{node: node, source: s.kind(), reason: reason, began: span.Began, last: earliest(span.Ended, seen.now)})
		}
	}
	return found
}

// nodesWithout returns, in order, the Trigger's nodes that have no agent.
func nodesWithout(agents map[string]types.UID, seen *observation) []string {
	without := slices.DeleteFunc(slices.Collect(maps.Keys(seen.nodes)), func(node string) bool { return agents[node] != "" })
	slices.Sort(without)
	return without
}
