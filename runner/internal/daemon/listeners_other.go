//go:build !linux

package daemon

import "github.com/nodeobs/node-observability-operator/runner/internal/host"

// listenersOf finds nothing, as only Linux machines are nodes.
func listenersOf(host.Host, int) listeners { return listeners{} }
