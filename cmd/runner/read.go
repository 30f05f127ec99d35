package main

import (
	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/reader"
)

func readCommand() *cobra.Command { return reader.Command(protocol.StorageDir) }
