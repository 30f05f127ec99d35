package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
)

// Runtime is a container runtime, named as in a Node's containerRuntimeVersion.
type Runtime string

// The runtimes that a node can have.
const (
	Containerd Runtime = "containerd"
	CRIO       Runtime = "cri-o"
)

// RuntimeOptions vary a runtime. The zero value is how a node starts.
type RuntimeOptions struct {
	// DisableProfiling removes containerd's debug socket, or CRI-O's
	// ENABLE_PROFILE_UNIX_SOCKET.
	DisableProfiling bool
}

// runtimePaths are paths inside a node.
type runtimePaths struct {
	Config, Socket, Data, State string
}

func (n *Node) runtimePaths() runtimePaths {
	switch {
	case n.spec.Runtime == CRIO:
		return runtimePaths{
			Config: "/etc/crio/crio.conf",
			Socket: "/var/run/crio/crio.sock",
			Data:   "/var/lib/containers/storage",
			State:  "/run/containers/storage",
		}
	case n.spec.K3sPaths:
		return runtimePaths{
			Config: "/var/lib/rancher/k3s/agent/etc/containerd/config.toml",
			Socket: "/run/k3s/containerd/containerd.sock",
			Data:   "/var/lib/rancher/k3s/agent/containerd",
			State:  "/run/k3s/containerd",
		}
	default:
		return runtimePaths{
			Config: "/etc/containerd/config.toml",
			Socket: "/run/containerd/containerd.sock",
			Data:   "/var/lib/containerd",
			State:  "/run/containerd",
		}
	}
}

// Runtime returns the node's container runtime.
func (n *Node) Runtime() Runtime { return n.spec.Runtime }

// RuntimeSocket returns the path of the CRI socket, inside the node.
func (n *Node) RuntimeSocket() string { return n.runtimePaths().Socket }

// RuntimeLog returns the path of the runtime's log, which it opens anew at each start.
func (n *Node) RuntimeLog() string { return n.log(n.runtimeProgram()) }

func (n *Node) runtimeProgram() string {
	if n.spec.Runtime == CRIO {
		return "crio"
	}
	return "containerd"
}

// RestartRuntime stops the runtime, frozen or not, and starts it with new
// options. Containers keep running. It returns when the runtime answers.
func (n *Node) RestartRuntime(ctx context.Context, options RuntimeOptions) error {
	if err := n.supervisor().Stop(ctx, n.runtimeProgram(), stopGrace); err != nil {
		return err
	}
	return n.startRuntime(ctx, options)
}

// KillRuntime sends the runtime SIGKILL. Containers keep running, and
// [Node.RestartRuntime] brings it back.
func (n *Node) KillRuntime(ctx context.Context) error {
	return n.supervisor().Stop(ctx, n.runtimeProgram(), 0)
}

// FreezeRuntime sends the runtime SIGSTOP. Its sockets still accept
// connections, but nothing answers.
func (n *Node) FreezeRuntime() error { return n.signalRuntime(syscall.SIGSTOP) }

// ThawRuntime undoes [Node.FreezeRuntime].
func (n *Node) ThawRuntime() error { return n.signalRuntime(syscall.SIGCONT) }

func (n *Node) signalRuntime(sig syscall.Signal) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return n.supervisor().Signal(ctx, n.runtimeProgram(), sig)
}

func (n *Node) startRuntime(ctx context.Context, options RuntimeOptions) error {
	paths := n.runtimePaths()
	settings := values{
		"Paths":      paths,
		"Bin":        nodeBin,
		"Runc":       runcStage,
		"PauseImage": pauseImage.Name,
		"Profiling":  !options.DisableProfiling,
	}
	var env []string
	var err error
	if n.spec.Runtime == CRIO {
		if !options.DisableProfiling {
			env = []string{"ENABLE_PROFILE_UNIX_SOCKET=true"}
		}
		err = errors.Join(
			renderTo(n.onDisk(paths.Config), "crio.conf", settings),
			writeFile(n.onDisk(imagePolicy), []byte(`{"default": [{"type": "insecureAcceptAnything"}]}`)),
			// containerd accepts plain HTTP from a registry on loopback without being told to.
			writeFile(n.onDisk("/etc/containers/registries.conf"), []byte("[[registry]]\nlocation = \"localhost:5000\"\ninsecure = true\n")),
		)
	} else {
		err = renderTo(n.onDisk(paths.Config), "containerd.toml", settings)
	}
	if err != nil {
		return err
	}
	if err := n.startDaemon(ctx, n.runtimeProgram(), []string{"--config", paths.Config}, env); err != nil {
		return err
	}
	return n.awaitDaemon(ctx, n.runtimeProgram(), func(ctx context.Context) error {
		return pingCRI(ctx, n.Path(paths.Socket))
	})
}

// pingCRI makes the call that a kubelet starts with, and exits over if it fails.
// An open socket is not enough: containerd listens before it has recovered.
func pingCRI(ctx context.Context, socket string) error { return callCRI(ctx, socket, "Version", nil) }

// ExerciseRuntime has the runtime do a little work in its own code, and changes nothing.
func (n *Node) ExerciseRuntime(ctx context.Context) error {
	verbose := []byte{0x08, 1} // Field 1 is true.
	return callCRI(ctx, n.Path(n.runtimePaths().Socket), "Status", verbose)
}

// callCRI sends an encoded message, and drops the answer. It spares us the CRI modules.
func callCRI(ctx context.Context, socket, method string, message []byte) error {
	transport := &http.Transport{
		Protocols: new(http.Protocols),
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()

	// gRPC puts a compression flag and the length before a message.
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/runtime.v1.RuntimeService/"+method, bytes.NewReader(frame))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/grpc")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err
	}
	if response.Trailer.Get("Grpc-Status") != "0" {
		return fmt.Errorf("the runtime is not serving: %s",
			cmp.Or(response.Trailer.Get("Grpc-Message"), response.Header.Get("Grpc-Message")))
	}
	return nil
}
