package network

import (
	"fmt"
	"net"
	"os"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/rand"
)

const (
	bridgeName = "cluster0"
	uplinkName = "eth0"
)

// SetUpHub makes a hub of the caller's network namespace, which must be new.
func SetUpHub() error {
	links, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, link := range links {
		if link.Flags&net.FlagUp != 0 {
			return fmt.Errorf("the network namespace is not new: %s is up", link.Name)
		}
	}
	bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
	bridge.Name, bridge.HardwareAddr = bridgeName, macFor(HubIP)
	if err := netlink.LinkAdd(bridge); err != nil {
		return fmt.Errorf("adding the bridge: %w", err)
	}
	if err := raise(bridgeName, ipNet(HubIP, nodeBits)); err != nil {
		return err
	}
	// On the loopback device, a prefix makes every address in it local.
	if err := raise("lo", ipNet(KubernetesIP, ServiceRange.Bits())); err != nil {
		return err
	}
	return enableForwarding()
}

// EnterNode moves the calling thread from the hub's network namespace to a new
// one that is wired to the hub. The goroutine must be locked to its thread.
func EnterNode(slot Slot) error {
	hub, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer hub.Close()
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("creating a network namespace: %w", err)
	}
	// netns.Get would go by pid, and /proc still numbers them as the hub does.
	node, err := netns.GetFromPath("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	defer node.Close()

	if err := plugIn(hub, node, slot); err != nil {
		return fmt.Errorf("wiring the node to the hub: %w", err)
	}
	if err := raise("lo"); err != nil {
		return err
	}
	if err := raise(uplinkName, ipNet(slot.IP(), nodeBits)); err != nil {
		return err
	}
	if err := netlink.RouteAdd(&netlink.Route{Gw: HubIP.AsSlice()}); err != nil {
		return fmt.Errorf("routing through the hub: %w", err)
	}
	return enableForwarding()
}

func plugIn(hub *netlink.Handle, node netns.NsHandle, slot Slot) error {
	bridge, err := hub.LinkByName(bridgeName)
	if err != nil {
		return err
	}
	// The name is random because the link of the slot's last node may linger.
	attrs := netlink.NewLinkAttrs()
	attrs.Name = fmt.Sprintf("node%d-%s", slot, rand.String(5))
	attrs.MasterIndex, attrs.Flags = bridge.Attrs().Index, net.FlagUp
	veth := netlink.NewVeth(attrs)
	veth.PeerName, veth.PeerHardwareAddr, veth.PeerNamespace = uplinkName, macFor(slot.IP()), netlink.NsFd(node)
	if err := hub.LinkAdd(veth); err != nil {
		return err
	}
	return hub.RouteReplace(slot.routeToPods())
}

func (s Slot) routeToPods() *netlink.Route {
	pods := s.PodRange()
	return &netlink.Route{Dst: ipNet(pods.Addr(), pods.Bits()), Gw: s.IP().AsSlice()}
}

func raise(name string, addresses ...*net.IPNet) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return fmt.Errorf("finding %s: %w", name, err)
	}
	if err := netlink.LinkSetUp(link); err != nil {
		return fmt.Errorf("raising %s: %w", name, err)
	}
	for _, address := range addresses {
		if err := netlink.AddrAdd(link, &netlink.Addr{IPNet: address}); err != nil {
			return fmt.Errorf("adding %s to %s: %w", address, name, err)
		}
	}
	return nil
}

// enableForwarding affects only the calling thread's network namespace.
func enableForwarding() error {
	return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o600)
}
