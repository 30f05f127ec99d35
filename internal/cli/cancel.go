package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func (p *plugin) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "cancel RUN...",
		Short:             "Stop Runs, and keep what they have collected",
		ValidArgsFunction: p.namesOf(runKind),
		RunE: func(cmd *cobra.Command, args []string) (failed error) {
			if len(args) == 0 {
				return oneRun(cmd, args)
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
	if err := p.cancelRun(ctx, run); err != nil {
		return err
	}
	fmt.Fprintf(p.out, "%s is being cancelled. To fetch what it has: %s\n", run.Name, p.hint("get", run.Namespace, run.Name))
	return nil
}

func (p *plugin) cancelRun(ctx context.Context, run *v1alpha2.NodeObservabilityRun) error {
	return p.patchSpec(ctx, run, `{"cancel":true}`)
}

// patchSpec names the UID, so that it fails on a later Run of the same name.
func (p *plugin) patchSpec(ctx context.Context, run *v1alpha2.NodeObservabilityRun, spec string) error {
	return p.cluster.Patch(ctx, run, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":%s}`, run.UID, spec)))
}
