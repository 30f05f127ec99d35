//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/agent"
)

// simulatedAgents are the product's own agents, one for each node of the fleetPool, in this process.
// Each has its own connection and its pod's token. They wait where a real one would collect.
type simulatedAgents struct {
	mu sync.Mutex
	// starts has, by a Run's name, when each of its collections began.
	starts map[string][]time.Time
}

// addAgents turns the agent on, lets all nodes collect at once, and returns when every agent watches.
// It leaves no manager running.
func (f *fleet) addAgents(ctx context.Context, nodes int) *simulatedAgents {
	GinkgoHelper()
	By(fmt.Sprintf("starting %d agents", nodes))
	settings := &v1alpha2.NodeObservability{ObjectMeta: metav1.ObjectMeta{Name: v1alpha2.ConfigName}}
	settings.Spec.Agent.Enabled, settings.Spec.Limits.MaxActiveNodes = true, int32(nodes)
	Expect(f.api.Create(ctx, settings)).To(Succeed())
	_, stopManager := f.startManager(ctx)
	var daemonSet appsv1.DaemonSet
	Eventually(ctx, func() error {
		return f.api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: v1alpha2.AgentName}, &daemonSet)
	}).Should(Succeed())
	stopManager()

	// client-go logs each watch that the API server closes. Its own metric counts those.
	klog.SetLogger(logr.Discard())
	f.stops = append(f.stops, klog.ClearLogger)
	agents := &simulatedAgents{starts: map[string][]time.Time{}}
	// The agents outlast the BeforeAll that may have started them.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	f.stops = append(f.stops, func() {
		stop()
		running.Wait()
	})
	sixteenAtATime(ctx, nodes, func(ctx context.Context, i int) error {
		template := daemonSet.Spec.Template.DeepCopy()
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace, pod.GenerateName, pod.Spec.NodeName = namespace, v1alpha2.AgentName+"-", poolNodeName(i)
		if err := f.api.Create(ctx, pod); err != nil {
			return err
		}
		config, err := f.connectionOf(ctx, pod)
		if err != nil {
			return err
		}
		resident := &agent.Agent{
			Namespace: namespace, Node: pod.Spec.NodeName, Pod: pod.Name, PodUID: pod.UID, Log: slog.New(slog.DiscardHandler),
			Run: agents.collect, Meter: func(v1alpha2.Target) (float64, int64) { return 0, 0 },
		}
		running.Go(func() {
			defer GinkgoRecover()
			Expect(resident.Serve(serving, config)).To(Succeed())
		})
		return nil
	})

	const taskWatches = `apiserver_longrunning_requests\{.*resource="nodeobservabilitytasks",scope="namespace".*verb="WATCH"`
	Eventually(ctx, f.metric).WithArguments(taskWatches).WithPolling(time.Second).Should(BeNumerically(">=", nodes))
	Eventually(ctx, func() ([]corev1.Pod, error) {
		var pending corev1.PodList
		err := f.api.List(ctx, &pending, client.InNamespace(namespace), client.MatchingFields{"status.phase": string(corev1.PodPending)})
		return pending.Items, err
	}).WithPolling(time.Second).Should(BeEmpty())
	return agents
}

// connectionOf returns what a pod would reach the API server with.
func (f *fleet) connectionOf(ctx context.Context, pod *corev1.Pod) (*rest.Config, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	if err := f.api.SubResource("token").Create(ctx, account, request); err != nil {
		return nil, err
	}
	// client-go shares one connection among all clients that have no dialer of their own.
	own := rest.CopyConfig(f.server)
	own.Dial = (&net.Dialer{}).DialContext
	transport, err := rest.TransportFor(own)
	return &rest.Config{Host: own.Host, Transport: transport, BearerToken: request.Status.Token}, err
}

func (a *simulatedAgents) collect(ctx context.Context, assignment *protocol.Assignment) protocol.Answer {
	a.mu.Lock()
	a.starts[assignment.Run.Name] = append(a.starts[assignment.Run.Name], time.Now())
	a.mu.Unlock()
	select {
	case <-time.After(assignment.Collection.Duration.Duration):
		return protocol.Answer{Collected: 6}
	case <-ctx.Done():
		return protocol.Answer{Interrupted: true}
	}
}

// startsOf returns when the agents began a Run's collections, in order.
func (a *simulatedAgents) startsOf(run *v1alpha2.NodeObservabilityRun) []time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.starts[run.Name]
}
