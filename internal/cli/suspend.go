package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func newSuspendCommand(p *plugin) *cobra.Command {
	return withSuspension(p, true, &cobra.Command{
		Use:   "suspend [KIND/]NAME...",
		Short: "Keep Schedules or Triggers from creating Runs",
		Long:  "Keep Schedules or Triggers from creating Runs until they are resumed. Active Runs finish; cancel stops those.",
		Example: `  kubectl nodeobs suspend nightly
  kubectl nodeobs suspend trigger/sick-nodes`,
	})
}

func newResumeCommand(p *plugin) *cobra.Command {
	return withSuspension(p, false, &cobra.Command{
		Use:     "resume [KIND/]NAME...",
		Short:   "Let suspended Schedules or Triggers create Runs again",
		Example: `  kubectl nodeobs resume nightly trigger/sick-nodes`,
	})
}

// withSuspension makes a command set spec.suspend of the objects that it is given.
func withSuspension(p *plugin, suspend bool, cmd *cobra.Command) *cobra.Command {
	cmd.ValidArgsFunction = p.objectsOf(runMakers)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return forEachObject(cmd.Context(), p, args, runMakers, false, func(maker object) error { return setSuspended(cmd.Context(), p, maker, suspend) })
	}
	return cmd
}

func setSuspended(ctx context.Context, p *plugin, maker object, suspend bool) error {
	switch was := isSuspended(maker); {
	case was && suspend:
		fmt.Fprintf(p.out, "The %s is already suspended.\n", maker)
		return nil
	case !was && !suspend:
		fmt.Fprintf(p.out, "The %s is not suspended.\n", maker)
		return nil
	}
	if err := p.cluster.Suspend(ctx, maker.Object, suspend); err != nil {
		return fmt.Errorf("changing the %s: %w", maker, err)
	}
	if suspend {
		fmt.Fprintf(p.out, "Suspended the %s. Its active Runs finish.\n", maker)
		p.progressf("To resume it: %s", maker.command(p.hints, "resume"))
		return nil
	}
	fmt.Fprintf(p.out, "Resumed the %s.\n", maker)
	if maker.kind == scheduleObjects {
		p.progressf("If a slot passed while it was suspended, the latest starts now, unless startingDeadlineSeconds forbids it.")
	}
	return nil
}

func isSuspended(maker object) bool {
	switch maker := maker.Object.(type) {
	case *v1alpha2.NodeObservabilitySchedule:
		return maker.Spec.Suspend
	case *v1alpha2.NodeObservabilityTrigger:
		return maker.Spec.Suspend
	}
	return false
}
