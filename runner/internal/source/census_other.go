//go:build !linux

package source

import (
	"io"

	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

// nodeCensus is empty, as only Linux machines are nodes.
func nodeCensus() []collect.Source { return nil }

func writeLogFile(*collect.Work, *daemon.Daemon, io.Writer) error { return host.ErrAbsent }
