package daemon

import (
	"path"

	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
	"github.com/nodeobs/node-observability-operator/runner/internal/sockets"
)

// listenersOf returns what a process listens on. It finds nothing for one in another network namespace.
func listenersOf(h host.Host, pid int) (found listeners) {
	if pid == 0 {
		return found
	}
	held := map[uint32]bool{}
	for _, socket := range proctree.ReadDescriptors(h.Proc, pid)[0].Sockets {
		held[socket.Inode] = true
	}
	// A kernel that cannot list them leaves the usual places.
	local, _ := sockets.UnixListeners()
	for _, socket := range local {
		if held[socket.Inode] && path.IsAbs(socket.Path) {
			found.sockets = append(found.sockets, socket.Path)
		}
	}
	ports, _ := sockets.TCPListeners()
	for _, socket := range ports {
		if held[socket.Inode] {
			found.ports = append(found.ports, socket.Local)
		}
	}
	return found
}
