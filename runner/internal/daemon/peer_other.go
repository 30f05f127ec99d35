//go:build !linux

package daemon

import "net"

// peerPID returns 0: only Linux machines are nodes.
func peerPID(*net.UnixConn) int { return 0 }
