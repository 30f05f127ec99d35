// Command runner collects one node's profiles, in a Job or by hand.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/version"
)

func main() { os.Exit(run()) }

func run() int {
	// SIGHUP is an SSH session that drops.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	outcome := v1alpha2.OutcomeSucceeded
	root := &cobra.Command{
		Use:               "runner",
		Short:             "Profile this node's kubelet and container runtime",
		Version:           version.String(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(collectCommand(&outcome), jobCommand(&outcome), agentCommand(), readCommand())
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "runner:", err)
		return 1
	}
	return outcome.ExitCode()
}
