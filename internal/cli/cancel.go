package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

func (p *plugin) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "cancel RUN...",
		Short:             "Stop Runs, and keep what they have collected",
		ValidArgsFunction: p.namesOf(runKind),
		RunE: func(cmd *cobra.Command, args []string) (failed error) {
			if len(args) == 0 {
				return p.oneRun(cmd, args)
			}
			for _, name := range args {
				failed = errors.Join(failed, p.cancel(cmd.Context(), name))
			}
			return failed
		},
	}
}

func (p *plugin) cancel(ctx context.Context, name string) error {
	run, err := p.getRun(ctx, name)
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
	fmt.Fprintf(p.out, "%s is being cancelled. To fetch what it has: %s\n", run.Name, p.hint("get", run.Namespace, run.Name))
	return nil
}
