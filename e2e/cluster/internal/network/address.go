// Package network is the cluster's private network.
//
// A hub namespace holds the control plane and a bridge, to which each node's
// namespace is wired. The hub routes between the nodes' pods, owns every
// Service address and answers DNS. No link leads to the machine's own network:
// the only way in is a listener that was opened there and passed to [Forward].
package network

import (
	"net"
	"net/netip"
)

// Domain is the cluster's DNS domain.
const Domain = "cluster.local"

// The fixed addresses. They exist only inside the cluster's namespaces, so they
// cannot clash with the machine's.
var (
	HubIP        = netip.MustParseAddr("10.200.0.1")
	ServiceRange = netip.MustParsePrefix("10.96.0.0/16")
	KubernetesIP = netip.MustParseAddr("10.96.0.1")
	DNSIP        = netip.MustParseAddr("10.96.0.10")
)

// Slot numbers a node, from 1 to [MaxSlot], and so fixes its addresses.
type Slot uint8

// MaxSlot is the highest slot.
const MaxSlot Slot = 250

// nodeBits is the prefix length of the subnet that the hub and nodes share.
const nodeBits = 16

// IP returns the node's address.
func (s Slot) IP() netip.Addr {
	return netip.AddrFrom4([4]byte{10, 200, 1, byte(s)})
}

// PodRange returns the addresses of the node's pods.
func (s Slot) PodRange() netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 244, byte(s), 0}), 24)
}

// macFor derives a MAC from an address, so that neighbour caches stay true when
// a slot is reused.
func macFor(ip netip.Addr) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 0x00}, ip.AsSlice()...)
}

func ipNet(ip netip.Addr, bits int) *net.IPNet {
	return &net.IPNet{IP: ip.AsSlice(), Mask: net.CIDRMask(bits, ip.BitLen())}
}
