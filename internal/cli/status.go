package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func (p *plugin) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "status RUN",
		Short:             "Show how a Run went on each node, and what to do about its problems",
		Args:              oneRun,
		ValidArgsFunction: p.namesOf(runKind),
		RunE:              func(cmd *cobra.Command, args []string) error { return p.status(cmd.Context(), args[0]) },
	}
	p.addFormatFlag(cmd)
	return cmd
}

func oneRun(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("name one Run; kubectl nodeobs list shows them")
	}
	return nil
}

func (p *plugin) status(ctx context.Context, name string) error {
	run, err := p.getRun(ctx, name)
	if err != nil {
		return err
	}
	if p.format != "" {
		return p.encode(presentable(run, runKind))
	}
	tasks, err := p.cluster.Tasks(ctx, run)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}

	facts := [][]string{
		{"Run:", run.Namespace + "/" + run.Name},
		{"Status:", summaryOf(run)},
		{"Created:", age(run.CreationTimestamp.Time) + " ago"},
		{"Files:", cmp.Or(run.Status.Output, "none")},
	}
	if c := meta.FindStatusCondition(run.Status.Conditions, v1alpha2.ConditionUploaded); c != nil {
		facts = append(facts, []string{"Uploaded:", string(c.Status) + ". " + c.Message})
	}
	table(p.out, facts)

	// The Run's own lists stop at 50, and the Tasks' do not.
	failures, warnings := run.Status.Failures, run.Status.Warnings
	if len(tasks) > 0 {
		failures, warnings = ofWholeRun(failures), ofWholeRun(warnings)
		rows := [][]string{{"NODE", "UPLOADED", "STATUS"}}
		for i := range tasks {
			status := &tasks[i].Status
			rows = append(rows, []string{tasks[i].Spec.NodeName, uploaded(status.Conditions), stateOf(&tasks[i])})
			failures, warnings = append(failures, status.Failures...), append(warnings, status.Warnings...)
		}
		fmt.Fprintln(p.out)
		table(p.out, rows)
	}
	if len(failures) > 0 {
		fmt.Fprintf(p.out, "\nFailures:\n  %s\n", problemLines(failures))
	}
	if len(warnings) > 0 {
		fmt.Fprintf(p.out, "\nWarnings:\n  %s\n", problemLines(warnings))
	}
	return nil
}

func ofWholeRun(problems []v1alpha2.Problem) (whole []v1alpha2.Problem) {
	for _, problem := range problems {
		if problem.Node == "" {
			whole = append(whole, problem)
		}
	}
	return whole
}

// problemLines indents all lines but the first.
func problemLines(problems []v1alpha2.Problem) string {
	lines := make([]string, len(problems))
	for i, problem := range problems {
		lines[i] = oneLine(fmt.Sprintf("%s %s: %s", problem.Node, problem.Reason, problem.Message))
	}
	return strings.Join(lines, "\n  ")
}
