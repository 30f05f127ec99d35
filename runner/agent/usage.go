package agent

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// checkInterval is how often the daemons are read while there are thresholds.
const checkInterval = time.Second

// newCoreClient knows only the kinds that it needs, which keeps the agent small.
func newCoreClient(cluster *rest.Config) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.ConfigMap{}, &corev1.ConfigMapList{}, &corev1.Event{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	return clientFor(cluster, "/api", corev1.SchemeGroupVersion, scheme)
}

// reportUsage tells the manager which of its thresholds the node meets, until ctx ends. While there are none it only watches.
func (a *Agent) reportUsage(ctx context.Context, core *rest.RESTClient) {
	changes := a.watchThresholds(ctx, core)
	watch := thresholdWatch{meter: a.Meter, limiter: flowcontrol.NewTokenBucketPassiveRateLimiter(float32(1/reportInterval.Seconds()), reportBurst)}
	var thresholds []protocol.Threshold
	for {
		if report, due := watch.check(thresholds, time.Now()); due {
			err := a.sendUsage(ctx, core, report)
			watch.sent(report, time.Now(), err)
			a.Log.Info("Reported usage", "thresholdsMet", len(report.Met), "error", err)
		}
		var nextCheck <-chan time.Time
		if len(thresholds) > 0 || !watch.settled() {
			nextCheck = time.After(checkInterval)
		}
		select {
		case <-ctx.Done():
			return
		case thresholds = <-changes:
		case <-nextCheck:
		}
	}
}

// watchThresholds sends the list each time that it changes.
func (a *Agent) watchThresholds(ctx context.Context, core *rest.RESTClient) <-chan []protocol.Threshold {
	changes := make(chan []protocol.Threshold)
	take := func(object any) {
		var text string
		if configMap, ok := object.(*corev1.ConfigMap); ok {
			text = configMap.Data[protocol.ThresholdsKey]
		}
		thresholds, err := protocol.DecodeThresholds(text)
		a.Log.Info("Watching the daemons' usage", "thresholds", len(thresholds), "error", err)
		select {
		case changes <- thresholds:
		case <-ctx.Done():
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(core, "configmaps", a.Namespace, fields.OneTermEqualSelector(metav1.ObjectNameField, protocol.ThresholdsConfigMap)),
		ObjectType:    &corev1.ConfigMap{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: take, UpdateFunc: func(_, object any) { take(object) }, DeleteFunc: func(any) { take(nil) }},
	})
	go informer.RunWithContext(ctx)
	return changes
}

// sendUsage creates an Event about the agent's own pod. The pod's UID is what shows the manager whose report it is.
func (a *Agent) sendUsage(ctx context.Context, core *rest.RESTClient, report protocol.UsageReport) error {
	encoded, err := json.Marshal(report)
	if err != nil {
		return err
	}
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: a.Pod + ".", Annotations: map[string]string{protocol.UsageAnnotation: string(encoded)}},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: a.Namespace, Name: a.Pod, UID: a.PodUID},
		Source:         corev1.EventSource{Component: v1alpha2.AgentName, Host: a.Node},
		Reason:         protocol.UsageReason, Type: corev1.EventTypeNormal, Message: describeUsage(report),
		Count: 1, FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(),
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return core.Post().Namespace(a.Namespace).Resource("events").Body(event).Do(ctx).Error()
}

func describeUsage(report protocol.UsageReport) string {
	const longest = 1000
	if len(report.Met) == 0 {
		return "The daemons are below every Trigger's threshold again."
	}
	var sentences []string
	for _, met := range report.Met {
		sentences = append(sentences, met.String()+".")
	}
	return excerpt.Of(strings.Join(sentences, " "), longest)
}
