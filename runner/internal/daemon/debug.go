package daemon

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

// listeners are what a process listens on.
type listeners struct {
	// sockets are paths as the process sees them.
	sockets []string
	ports   []netip.AddrPort
}

// debugEndpoint finds the listener on which containerd serves profiles; its main socket does not.
// The owner is the process that listens on the main socket, or 0 if that is out of sight.
func (d *Daemon) debugEndpoint(ctx context.Context, socket string, owner int) (*endpoint, error) {
	h := d.host
	for _, usual := range []string{path.Join(path.Dir(socket), "debug.sock"), "/run/containerd/debug.sock"} {
		// The process must match: a node can have a second containerd, such as Docker's.
		if pid, err := listenerOf(h, usual); err == nil && (pid == d.PID || owner == 0) || errors.Is(err, syscall.EAGAIN) {
			return socketEndpoint(h, usual), nil
		} else if errors.Is(err, os.ErrPermission) {
			return nil, fmt.Errorf("%s: %w", usual, err)
		}
	}

	var candidates []*endpoint
	if !isMainSocket(socket) { // The administrator may have named the debug socket itself.
		candidates = append(candidates, socketEndpoint(h, socket))
	}
	own, view := listenersOf(h, d.PID), h.SeenBy(d.PID)
	if len(own.sockets) == 0 { // The kernel does not list sockets, or was slow to, so only the configuration is left.
		if address := configuredDebugSocket(h, d.PID); address != "" {
			candidates = append(candidates, socketEndpoint(h, address))
		}
	}
	for _, other := range own.sockets {
		if mayBeDebugSocket(view, other) {
			// Another process may have put its own socket at that path since.
			if pid, _ := listenerOf(view, other); pid == d.PID {
				candidates = append(candidates, socketEndpoint(view, other))
			}
		}
	}
	if e := firstWithProfiles(ctx, append(candidates, loopbackEndpoints(own.ports)...)); e != nil {
		return e, nil
	}
	return nil, protocol.Faultf(v1alpha2.ReasonProfilingDisabled, "it has no debug socket")
}

// mayBeDebugSocket rules out those of containerd's sockets that are known to speak something else.
//
// Above all, nothing must connect to NRI's, whatever it is called. It would keep plugins waiting,
// and read "/deb" in a request as the size of a buffer to allocate, which is 795 MB. containerd
// gives its own servers' sockets the mode 0660, while NRI's keeps the execute bits of a new socket.
func mayBeDebugSocket(h host.Host, socket string) bool {
	if isMainSocket(socket) || strings.HasSuffix(socket, ".ttrpc") || path.Base(socket) == "nri.sock" {
		return false
	}
	info, err := h.Stat(socket)
	return err == nil && info.Mode()&0o111 == 0
}

// loopbackEndpoints returns those of the ports that can be reached on loopback.
func loopbackEndpoints(ports []netip.AddrPort) (endpoints []*endpoint) {
	for _, port := range ports {
		if port.Addr().IsUnspecified() {
			port = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port.Port())
		}
		if port.Addr().IsLoopback() {
			endpoints = append(endpoints, localEndpoint(port.String(), "tcp", port.String()))
		}
	}
	return endpoints
}

// firstWithProfiles returns the first of some local endpoints that serves profiles, or nil.
func firstWithProfiles(ctx context.Context, candidates []*endpoint) *endpoint {
	for _, e := range candidates {
		if conn, err := e.dial(ctx); err == nil && answersProbe(ctx, conn) {
			return e
		}
	}
	return nil
}

// answersProbe is endpoint.probe for a listener that may not speak HTTP. It closes the sending half
// after the request, so that a server of ttrpc or gRPC hangs up instead of waiting for more.
func answersProbe(ctx context.Context, conn net.Conn) bool {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, "GET "+probePath+" HTTP/1.0\r\n\r\n"); err != nil {
		return false
	}
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // If it fails, so does the read.
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 1<<20)), nil)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
