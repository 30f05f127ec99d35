package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

type uploadOptions struct{ timeout time.Duration }

func newUploadCommand(p *plugin) *cobra.Command {
	var o uploadOptions
	cmd := &cobra.Command{
		Use:               "upload RUN",
		Short:             "Upload again what a Run's nodes failed to upload",
		Args:              oneRun(p),
		ValidArgsFunction: p.namesOf(runKind),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), p, args[0]) },
	}
	cmd.Flags().DurationVar(&o.timeout, "timeout", 15*time.Minute, "how long to wait for the result; 0 does not wait")
	return cmd
}

func (o *uploadOptions) run(ctx context.Context, p *plugin, name string) error {
	run, err := namedRun(ctx, p, name)
	if err != nil {
		return err
	}
	status, get := p.hints.forRun("status", run.Namespace, run.Name), p.hints.forRun("get", run.Namespace, run.Name)
	switch c := retrieve.UploadedCondition(run); {
	case !run.Finished():
		return fmt.Errorf("%s has not finished, and each node uploads when it does: %s", run.Name, status)
	case !run.Started():
		return fmt.Errorf("%s never started, so it has no files: %s", run.Name, status)
	case c == nil:
		return fmt.Errorf("%s ran with no bucket, so its files are only on its nodes: %s", run.Name, get)
	case c.Status == metav1.ConditionTrue || retrieve.Expired(run) || retrieve.LeftNoFiles(run):
		return confirmUpload(ctx, p, run, "already")
	case c.Status == metav1.ConditionFalse:
		if err := p.cluster.PatchSpec(ctx, run, fmt.Sprintf(`{"uploadAttempt":%d}`, run.Spec.UploadAttempt+1)); err != nil {
			return err
		}
	}
	if p.progressf("Uploading %s.", run.Name); o.timeout <= 0 {
		return nil
	}

	asked, deadline := run.Generation, time.Now().Add(o.timeout)
	err = p.cluster.Await(ctx, run, func() (bool, error) {
		c := retrieve.UploadedCondition(run)
		over := c != nil && c.Status != metav1.ConditionUnknown && c.ObservedGeneration >= asked
		if !over && time.Now().After(deadline) {
			return false, fmt.Errorf("the upload has not ended within %s, and goes on: %s", o.timeout, status)
		}
		return over, nil
	})
	if err != nil {
		return err
	}
	return confirmUpload(ctx, p, run, "now")
}

// confirmUpload succeeds only if the Run and its Tasks agree that the files are in the bucket.
func confirmUpload(ctx context.Context, p *plugin, run *v1alpha2.NodeObservabilityRun, when string) error {
	get := p.hints.forRun("get", run.Namespace, run.Name)
	switch c := retrieve.UploadedCondition(run); {
	case retrieve.LeftNoFiles(run):
		return fmt.Errorf("no node of %s reported a file, so there is nothing to upload. To see why: %s", run.Name, p.hints.forRun("status", run.Namespace, run.Name))
	case retrieve.Expired(run):
		return fmt.Errorf("%s has expired: storage.s3.maxAge removed it from the bucket, and would remove it again. The nodes may still have its files: %s", run.Name, get)
	case c.Status != metav1.ConditionTrue:
		return fmt.Errorf("%s: %s\nThe files are still on the nodes: %s", c.Reason, p.hints.WithFlags(oneLine(c.Message)), get)
	}
	tasks, err := p.cluster.Tasks(ctx, run)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	if nodes := retrieve.UnconfirmedNodes(run, tasks); len(nodes) > 0 {
		return fmt.Errorf("%s says that it is uploaded, but no upload was reported from %s, which may have files. Fetch them while they last: %s", run.Name, words.SomeOf(nodes), get)
	}
	// A node succeeds only once it has uploaded, so a Run that succeeded needs no Tasks to confirm it.
	if err != nil && run.Outcome() != v1alpha2.OutcomeSucceeded {
		p.fallShort("%s says that it is in %s, and its Tasks could not confirm that: %v", run.Name, run.Status.Output, err)
		return nil
	}
	fmt.Fprintf(p.out, "%s is %s in %s\n", run.Name, when, run.Status.Output)
	return nil
}
