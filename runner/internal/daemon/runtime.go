package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

// runtimeSockets are the usual places. A node with a distribution's own containerd
// may also have Docker's in the stock place, so that comes last.
var runtimeSockets = []string{
	"/run/crio/crio.sock",
	"/run/k3s/containerd/containerd.sock",
	"/run/k0s/containerd.sock",
	"/var/snap/microk8s/common/run/containerd.sock",
	"/run/containerd/containerd.sock",
}

const (
	containerdConfig      = "/etc/containerd/config.toml"
	containerdDebugSocket = "/run/containerd/debug.sock"
)

// findRuntime looks for the runtime that the kubelet uses.
func findRuntime(h host.Host, a *protocol.Assignment, kubeletPID int) *Daemon {
	d := &Daemon{Role: v1alpha2.TargetRuntime}
	unavailable := func(err error) *Daemon {
		d.dial = func(context.Context) (*endpoint, error) { return nil, err }
		return d
	}

	name, _, _ := strings.Cut(a.Node.RuntimeVersion, "://")
	if d.Name = daemonNamed(name); d.Name == "" && name != "" && a.Runtime.Socket == "" {
		return unavailable(protocol.Faultf(v1alpha2.ReasonProfilingDisabled, "it is %s", a.Node.RuntimeVersion))
	}
	candidates := []string{socketPath(a.Runtime.Socket)}
	if a.Runtime.Socket == "" {
		candidates = slices.DeleteFunc(
			append([]string{socketPath(h.Flag(kubeletPID, "--container-runtime-endpoint"))}, runtimeSockets...),
			func(socket string) bool {
				named := daemonNamed(path.Base(socket))
				return socket == "" || d.Name != "" && named != "" && named != d.Name
			})
	}

	socket, pid, err := firstListening(h, candidates)
	d.Name = cmp.Or(daemonNamed(h.Command(pid)), d.Name, daemonNamed(socket))
	if err != nil {
		return unavailable(err)
	}
	if d.Name == "" {
		return unavailable(protocol.Faultf(v1alpha2.ReasonProfilingDisabled, "%s belongs to neither", socket))
	}
	// The listener is someone else, such as systemd, when the socket was handed down.
	if d.PID = pid; daemonNamed(h.Command(pid)) != d.Name {
		d.PID = h.FindProcess(string(d.Name))
	}
	d.ownsSocket = pid != 0 && d.PID == pid
	d.dial = func(ctx context.Context) (*endpoint, error) {
		e, err := socketEndpoint(h, socket), error(nil)
		if d.Name == artifact.Containerd {
			e, err = debugEndpoint(h, socket, pid)
		}
		if err != nil {
			// Having no debug socket must not hide that it is stuck.
			return nil, cmp.Or(unresponsive(h, d.PID, greet(ctx, h, socket)), err)
		}
		err = e.probe(ctx)
		return e, cmp.Or(unresponsive(h, d.PID, err), err)
	}
	return d
}

// runtimeProcess is findRuntime for a run that must not touch the runtime.
func runtimeProcess(h host.Host, node protocol.Node) *Daemon {
	names := []string{string(artifact.CRIO), string(artifact.Containerd)}
	if daemon := daemonNamed(node.RuntimeVersion); daemon != "" {
		names = []string{string(daemon)}
	}
	pid := h.FindProcess(names...)
	return &Daemon{Role: v1alpha2.TargetRuntime, Name: daemonNamed(h.Command(pid)), PID: pid}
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

// debugEndpoint finds the listener on which containerd serves profiles; its main socket does not.
func debugEndpoint(h host.Host, socket string, pid int) (*endpoint, error) {
	configured := debugAddress(h, pid)
	if port, ok := loopback(configured); ok {
		return localEndpoint(port, "tcp", port), nil
	}
	candidates := []string{configured, path.Join(path.Dir(socket), "debug.sock"), containerdDebugSocket}
	if path.Base(socket) != "containerd.sock" {
		candidates = append(candidates, socket) // The administrator may have named the debug socket itself.
	}
	for _, candidate := range candidates {
		if !path.IsAbs(candidate) {
			continue
		}
		// The process must match: a node can have a second containerd, such as Docker's.
		if owner, err := listenerOf(h, candidate); err == nil && (owner == pid || pid == 0) || errors.Is(err, syscall.EAGAIN) {
			return socketEndpoint(h, candidate), nil
		} else if errors.Is(err, os.ErrPermission) {
			return nil, fmt.Errorf("%s: %w", candidate, err)
		}
	}
	return nil, protocol.Faultf(v1alpha2.ReasonProfilingDisabled, "it has no debug socket")
}

// debugAddress reads the debug listener's address from containerd's configuration.
func debugAddress(h host.Host, pid int) string {
	type listener struct {
		Address string `toml:"address"`
	}
	var config struct {
		Debug   listener `toml:"debug"`
		Plugins struct {
			Debug listener `toml:"io.containerd.server.v1.debug"`
		} `toml:"plugins"`
	}
	data, err := h.ReadFile(cmp.Or(h.Flag(pid, "--config"), h.Flag(pid, "-c"), containerdConfig))
	if err != nil || toml.Unmarshal(data, &config) != nil {
		return ""
	}
	return socketPath(cmp.Or(config.Plugins.Debug.Address, config.Debug.Address))
}

// loopback returns the loopback address on which a TCP listener can be reached, if any.
func loopback(address string) (string, bool) {
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", false
	}
	ip, _ := netip.ParseAddr(name)
	switch {
	case ip.IsLoopback():
		return address, true
	case name == "", name == "localhost", ip.IsUnspecified():
		return net.JoinHostPort("127.0.0.1", port), true
	default:
		return "", false
	}
}
