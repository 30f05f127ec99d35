//go:build linux

package tables

import (
	"errors"
	"io/fs"
	"runtime"

	"github.com/vishvananda/netns"
)

// connections is conntrack's table. The limit is 0 if the kernel has none, or err says why it was not read.
type connections struct {
	count, limit int64
	err          error
}

// readConnections reads the table of the node's own network namespace. The kernel answers for that of the thread that asks.
func readConnections(proc string) connections {
	read := func() connections {
		return connections{count: number(proc + "/sys/net/netfilter/nf_conntrack_count"), limit: number(proc + "/sys/net/netfilter/nf_conntrack_max")}
	}
	node, err := netns.GetFromPath(proc + "/1/ns/net")
	if errors.Is(err, fs.ErrNotExist) { // This kernel has no namespaces.
		return read()
	} else if err != nil {
		return connections{err: err}
	}
	defer node.Close()

	result := make(chan connections, 1)
	go func() {
		runtime.LockOSThread()
		own, err := netns.Get()
		if err != nil {
			runtime.UnlockOSThread()
			result <- connections{err: err}
			return
		}
		defer own.Close()
		if own.Equal(node) {
			runtime.UnlockOSThread()
			result <- read()
			return
		}
		if err := netns.Set(node); err != nil {
			runtime.UnlockOSThread()
			result <- connections{err: err}
			return
		}
		c := read()
		if netns.Set(own) == nil { // Otherwise the thread stays locked, and so ends with this goroutine.
			runtime.UnlockOSThread()
		}
		result <- c
	}()
	return <-result
}
