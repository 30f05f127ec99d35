//go:build linux

// Package peers samples the daemons' connections, and finds who is at their other ends.
package peers

import (
	"net/netip"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
	"github.com/nodeobs/node-observability-operator/runner/internal/sockets"
)

// Interval is how often to call Sample. Most calls only check whether a process has begun.
const Interval = 100 * time.Millisecond

// everyNth is how many calls of Sample may pass before it lists the sockets with no new process to prompt it.
const everyNth = 10

// Watch is what has been seen of the daemons' connections.
type Watch struct {
	// Err is why the kernel did not list its sockets, if it did not.
	Err error

	daemons []*daemon
	clients *finder
	calls   int
	listed  bool
}

// daemon is the connections of one daemon.
type daemon struct {
	lives *proctree.Lives
	// open has its connections at the last listing.
	open map[connectionID]*connection
	// notClients has the inodes of its sockets that are known to be no client's connection.
	notClients                map[uint32]bool
	clients, servers, plugins ledger
}

// connectionID is the addresses of a TCP connection, or the inode of the daemon's end of a Unix one.
type connectionID struct {
	local, remote netip.AddrPort
	inode         uint32
}

type connection struct {
	// toServer marks a TCP connection that the daemon made, and toPlugin a Unix one.
	toServer, toPlugin bool
	// lasted says that it was there as the window opened.
	lasted bool
	// address is empty for a client on a Unix socket.
	address string
	// otherEnd is the inode of the peer's socket, if that is in the node's network namespace.
	otherEnd uint32
	client   *client
	// received is the count of bytes at the last listing, and before is that as the window opened.
	received, before int64
}

// NewWatch takes the first listing.
func NewWatch(proc string, opening *proctree.Snapshot, daemons []*proctree.Lives) *Watch {
	w := &Watch{clients: newFinder(proc, opening)}
	for _, lives := range daemons {
		w.daemons = append(w.daemons, &daemon{lives: lives, clients: ledger{}, servers: ledger{}, plugins: ledger{}})
	}
	w.list()
	return w
}

// Sample lists the connections if it is time to, or if a process that has just begun holds a socket.
// That is how a loop of short-lived clients is caught.
func (w *Watch) Sample() {
	w.calls++
	due := w.calls%everyNth == 0
	begun, withSockets := w.clients.lookAtNewProcesses()
	for _, d := range w.daemons {
		if due || begun && w.calls%2 == 0 {
			d.lives.Sample()
		}
	}
	if due || withSockets {
		w.list()
	}
}

func (w *Watch) list() {
	if !slices.ContainsFunc(w.daemons, func(d *daemon) bool { return d.lives.PID() != 0 || len(d.open) > 0 }) {
		w.listed = true
		return
	}
	unix, unixErr := sockets.ListUnix()
	tcp, tcpErr := sockets.ListTCP()
	for _, err := range []error{unixErr, tcpErr} {
		if err != nil {
			w.Err = err
		}
	}
	var unknown []*connection
	for _, d := range w.daemons {
		own := map[uint32]int{}
		if pid := d.lives.PID(); pid != 0 {
			for _, socket := range proctree.ReadDescriptors(w.clients.proc, pid)[0].Sockets {
				own[socket.Inode] = socket.FD
			}
		}
		now := tcpConnections(tcp, own)
		d.addUnixConnections(now, unix, own, w.clients)
		unknown = append(unknown, d.update(now, !w.listed)...)
	}
	if w.listed { // Those that were there as the window opened will mostly last until all descriptors are read at its end.
		w.clients.search(unknown)
	}
	w.listed = true
}

// tcpConnections returns the connections to a daemon's ports and those that it made. It removes all TCP sockets from own.
func tcpConnections(all []sockets.TCP, own map[uint32]int) map[connectionID]*connection {
	var ports []netip.AddrPort
	for _, socket := range all {
		if _, isOwn := own[socket.Inode]; isOwn && socket.Listening {
			ports = append(ports, socket.Local)
		}
	}
	serves := func(address netip.AddrPort) bool {
		return slices.ContainsFunc(ports, func(port netip.AddrPort) bool {
			return port.Port() == address.Port() && (port.Addr().IsUnspecified() || port.Addr() == address.Addr())
		})
	}
	found := map[connectionID]*connection{}
	for _, socket := range all {
		_, isOwn := own[socket.Inode]
		delete(own, socket.Inode)
		switch id := (connectionID{local: socket.Local, remote: socket.Remote}); {
		case socket.Listening:
		case serves(socket.Local):
			found[id] = &connection{address: socket.Remote.Addr().String(), received: socket.ReceivedBytes}
		case isOwn:
			found[id] = &connection{toServer: true, address: socket.Remote.String(), received: socket.ReceivedBytes}
		}
	}
	for _, socket := range all {
		if c := found[connectionID{local: socket.Remote, remote: socket.Local}]; c != nil && !c.toServer {
			c.otherEnd = socket.Inode
		}
	}
	return found
}

func (d *daemon) addUnixConnections(found map[connectionID]*connection, all []sockets.Unix, own map[uint32]int, clients *finder) {
	paths := map[string]bool{}
	for _, socket := range all {
		_, isOwn := own[socket.Inode]
		if isOwn && socket.Listening && socket.Path != "" {
			paths[socket.Path] = true
		}
		if _, peerIsOwn := own[socket.Peer]; peerIsOwn && !isOwn && socket.Path != "" {
			found[connectionID{inode: socket.Peer}] = &connection{toPlugin: true, address: socket.Path, otherEnd: socket.Inode}
		}
	}
	for _, socket := range all {
		id := connectionID{inode: socket.Inode}
		if paths[socket.Path] && !socket.Listening {
			found[id] = &connection{otherEnd: socket.Peer}
		} else {
			delete(own, socket.Inode)
		}
	}
	// What is left was accepted, or is in no list, as is the connection of a client in a pod's network namespace.
	notClients := map[uint32]bool{}
	for inode, fd := range own {
		id := connectionID{inode: inode}
		if known := d.open[id]; known != nil {
			found[id] = known
		} else if d.notClients[inode] {
			notClients[inode] = true
		} else if path, pid := sockets.Accepted(d.lives.PID(), fd, inode); paths[path] {
			if found[id] == nil {
				found[id] = &connection{}
			}
			found[id].client = clients.identify(pid)
		} else if found[id] == nil {
			notClients[inode] = true
		}
	}
	d.notClients = notClients
}

// update replaces the open connections, and returns the new ones whose client is still to be found.
func (d *daemon) update(now map[connectionID]*connection, first bool) (unknown []*connection) {
	for id, c := range now {
		if known := d.open[id]; known != nil {
			known.received, now[id] = c.received, known
			continue
		}
		if first {
			c.before, c.lasted = c.received, true
		}
		if c.client == nil && c.otherEnd != 0 && !c.toPlugin {
			unknown = append(unknown, c)
		}
	}
	for id, c := range d.open {
		if now[id] == nil {
			d.enter(c, 0)
		}
	}
	d.open = now
	return unknown
}

func (d *daemon) enter(c *connection, open int) {
	switch {
	case c.toPlugin:
		if c.lasted && open > 0 && c.client != nil && !proctree.IsShim(c.client.name) {
			d.plugins.add(c, open)
		}
	case c.toServer:
		d.servers.add(c, open)
	default:
		d.clients.add(c, open)
	}
}
