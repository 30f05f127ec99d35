//go:build linux

package tables

import (
	"errors"
	"io/fs"
	"runtime"

	"github.com/vishvananda/netns"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// connections is conntrack's table. The limit is 0 if the kernel has none, or err says why it was not read.
type connections struct {
	count, limit int64
	openers      []census.Holder
	err          error
}

// readConnections reads the table of the node's own network namespace. The kernel answers for that of the thread that asks.
func readConnections(proc string, withOpeners bool) connections {
	read := func() connections {
		c := connections{count: number(proc + "/sys/net/netfilter/nf_conntrack_count"), limit: number(proc + "/sys/net/netfilter/nf_conntrack_max")}
		// Asking can have the kernel load a module, so a table that is far from full is left alone.
		if withOpeners && c.limit > 0 && 5*c.count >= 4*c.limit {
			c.openers, _ = openersOf(c.count) // The count holds without them.
		}
		return c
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
