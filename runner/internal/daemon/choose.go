package daemon

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

// A node can have several runtimes: Talos has a containerd for its own services, Docker has
// one, and a pod may run a cluster. This file chooses the one that the kubelet talks to.

const (
	k3sSocket      = "/run/k3s/containerd/containerd.sock"
	k0sSocket      = "/run/k0s/containerd.sock"
	microK8sSocket = "/var/snap/microk8s/common/run/containerd.sock"
)

// usualSockets has the stock containerd's last, as beside a distribution's own it is Docker's.
var usualSockets = []string{"/run/crio/crio.sock", k3sSocket, k0sSocket, microK8sSocket, "/run/containerd/containerd.sock"}

// runtimeSockets returns where the kubelet's runtime may listen, the likeliest first. The name
// is empty if it is not known. certain says that the kubelet names a runtime's own socket, and
// not a proxy's, so that no other runtime will do even while that one is down.
func runtimeSockets(h host.Host, name artifact.Daemon, kubeletPID int) (sockets []string, certain bool) {
	named := socketPath(kubeletEndpoint(h, kubeletPID))
	sockets = slices.DeleteFunc(append([]string{named}, usualSockets...), func(socket string) bool {
		owner := daemonNamed(path.Base(socket))
		return socket == "" || name != "" && owner != "" && owner != name
	})
	// A kubelet in a container may know the socket by a path that the node does not have.
	if sockets[0] == named && isMainSocket(named) && exists(h, path.Dir(named)) {
		return sockets[:1], true
	}
	return sockets, false
}

func isMainSocket(socket string) bool {
	return path.Base(socket) == "containerd.sock" || path.Base(socket) == "crio.sock"
}

// kubeletEndpoint returns the runtime's endpoint in the kubelet's flags, drop-ins or configuration file, or nothing.
func kubeletEndpoint(h host.Host, pid int) (endpoint string) {
	flag := h.Flags(pid)
	if named := flag("--container-runtime-endpoint"); named != "" {
		return named
	}
	files := []string{flag("--config")}
	if dir := flag("--config-dir"); dir != "" {
		entries, _ := host.ReadPromptly(func() ([]os.DirEntry, error) { return os.ReadDir(h.Resolve(dir)) })
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), ".conf") {
				files = append(files, path.Join(dir, entry.Name()))
			}
		}
	}
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return !path.IsAbs(file) }) {
		var config struct {
			Endpoint string `json:"containerRuntimeEndpoint"`
		}
		if text, err := h.ReadFile(file); err == nil && yaml.Unmarshal(text, &config) == nil {
			endpoint = cmp.Or(config.Endpoint, endpoint)
		}
	}
	return endpoint
}

// findProcess returns the runtime's process, or 0, without a connection to it. It is the one
// that listens on the first of the sockets, or else one that may be about to.
func (d *Daemon) findProcess(sockets []string) int {
	pids := slices.DeleteFunc(d.host.FindProcesses(d.Commands()...), d.IsNamesake)
	if len(pids) < 2 {
		return cmp.Or(pids...)
	}
	for _, socket := range sockets {
		for _, pid := range pids {
			if listensOn(d.host, pid, listenersOf(d.host, pid).sockets, socket) {
				if isMainSocket(socket) {
					d.socket = socket
				}
				return pid
			}
		}
	}
	return pids[0]
}

// IsNamesake reports whether a process with the runtime's name is known to be another runtime than the kubelet's.
func (d *Daemon) IsNamesake(pid int) bool {
	if d.kubeletDepth > 0 && d.host.Depth(pid) > d.kubeletDepth {
		return true
	}
	if d.socket == "" {
		return false
	}
	own := listenersOf(d.host, pid).sockets
	return slices.ContainsFunc(own, isMainSocket) && !listensOn(d.host, pid, own, d.socket)
}

// listensOn reports whether a socket of the node is among a process's own, which are paths as the process sees them.
func listensOn(h host.Host, pid int, own []string, socket string) bool {
	wanted, wantedErr := h.Stat(socket)
	return slices.ContainsFunc(own, func(candidate string) bool {
		found, err := h.SeenBy(pid).Stat(candidate)
		if err != nil || wantedErr != nil { // The file was removed, so only the name is left.
			return h.Resolve(candidate) == h.Resolve(socket)
		}
		return os.SameFile(found, wanted)
	})
}
