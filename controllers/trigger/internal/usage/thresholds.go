package usage

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	applymetav1 "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// An apply names its object, so these rights need not reach any other ConfigMap, such as a script's.
// +kubebuilder:rbac:groups="",resources=configmaps,resourceNames=node-observability-usage,verbs=create;patch;delete,namespace=node-observability-operator

const (
	writeTimeout = 10 * time.Second
	retryWrite   = 5 * time.Second
)

var errTooMany = fmt.Errorf("older Triggers leave no room for them, as all together may have %d", protocol.MaxThresholds)

// Thresholds keeps the ConfigMap that tells the agents what all Triggers ask for.
type Thresholds struct {
	client    client.Client
	live      client.Reader
	namespace string
	// changed is called, with no lock held, when Err may have another answer.
	changed func()
	dirty   chan struct{}

	mu sync.Mutex
	// asked has an entry, which may be empty, for each Trigger that has been looked at.
	asked    map[client.ObjectKey][]protocol.Threshold
	leftOut  map[client.ObjectKey]bool
	writeErr error
}

// StartThresholds writes the ConfigMap whenever it must, until ctx ends. cached has the Triggers.
func StartThresholds(ctx context.Context, cached client.Client, live client.Reader, namespace string, changed func()) *Thresholds {
	t := &Thresholds{
		client: cached, live: live, namespace: namespace, changed: changed,
		dirty: make(chan struct{}, 1), asked: map[client.ObjectKey][]protocol.Threshold{},
	}
	go t.run(ctx)
	return t
}

// Of returns the thresholds of a Trigger's usage sources, in the order of its spec.
func Of(trigger *v1alpha2.NodeObservabilityTrigger) (thresholds []protocol.Threshold) {
	for _, entry := range trigger.Spec.When {
		if entry.Usage != nil {
			thresholds = append(thresholds, protocol.ThresholdsOf(entry.Usage)...)
		}
	}
	return thresholds
}

// Ask sets what a Trigger needs, which is nothing for one that has gone or is not armed. It does not block.
func (t *Thresholds) Ask(trigger client.ObjectKey, thresholds []protocol.Threshold) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if before, known := t.asked[trigger]; !known || !slices.Equal(before, thresholds) {
		t.asked[trigger] = thresholds
		t.Recheck()
	}
}

// Recheck has the ConfigMap looked at, as when someone has changed it. It does not block.
func (t *Thresholds) Recheck() {
	select {
	case t.dirty <- struct{}{}:
	default:
	}
}

// Err returns why the agents do not know a Trigger's thresholds, or nil.
func (t *Thresholds) Err(trigger client.ObjectKey) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.leftOut[trigger] {
		return errTooMany
	}
	return t.writeErr
}

func (t *Thresholds) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.dirty:
		}
		leftOut, err := t.write(ctx)
		if err != nil {
			time.AfterFunc(retryWrite, t.Recheck)
		}
		t.mu.Lock()
		news := conditions.KeepFirst(&t.writeErr, err) || !maps.Equal(leftOut, t.leftOut)
		t.leftOut = leftOut
		t.mu.Unlock()
		if news {
			t.changed()
		}
	}
}

// write returns the Triggers whose thresholds did not fit.
func (t *Thresholds) write(ctx context.Context) (leftOut map[client.ObjectKey]bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: protocol.ThresholdsConfigMap}}
	err := t.live.Get(ctx, client.ObjectKeyFromObject(stored), stored)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	exists := !apierrors.IsNotFound(err)
	var triggers v1alpha2.NodeObservabilityTriggerList
	if err := t.client.List(ctx, &triggers, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	published, _ := protocol.DecodeThresholds(stored.Data[protocol.ThresholdsKey]) // What does not decode is replaced.
	wanted, leftOut := t.choose(triggers.Items, published)
	switch {
	case len(wanted) > 0 && !slices.Equal(wanted, published):
		return leftOut, t.apply(ctx, wanted)
	case len(wanted) == 0 && exists:
		return leftOut, client.IgnoreNotFound(t.client.Delete(ctx, stored))
	}
	return leftOut, nil
}

// choose serves the oldest Triggers first. A new leader looks at them one by one, and until then each keeps what
// it has published: an agent that lost a threshold for a moment would begin to count its time anew.
func (t *Thresholds) choose(triggers []v1alpha2.NodeObservabilityTrigger, published []protocol.Threshold) (wanted []protocol.Threshold, leftOut map[client.ObjectKey]bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	slices.SortFunc(triggers, func(a, b v1alpha2.NodeObservabilityTrigger) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	exists, leftOut := map[client.ObjectKey]bool{}, map[client.ObjectKey]bool{}
	for i := range triggers {
		key := client.ObjectKeyFromObject(&triggers[i])
		own, lookedAt := t.asked[key]
		if exists[key] = true; !lookedAt {
			own = slices.DeleteFunc(Of(&triggers[i]), func(threshold protocol.Threshold) bool { return !slices.Contains(published, threshold) })
		}
		all := slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(wanted, own)), protocol.Threshold.Compare))
		if len(all) > protocol.MaxThresholds {
			leftOut[key] = true
		} else {
			wanted = all
		}
	}
	maps.DeleteFunc(t.asked, func(key client.ObjectKey, own []protocol.Threshold) bool { return !exists[key] && len(own) == 0 })
	return wanted, leftOut
}

// apply gives the ConfigMap the agents' owner, so that it goes with them.
func (t *Thresholds) apply(ctx context.Context, thresholds []protocol.Threshold) error {
	var config v1alpha2.NodeObservability
	if err := t.client.Get(ctx, client.ObjectKey{Name: v1alpha2.ConfigName}, &config); err != nil {
		return err
	}
	text, err := json.Marshal(thresholds)
	if err != nil {
		return err
	}
	owner := applymetav1.OwnerReference().WithAPIVersion(v1alpha2.GroupVersion.String()).WithKind("NodeObservability").WithName(config.Name).WithUID(config.UID)
	return t.client.Apply(ctx, applycorev1.ConfigMap(protocol.ThresholdsConfigMap, t.namespace).
		WithLabels(map[string]string{nodepod.LabelManagedBy: nodepod.Manager}).WithOwnerReferences(owner).
		WithData(map[string]string{protocol.ThresholdsKey: string(text)}), client.FieldOwner(nodepod.Manager), client.ForceOwnership)
}
