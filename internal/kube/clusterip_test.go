package kube

import (
	"net/netip"
	"testing"
)

func TestLargestRangeFrom(t *testing.T) {
	for first, want := range map[string]string{
		"10.96.0.1":     "10.96.0.0/12",
		"10.0.0.1":      "10.0.0.0/12",
		"10.43.0.1":     "10.43.0.0/16",
		"172.30.0.1":    "172.30.0.0/15",
		"34.118.224.1":  "34.118.224.0/19",
		"192.168.7.33":  "192.168.7.32/27",
		"fd00:10:96::1": "fd00:10:96::/64",
	} {
		if got := largestRangeFrom(netip.MustParseAddr(first)).String(); got != want {
			t.Errorf("%s: got %s, want %s", first, got, want)
		}
	}
}
