package daemon

import (
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyLoopbackIsAsked(t *testing.T) {
	var ports []netip.AddrPort
	for _, port := range []string{"127.0.0.1:1", "192.0.2.1:2", "0.0.0.0:3", "[::]:4", "[2001:db8::1]:5", "[::1]:6"} {
		ports = append(ports, netip.MustParseAddrPort(port))
	}
	var names []string
	for _, e := range loopbackEndpoints(ports) {
		names = append(names, e.name)
	}
	NewWithT(t).Expect(names).To(HaveExactElements("127.0.0.1:1", "127.0.0.1:3", "127.0.0.1:4", "[::1]:6"))
}
