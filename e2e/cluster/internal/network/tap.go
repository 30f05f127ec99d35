package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

// VMSlot is the slot of the node that is a virtual machine.
const VMSlot = MaxSlot + 1

// MAC returns the hardware address of the node's link.
func (s Slot) MAC() net.HardwareAddr { return macFor(s.IP()) }

// KernelArgument returns the argument of a kernel's command line that gives a guest the slot's address.
func (s Slot) KernelArgument(hostname string) string {
	return fmt.Sprintf("ip=%s::%s:%s:%s:%s:off", s.IP(), HubIP, net.IP(net.CIDRMask(nodeBits, 32)), hostname, uplinkName)
}

// AddTap wires a virtual machine to the hub, in whose network namespace the caller must be. The link goes when the file is closed.
func AddTap(slot Slot) (*os.File, error) {
	bridge, err := netlink.LinkByName(bridgeName)
	if err != nil {
		return nil, err
	}
	tap := &netlink.Tuntap{
		LinkAttrs: netlink.NewLinkAttrs(), Mode: netlink.TUNTAP_MODE_TAP, Queues: 1, NonPersist: true,
		Flags: netlink.TUNTAP_NO_PI | netlink.TUNTAP_VNET_HDR,
	}
	tap.Name, tap.MasterIndex = fmt.Sprint("vm", slot), bridge.Attrs().Index
	if err := netlink.LinkAdd(tap); err != nil {
		return nil, fmt.Errorf("adding a tap device: %w", err)
	}
	if err := raise(tap.Name); err != nil {
		return nil, err
	}
	return tap.Fds[0], netlink.RouteReplace(slot.routeToPods())
}

// DialFrom connects from the network namespace of a process, and so never from the machine's.
func DialFrom(ctx context.Context, pid int, address netip.AddrPort) (conn net.Conn, err error) {
	namespace, err := netns.GetFromPid(pid)
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	dialed := make(chan struct{})
	go func() {
		defer close(dialed)
		runtime.LockOSThread() // The thread stays locked, and so ends with this goroutine.
		if err = netns.Set(namespace); err == nil {
			conn, err = new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, address)
		}
	}()
	<-dialed
	return conn, err
}
