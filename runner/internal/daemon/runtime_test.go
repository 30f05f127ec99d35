package daemon

import "testing"

func TestLoopback(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:6060": "127.0.0.1:6060", ":6060": "127.0.0.1:6060", "0.0.0.0:6060": "127.0.0.1:6060", "[::1]:6060": "[::1]:6060",
		"192.0.2.1:6060": "", "example.test:6060": "", "/run/debug.sock": "",
	} {
		if got, _ := loopback(address); got != want {
			t.Errorf("loopback(%q) = %q, want %q", address, got, want)
		}
	}
}
