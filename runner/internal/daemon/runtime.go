package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

// findRuntime looks for the runtime that the kubelet uses.
func findRuntime(h host.Host, a *protocol.Assignment, kubeletPID int) *Daemon {
	d, candidates := newRuntime(h, a, kubeletPID)
	unavailable := func(err error) *Daemon {
		d.dial = func(context.Context) (*endpoint, error) { return nil, err }
		return d
	}
	if a.Runtime.Socket != "" {
		candidates = candidates[:1]
	} else if d.Name == "" && a.Node.RuntimeVersion != "" {
		return unavailable(protocol.Faultf(v1alpha2.ReasonProfilingDisabled, "it is %s", a.Node.RuntimeVersion))
	}

	socket, owner, err := firstListening(h, candidates)
	d.Name = cmp.Or(daemonNamed(h.Command(owner)), d.Name, daemonNamed(socket))
	if err != nil {
		return unavailable(err)
	}
	if d.Name == "" {
		return unavailable(protocol.Faultf(v1alpha2.ReasonProfilingDisabled, "%s belongs to neither", socket))
	}
	if d.ownsSocket = daemonNamed(h.Command(owner)) == d.Name; d.ownsSocket {
		if d.PID = owner; isMainSocket(socket) {
			d.socket = socket
		}
	} else { // The listener is someone else, such as systemd, when the socket was handed down.
		d.PID = d.findProcess([]string{socket})
	}
	d.dial = func(ctx context.Context) (*endpoint, error) {
		e, err := d.dialRuntime(ctx, socket, owner)
		if fault, ok := errors.AsType[*protocol.Fault](err); ok && fault.Reason == v1alpha2.ReasonProfilingDisabled {
			fault.Setup = setupOf(h, d.Name, socket, d.PID)
		}
		return e, err
	}
	return d
}

// runtimeProcess is findRuntime for a run that must not touch the runtime.
func runtimeProcess(h host.Host, a *protocol.Assignment, kubeletPID int) *Daemon {
	d, candidates := newRuntime(h, a, kubeletPID)
	d.PID = d.findProcess(candidates)
	d.Name = daemonNamed(h.Command(d.PID))
	return d
}

// newRuntime returns what the Node and the kubelet say of the runtime, and the sockets that it
// may listen on. If the administrator has named one, that comes first.
func newRuntime(h host.Host, a *protocol.Assignment, kubeletPID int) (d *Daemon, candidates []string) {
	name, _, _ := strings.Cut(a.Node.RuntimeVersion, "://")
	d = &Daemon{Role: v1alpha2.TargetRuntime, Name: daemonNamed(name), host: h, kubeletDepth: h.Depth(kubeletPID)}
	candidates, certain := runtimeSockets(h, d.Name, kubeletPID)
	if certain {
		d.socket = candidates[0]
	}
	if a.Runtime.Socket != "" {
		candidates = slices.Insert(candidates, 0, socketPath(a.Runtime.Socket))
	}
	return d, candidates
}

// dialRuntime finds where a runtime serves profiles, given its socket and who listens on that.
func (d *Daemon) dialRuntime(ctx context.Context, socket string, owner int) (e *endpoint, err error) {
	if d.Name != artifact.Containerd {
		e = socketEndpoint(d.host, socket)
	} else if e, err = d.debugEndpoint(ctx, socket, owner); err != nil {
		// Having no debug socket must not hide that it is stuck.
		return nil, cmp.Or(unresponsive(d.host, d.PID, greet(ctx, d.host, socket)), err)
	}
	err = e.probe(ctx)
	if d.Name == artifact.CRIO && err != nil && protocol.ReasonOf(err) == v1alpha2.ReasonProfilingDisabled {
		// With --profile it serves them on a port instead.
		if port := firstWithProfiles(ctx, loopbackEndpoints(listenersOf(d.host, d.PID).ports)); port != nil {
			return port, nil
		}
	}
	return e, cmp.Or(unresponsive(d.host, d.PID, err), err)
}

// greet waits for a gRPC server's first byte, which it sends in reply to HTTP/2's preface.
func greet(ctx context.Context, h host.Host, socket string) error {
	const preface, emptySettings = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	conn, err := new(net.Dialer).DialContext(ctx, "unix", h.Resolve(socket))
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		if _, err = conn.Write([]byte(preface + emptySettings)); err == nil {
			_, err = conn.Read(make([]byte, 1))
		}
	}
	if err != nil {
		return socketEndpoint(h, socket).explain(ctx, err)
	}
	return nil
}

// unresponsive returns an error if err shows that a runtime is there but does not answer.
func unresponsive(h host.Host, pid int, err error) error {
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, syscall.EAGAIN): // EAGAIN: its queue is full.
		return nil
	case h.Stopped(pid):
		return protocol.Faultf(v1alpha2.ReasonTargetTimeout, "its process %d is stopped by a signal or a debugger: %w", pid, err)
	default:
		return protocol.Faultf(v1alpha2.ReasonTargetTimeout, "%w", err)
	}
}

// daemonNamed recognises a runtime in the name of a program or a socket.
func daemonNamed(name string) artifact.Daemon {
	switch {
	case strings.Contains(name, "containerd"):
		return artifact.Containerd
	case strings.Contains(name, "crio"), strings.Contains(name, "cri-o"):
		return artifact.CRIO
	default:
		return ""
	}
}

func socketPath(endpoint string) string { return strings.TrimPrefix(endpoint, "unix://") }

// firstListening returns the first socket that accepts a connection, and who
// listens on it. A frozen daemon's does, as the kernel queues connections for it.
func firstListening(h host.Host, sockets []string) (socket string, pid int, err error) {
	for _, candidate := range sockets {
		pid, dialErr := listenerOf(h, candidate)
		if dialErr == nil || errors.Is(dialErr, syscall.EAGAIN) { // EAGAIN: its queue is full.
			return candidate, pid, nil
		}
		if err == nil && !errors.Is(dialErr, fs.ErrNotExist) {
			socket, err = candidate, fmt.Errorf("%s: %w", candidate, dialErr)
		}
	}
	return socket, 0, cmp.Or(err, fmt.Errorf("there is no socket at %s", strings.Join(sockets, ", ")))
}

// listenerOf returns the process that listens on a socket, or 0 if it is out of sight.
func listenerOf(h host.Host, socket string) (pid int, err error) {
	return host.ReadPromptly(func() (int, error) {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: h.Resolve(socket), Net: "unix"})
		if op, ok := errors.AsType[*net.OpError](err); ok {
			return 0, op.Err
		} else if err != nil {
			return 0, err
		}
		defer conn.Close()
		return peerPID(conn), nil
	})
}

func socketEndpoint(h host.Host, socket string) *endpoint {
	return localEndpoint(socket, "unix", h.Resolve(socket))
}
