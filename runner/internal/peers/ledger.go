//go:build linux

package peers

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"net/netip"
	"os"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
)

// maxPeers is how many clients, or servers, one daemon has listed. Any more are added to a peer that has no name.
const maxPeers = 512

// fewConnections are not worth a look at every descriptor on the node.
const fewConnections = 10

// ledger adds up connections by peer. A key has the fields that tell one peer from another.
type ledger map[census.Peer]*census.Peer

func (l ledger) add(c *connection, open int) {
	peer := census.Peer{Address: c.address}
	if c.client != nil {
		peer.PID, peer.Parent, peer.Name, peer.PodUID = c.client.pid, c.client.parent, c.client.name, c.client.podUID
	}
	key := peer
	if c.client != nil && c.client.shortLived {
		key.PID = 0
	}
	if l[key] == nil && len(l) >= maxPeers {
		key, peer = census.Peer{}, census.Peer{}
	}
	if l[key] == nil {
		l[key] = &peer
	}
	sum := l[key]
	sum.PID, sum.Open, sum.Seen, sum.ReceivedBytes = peer.PID, sum.Open+open, sum.Seen+1, sum.ReceivedBytes+max(0, c.received-c.before)
}

// peers returns those with most connections first.
func (l ledger) peers() (peers []census.Peer) {
	for _, peer := range l {
		peers = append(peers, *peer)
	}
	slices.SortFunc(peers, func(a, b census.Peer) int {
		return cmp.Or(b.Seen-a.Seen, a.PID-b.PID, cmp.Compare(a.Address, b.Address))
	})
	return peers
}

// Peers are those of one daemon.
type Peers struct{ Clients, Servers, Plugins []census.Peer }

// End takes the last listing, and returns the peers of each daemon in the order that NewWatch was given.
func (w *Watch) End(closing *proctree.Snapshot) []Peers {
	w.list()
	wanted := map[uint32]*connection{}
	for _, d := range w.daemons {
		for _, c := range d.open {
			if c.client == nil && c.otherEnd != 0 {
				wanted[c.otherEnd] = c
			}
		}
	}
	search := func(read func() (map[int]proctree.Descriptors, bool)) {
		descriptors, _ := read()
		for _, p := range closing.Processes {
			w.clients.claim(wanted, p.PID, descriptors[p.PID])
		}
	}
	if len(wanted) > 0 {
		search(closing.LikelyDescriptors)
	}
	// A few are left on any node, as they have just been closed. Many are those of a pool of workers.
	if len(wanted) > fewConnections {
		search(closing.AllDescriptors)
	}

	var pods map[string]string
	all := make([]Peers, len(w.daemons))
	for i, d := range w.daemons {
		for _, c := range d.open {
			d.enter(c, 1)
		}
		for _, peer := range d.clients {
			if address, err := netip.ParseAddr(peer.Address); err == nil && peer.PID == 0 && !address.IsLoopback() {
				if pods == nil {
					pods = podsByAddress(closing)
				}
				peer.PodUID = pods[peer.Address]
			}
		}
		all[i] = Peers{d.clients.peers(), d.servers.peers(), d.plugins.peers()}
	}
	return all
}

// podsByAddress reads the addresses of each pod that has a network namespace of its own.
func podsByAddress(s *proctree.Snapshot) map[string]string {
	node, _ := os.Readlink("/proc/self/ns/net") // Without it, a pod on the node's network would be given the node's addresses.
	pods, seen := map[string]string{}, map[string]bool{}
	for _, p := range s.Processes {
		if node == "" || p.ContainerID == "" || seen[p.PodUID] {
			continue
		}
		namespace, err := os.Readlink(s.File(p.PID, "ns/net"))
		if seen[p.PodUID] = err == nil; err != nil || namespace == node {
			continue
		}
		for _, address := range localAddresses(kernfile.ReadAll(s.File(p.PID, "net/fib_trie"), 64<<10), kernfile.ReadAll(s.File(p.PID, "net/if_inet6"), 64<<10)) {
			pods[address.String()] = p.PodUID
		}
	}
	return pods
}

// localAddresses parses a namespace's IPv4 routes, where "/32 host LOCAL" follows each of its own, and its list of IPv6 addresses.
func localAddresses(routes, ipv6 []byte) (addresses []netip.Addr) {
	var last []byte
	for line := range bytes.Lines(routes) {
		line = bytes.TrimSpace(line)
		if leaf, ok := bytes.CutPrefix(line, []byte("|-- ")); ok {
			last = leaf
		} else if address, err := netip.ParseAddr(string(last)); err == nil && string(line) == "/32 host LOCAL" {
			addresses = append(addresses, address)
		}
	}
	for line := range bytes.Lines(ipv6) {
		digits, _, _ := bytes.Cut(line, []byte(" "))
		raw, _ := hex.DecodeString(string(digits)) // What is not an address has the wrong length.
		if address, ok := netip.AddrFromSlice(raw); ok {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
