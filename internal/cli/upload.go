package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func (p *plugin) uploadCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:               "upload RUN",
		Short:             "Upload again what a Run's nodes failed to upload",
		Args:              oneRun,
		ValidArgsFunction: p.namesOf(runKind),
		RunE:              func(cmd *cobra.Command, args []string) error { return p.upload(cmd.Context(), args[0], timeout) },
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 15*time.Minute, "how long to wait for the result; 0 does not wait")
	return cmd
}

func (p *plugin) upload(ctx context.Context, name string, timeout time.Duration) error {
	run, err := p.getRun(ctx, name)
	if err != nil {
		return err
	}
	condition := func() *metav1.Condition {
		return meta.FindStatusCondition(run.Status.Conditions, v1alpha2.ConditionUploaded)
	}
	status, get := p.hint("status", run.Namespace, run.Name), p.hint("get", run.Namespace, run.Name)
	switch c := condition(); {
	case !run.Finished():
		return fmt.Errorf("%s has not finished, and each node uploads when it does: %s", run.Name, status)
	case !run.Started():
		return fmt.Errorf("%s never started, so it has no files: %s", run.Name, status)
	case c == nil:
		return fmt.Errorf("%s ran with no bucket, so its files are only on its nodes: %s", run.Name, get)
	case c.Status == metav1.ConditionTrue:
		fmt.Fprintf(p.out, "%s is already in %s\n", run.Name, run.Status.Output)
		return nil
	case c.Status == metav1.ConditionFalse:
		if err := p.cluster.PatchSpec(ctx, run, fmt.Sprintf(`{"uploadAttempt":%d}`, run.Spec.UploadAttempt+1)); err != nil {
			return err
		}
	}
	if p.notef("Uploading %s.", run.Name); timeout <= 0 {
		return nil
	}

	asked, deadline := run.Generation, time.Now().Add(timeout)
	err = p.cluster.Await(ctx, run, func() (bool, error) {
		c := condition()
		over := c != nil && c.Status != metav1.ConditionUnknown && c.ObservedGeneration >= asked
		if !over && time.Now().After(deadline) {
			return false, fmt.Errorf("the upload has not ended within %s, and goes on: %s", timeout, status)
		}
		return over, nil
	})
	if err != nil {
		return err
	}
	if c := condition(); c.Status != metav1.ConditionTrue {
		return fmt.Errorf("%s: %s\nThe files are still on the nodes: %s", c.Reason, oneLine(c.Message), get)
	}
	fmt.Fprintf(p.out, "%s is now in %s\n", run.Name, run.Status.Output)
	return nil
}
