package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type deleteOptions struct {
	cascade        string
	ignoreNotFound bool
}

func newDeleteCommand(p *plugin) *cobra.Command {
	var o deleteOptions
	cmd := &cobra.Command{
		Use:   "delete [KIND/]NAME...",
		Short: "Delete Runs, Schedules or Triggers, and keep their files",
		Long: `Delete Runs, Schedules or Triggers. A Schedule or Trigger takes its Runs with it, which stops an active one.
No file is deleted, from a node or from the bucket.`,
		Example: `  kubectl nodeobs delete schedule/nightly
  kubectl nodeobs delete trigger sick-nodes --cascade=orphan
  kubectl nodeobs delete worker-1-x7k2p`,
		ValidArgsFunction: p.objectsOf(allKinds),
		RunE: func(cmd *cobra.Command, args []string) error {
			policy, known := map[string]metav1.DeletionPropagation{
				"background": metav1.DeletePropagationBackground, "foreground": metav1.DeletePropagationForeground, "orphan": metav1.DeletePropagationOrphan,
			}[strings.ToLower(strings.TrimSpace(o.cascade))]
			if !known {
				return errors.New("--cascade: write background, foreground or orphan")
			}
			return forEachObject(cmd.Context(), p, args, allKinds, o.ignoreNotFound, func(found object) error { return deleteObject(cmd.Context(), p, found, policy) })
		},
	}
	cmd.Flags().StringVar(&o.cascade, "cascade", "background", "background, foreground, or orphan to keep the Runs of a Schedule or Trigger")
	cmd.Flags().BoolVar(&o.ignoreNotFound, "ignore-not-found", false, "succeed if there is nothing of that name")
	completeFlag(cmd, "cascade", oneOf("background", "foreground", "orphan"))
	return cmd
}

func deleteObject(ctx context.Context, p *plugin, found object, policy metav1.DeletionPropagation) error {
	// The UID spares a later object of the same name.
	err := p.cluster.Delete(ctx, found.Object, client.PropagationPolicy(policy), client.Preconditions{UID: new(found.GetUID())})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the %s: %w", found, err)
	}
	switch {
	case found.kind == runObjects:
		fmt.Fprintf(p.out, "Deleted the %s. Its files are kept.\n", found)
	case policy == metav1.DeletePropagationOrphan:
		fmt.Fprintf(p.out, "Deleted the %s. Its Runs and their files are kept.\n", found)
	default:
		fmt.Fprintf(p.out, "Deleted the %s and its Runs. Their files are kept.\n", found)
	}
	return nil
}
