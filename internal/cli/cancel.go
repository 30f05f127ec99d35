package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

func newCancelCommand(p *plugin) *cobra.Command {
	return &cobra.Command{
		Use:               "cancel RUN...",
		Short:             "Stop Runs, and keep what they have collected",
		ValidArgsFunction: p.namesOf(runKind),
		RunE: func(cmd *cobra.Command, args []string) (failed error) {
			if len(args) == 0 {
				return oneRun(p)(cmd, args)
			}
			for _, name := range args {
				failed = errors.Join(failed, cancelRun(cmd.Context(), p, name))
			}
			return failed
		},
	}
}

func cancelRun(ctx context.Context, p *plugin, name string) error {
	run, err := namedRun(ctx, p, name)
	if err != nil {
		return err
	}
	if run.Finished() {
		fmt.Fprintf(p.out, "%s has already finished. %s\n", run.Name, summaryOf(run))
		return nil
	}
	if err := p.cluster.Cancel(ctx, run); err != nil {
		return err
	}
	if !run.Started() {
		fmt.Fprintf(p.out, "%s is being cancelled. It had not started.\n", run.Name)
		return nil
	}
	fmt.Fprintf(p.out, "%s is being cancelled. To fetch what it has: %s\n", run.Name, p.hints.forRun("get", run.Namespace, run.Name))
	return nil
}
