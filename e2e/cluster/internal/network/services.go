package network

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// ServeServices does in the hub what kube-proxy and CoreDNS do elsewhere, for
// TCP ports of ClusterIP Services, until ctx ends. Doing it in user space takes
// no netfilter tools and no machine-wide connection tracking settings.
func ServeServices(ctx context.Context, client kubernetes.Interface) error {
	changed := make(chan struct{}, 1)
	notify := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	handler := cache.ResourceEventHandlerFuncs{
		AddFunc:    notify,
		UpdateFunc: func(_, obj any) { notify(obj) },
		DeleteFunc: notify,
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	services, endpointSlices := factory.Core().V1().Services(), factory.Discovery().V1().EndpointSlices()
	for _, informer := range []cache.SharedIndexInformer{services.Informer(), endpointSlices.Informer()} {
		if _, err := informer.AddEventHandler(handler); err != nil {
			return err
		}
	}
	factory.Start(ctx.Done())

	dnsFailed := make(chan error, 1)
	go func() { dnsFailed <- serveDNS(services.Lister()) }()

	open := proxies{}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-dnsFailed:
			return err
		case <-changed:
		}
		allServices, servicesErr := services.Lister().List(labels.Everything())
		allSlices, slicesErr := endpointSlices.Lister().List(labels.Everything())
		if err := errors.Join(servicesErr, slicesErr); err != nil {
			return err
		}
		open.sync(routesFor(allServices, allSlices))
	}
}

// routes maps a Service's address to its ready backends. One that has none is
// left out, so that connections to it are refused.
type routes map[netip.AddrPort][]netip.AddrPort

func routesFor(services []*corev1.Service, endpointSlices []*discoveryv1.EndpointSlice) routes {
	result := routes{}
	for _, service := range services {
		for _, slice := range endpointSlices {
			if slice.Namespace != service.Namespace || slice.Labels[discoveryv1.LabelServiceName] != service.Name {
				continue
			}
			for _, port := range service.Spec.Ports {
				front, ok := addrPort(service.Spec.ClusterIP, port.Port)
				if backends := readyBackends(slice, port.Name); ok && port.Protocol == corev1.ProtocolTCP && len(backends) > 0 {
					result[front] = append(result[front], backends...)
				}
			}
		}
	}
	return result
}

func readyBackends(slice *discoveryv1.EndpointSlice, portName string) []netip.AddrPort {
	var backends []netip.AddrPort
	for _, port := range slice.Ports {
		if ptr.Deref(port.Name, "") != portName || port.Port == nil {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if backend, ok := addrPort(endpoint.Addresses[0], *port.Port); ok && ptr.Deref(endpoint.Conditions.Ready, true) {
				backends = append(backends, backend)
			}
		}
	}
	return backends
}

func addrPort(ip string, port int32) (netip.AddrPort, bool) {
	addr, err := netip.ParseAddr(ip)
	return netip.AddrPortFrom(addr, uint16(port)), err == nil
}

type proxies map[netip.AddrPort]*proxy

type proxy struct {
	listener net.Listener
	backends atomic.Pointer[[]netip.AddrPort]
	turn     atomic.Uint64
}

func (p *proxy) nextBackend() netip.AddrPort {
	backends := *p.backends.Load()
	return backends[p.turn.Add(1)%uint64(len(backends))]
}

func (open proxies) sync(want routes) {
	for front, p := range open {
		if want[front] == nil {
			_ = p.listener.Close()
			delete(open, front)
		}
	}
	for front, backends := range want {
		if p := open[front]; p != nil {
			p.backends.Store(&backends)
			continue
		}
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(front))
		if err != nil {
			slog.Error("Cannot serve a Service", "address", front, "error", err)
			continue
		}
		p := &proxy{listener: listener}
		p.backends.Store(&backends)
		open[front] = p
		go Forward(listener, p.nextBackend)
	}
}
