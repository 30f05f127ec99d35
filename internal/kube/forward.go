package kube

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// tunnel is a port-forward to a Service. It is made anew when it breaks.
type tunnel struct {
	cluster *Cluster
	service *corev1.Service
	port    corev1.ServicePort

	mu      sync.Mutex
	address string
	stop    context.CancelFunc
	ended   chan struct{}
}

// NoReadyPodError says that a Service leads nowhere, from inside the cluster too.
type NoReadyPodError struct{ pods int }

func (e NoReadyPodError) Error() string { return fmt.Sprintf("none of its %d pods is ready", e.pods) }

// tunnelTo opens a port-forward if a URL has the name or the ClusterIP of one of the
// cluster's Services, which this machine cannot reach. Otherwise it returns nil.
func (c *Cluster) tunnelTo(ctx context.Context, u *url.URL) (*tunnel, error) {
	service, err := c.findService(ctx, u.Hostname())
	if service == nil {
		return nil, err
	}
	port, found := EndpointPort(service, u)
	if !found {
		return nil, fmt.Errorf("the Service %s has no pods behind port %s to forward to", client.ObjectKeyFromObject(service), portNumber(u))
	}
	t := &tunnel{cluster: c, service: service, port: port}
	if _, err := t.open(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

// EndpointPort returns the port of a Service that a URL means, if the Service has it and selects pods.
func EndpointPort(service *corev1.Service, u *url.URL) (_ corev1.ServicePort, found bool) {
	i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return strconv.Itoa(int(p.Port)) == portNumber(u) })
	if i < 0 || len(service.Spec.Selector) == 0 {
		return corev1.ServicePort{}, false
	}
	return service.Spec.Ports[i], true
}

func portNumber(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

// mayNotForward reports whether the user is known to lack a right that a port-forward to a Service needs.
func (c *Cluster) mayNotForward(ctx context.Context, service client.ObjectKey) bool {
	return c.lacks(ctx,
		right{Namespace: service.Namespace, Verb: "create", Resource: "pods", Subresource: "portforward"},
		right{Namespace: service.Namespace, Verb: "list", Resource: "pods"},
		right{Namespace: service.Namespace, Verb: "get", Resource: "services", Name: service.Name})
}

// findService returns nil for a host that this machine can reach by itself.
func (c *Cluster) findService(ctx context.Context, host string) (*corev1.Service, error) {
	if address, err := netip.ParseAddr(host); err == nil && !InsideCluster() {
		return c.serviceAt(ctx, address.Unmap())
	}
	key, certain := serviceOf(host, c.Namespace)
	if key.Name == "" || resolvesHere(ctx, host) {
		return nil, nil
	}
	var service corev1.Service
	if err := c.Get(ctx, key, &service); err != nil && certain {
		return nil, fmt.Errorf("finding the store's Service: %w", err)
	} else if err != nil {
		return nil, ctx.Err()
	}
	return &service, nil
}

// InsideCluster reports whether the plugin runs in a pod.
func InsideCluster() bool { return os.Getenv("KUBERNETES_SERVICE_HOST") != "" }

// resolvesHere spares a plugin that runs in a pod the port-forward, and the right to it.
func resolvesHere(ctx context.Context, host string) bool {
	if !InsideCluster() {
		return false
	}
	_, err := net.DefaultResolver.LookupHost(ctx, host)
	return err == nil
}

// serviceOf reads a host as a pod in the namespace would. Without "svc" in it, a
// short name may as well be outside the cluster.
func serviceOf(host, namespace string) (key client.ObjectKey, certain bool) {
	switch labels := strings.Split(strings.TrimSuffix(host, "."), "."); {
	case net.ParseIP(host) != nil || host == "localhost":
		return key, false
	case len(labels) == 1:
		return client.ObjectKey{Namespace: namespace, Name: labels[0]}, false
	case len(labels) == 2 || labels[2] == "svc":
		return client.ObjectKey{Namespace: labels[1], Name: labels[0]}, len(labels) == 3 || strings.HasSuffix(host, ".svc.cluster.local")
	}
	return key, false
}

// dial connects to the Service.
func (t *tunnel) dial(ctx context.Context) (net.Conn, error) {
	address, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	return (&net.Dialer{}).DialContext(ctx, "tcp", address)
}

// close ends the port-forward.
func (t *tunnel) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stop()
}

func (t *tunnel) open(ctx context.Context) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case <-t.ended:
	default:
		if t.address != "" {
			return t.address, nil
		}
	}
	if err := t.forward(ctx); err != nil {
		return "", fmt.Errorf("forwarding a port to the Service %s: %w", client.ObjectKeyFromObject(t.service), err)
	}
	return t.address, nil
}

func (t *tunnel) forward(ctx context.Context) error {
	pod, port, err := t.backend(ctx)
	if err != nil {
		return err
	}
	config := t.cluster.config
	url := t.cluster.core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, config)
	if err != nil {
		return err
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)

	// The port-forward outlives the request that needed it.
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	ready, ended := make(chan struct{}), make(chan struct{})
	forwarder, err := portforward.NewOnAddressesForStreamingWithContext(life, portforward.NewFallbackDialerForStreaming(websocket, plain, lacksWebSockets),
		[]string{"127.0.0.1"}, []string{fmt.Sprintf(":%d", port)}, ready, io.Discard, io.Discard)
	if err != nil {
		stop()
		return err
	}
	var failed error
	go func() {
		defer close(ended)
		defer stop()
		failed = forwarder.ForwardPorts()
	}()
	select {
	case <-ctx.Done():
		stop()
		return ctx.Err()
	case <-ended:
		return failed
	case <-ready:
	}
	ports, err := forwarder.GetPorts()
	if err != nil {
		stop()
		return err
	}
	t.address, t.stop, t.ended = fmt.Sprintf("127.0.0.1:%d", ports[0].Local), stop, ended
	return nil
}

// backend picks a ready pod of the Service, and its port.
func (t *tunnel) backend(ctx context.Context) (*corev1.Pod, int32, error) {
	var list corev1.PodList
	if err := t.cluster.List(ctx, &list, client.InNamespace(t.service.Namespace), client.MatchingLabels(t.service.Spec.Selector)); err != nil {
		return nil, 0, err
	}
	for i := range list.Items {
		pod := &list.Items[i]
		ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
		if port := portOf(pod, t.port.TargetPort); ready && pod.DeletionTimestamp == nil && port != 0 {
			return pod, port, nil
		}
	}
	return nil, 0, NoReadyPodError{len(list.Items)}
}

func portOf(pod *corev1.Pod, target intstr.IntOrString) int32 {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if target.Type == intstr.String && port.Name == target.StrVal {
				return port.ContainerPort
			}
		}
	}
	return target.IntVal
}
