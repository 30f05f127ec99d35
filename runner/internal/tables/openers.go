//go:build linux

package tables

import (
	"cmp"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// sampledConnections is the most entries that are looked at. The kernel lists them in the order of a hash, so the first are a fair sample.
const sampledConnections = 10_000

// openersOf estimates which addresses have opened most of the tracked connections of the calling thread's network namespace.
func openersOf(total int64) ([]census.Holder, error) {
	socket, err := nl.Subscribe(unix.NETLINK_NETFILTER)
	if err != nil {
		return nil, err
	}
	// The library's own dump would read all entries, and a full table has millions. Closing the socket ends this one.
	defer socket.Close()
	request := nl.NewNetlinkRequest(netlink.ConntrackTable<<8|nl.IPCTNL_MSG_CT_GET, unix.NLM_F_DUMP)
	request.AddData(&nl.Nfgenmsg{NfgenFamily: unix.AF_UNSPEC, Version: nl.NFNETLINK_V0})
	if err := errors.Join(socket.SetReceiveTimeout(&unix.Timeval{Sec: 1}), socket.Send(request)); err != nil {
		return nil, err
	}
	opened, seen := map[netip.Addr]int64{}, int64(0)
	for done := false; !done && seen < sampledConnections; {
		messages, _, err := socket.Receive()
		if err != nil {
			return nil, err
		}
		for _, message := range messages {
			if done = message.Header.Type == unix.NLMSG_DONE || message.Header.Type == unix.NLMSG_ERROR; done {
				break
			}
			if source, known := sourceOf(message.Data[nl.SizeofNfgenmsg:]); known {
				opened[source]++
				seen++
			}
		}
	}
	var holders []census.Holder
	for _, source := range slices.SortedFunc(maps.Keys(opened), func(a, b netip.Addr) int { return cmp.Or(cmp.Compare(opened[b], opened[a]), a.Compare(b)) }) {
		holders = append(holders, census.Holder{Address: source.String(), Count: census.Level{Now: opened[source] * total / seen}})
	}
	return holders[:min(len(holders), maxHolders)], nil
}

// sourceOf returns the address that sent an entry's first packet, before any translation.
func sourceOf(entry []byte) (netip.Addr, bool) {
	addresses := attribute(attribute(entry, nl.CTA_TUPLE_ORIG), nl.CTA_TUPLE_IP)
	if source, isIPv4 := netip.AddrFromSlice(attribute(addresses, nl.CTA_IP_V4_SRC)); isIPv4 {
		return source, true
	}
	return netip.AddrFromSlice(attribute(addresses, nl.CTA_IP_V6_SRC))
}

// attribute returns the value of one of a message's attributes, or nil.
func attribute(message []byte, kind uint16) []byte {
	attributes, _ := nl.ParseRouteAttr(message) // A damaged message has none.
	for _, a := range attributes {
		if a.Attr.Type&nl.NLA_TYPE_MASK == kind {
			return a.Value
		}
	}
	return nil
}
