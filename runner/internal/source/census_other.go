//go:build !linux

package source

import "github.com/nodeobs/node-observability-operator/runner/internal/collect"

// nodeCensus is empty, as only Linux machines are nodes.
func nodeCensus() []collect.Source { return nil }
