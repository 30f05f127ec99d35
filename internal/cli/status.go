package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/report"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

func newStatusCommand(p *plugin) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status RUN | status [KIND/]NAME",
		Aliases: []string{"describe"},
		Short:   "Show how a Run went on each node, with its causes and remedies, or show a Schedule or Trigger",
		Example: `  kubectl nodeobs status worker-1-x7k2p
  kubectl nodeobs status nightly
  kubectl nodeobs status trigger/sick-nodes -o yaml`,
		ValidArgsFunction: p.objectsOf(allKinds),
		RunE:              func(cmd *cobra.Command, args []string) error { return printStatus(cmd.Context(), p, args) },
	}
	p.addFormatFlag(cmd)
	return cmd
}

// oneRun checks the arguments of a verb that takes one Run.
func oneRun(p *plugin) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one Run; %s shows them", p.hints.list())
		}
		return nil
	}
}

// printStatus takes a name with no kind for a Run's if there is such a Run, and else for a Schedule's or Trigger's.
func printStatus(ctx context.Context, p *plugin, args []string) error {
	if len(args) == 2 && kindCalled(args[0]) != nil {
		args = []string{args[0] + "/" + args[1]}
	}
	if len(args) != 1 {
		return fmt.Errorf("name one Run, Schedule or Trigger; %s", whatLists(p, allKinds))
	}
	if prefix, _, hasKind := strings.Cut(args[0], "/"); !hasKind || !slices.Contains(runMakers, kindCalled(prefix)) {
		run, err := namedRun(ctx, p, args[0])
		if err == nil {
			return printRun(ctx, p, run)
		}
		if _, isMaker := errors.AsType[notARunError](err); !isMaker || hasKind {
			return err
		}
	}
	return forEachObject(ctx, p, args, runMakers, false, func(maker object) error { return printMaker(ctx, p, maker) })
}

func printRun(ctx context.Context, p *plugin, run *v1alpha2.NodeObservabilityRun) error {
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
		{"Files:", whereFilesAre(p.hints, run, tasks)},
	}
	if firing := describeFiring(retrieve.FromLive(run).Trigger); firing != "" {
		facts = append(facts, []string{"Trigger:", firing})
	}
	if nodes := retrieve.UnconfirmedNodes(run, tasks); len(nodes) > 0 {
		facts = append(facts, []string{"Uploaded:", "Unknown. The Run says True, but no upload was reported from " + words.SomeOf(nodes) + "."})
	} else if c := retrieve.UploadedCondition(run); c != nil {
		facts = append(facts, []string{"Uploaded:", string(c.Status) + ". " + p.hints.WithFlags(c.Message)})
	}
	table(p.out, facts)
	if err := printCauses(p, run); err != nil {
		return err
	}

	// The Run's own lists stop at 50, and the Tasks' do not.
	failures, warnings := run.Status.Failures, run.Status.Warnings
	if len(tasks) > 0 {
		failures, warnings = ofWholeRun(failures), ofWholeRun(warnings)
		rows := [][]string{{"NODE", "UPLOADED", "STATUS"}}
		for i := range tasks {
			status := &tasks[i].Status
			rows = append(rows, []string{tasks[i].Spec.NodeName, nodeUploadedCell(run, &tasks[i]), stateOf(&tasks[i])})
			failures, warnings = append(failures, status.Failures...), append(warnings, status.Warnings...)
		}
		fmt.Fprintln(p.out)
		table(p.out, rows)
	}
	if len(failures) > 0 {
		fmt.Fprintf(p.out, "\nFailures:\n  %s\n", problemLines(p.hints, failures))
	}
	if len(warnings) > 0 {
		fmt.Fprintf(p.out, "\nWarnings:\n  %s\n", problemLines(p.hints, warnings))
	}
	return nil
}

func printCauses(p *plugin, run *v1alpha2.NodeObservabilityRun) error {
	if len(run.Status.Causes) == 0 {
		return nil
	}
	causes := slices.Clone(run.Status.Causes)
	for i := range causes {
		causes[i].Remedy = p.hints.WithFlags(causes[i].Remedy)
	}
	fmt.Fprintln(p.out)
	err := report.Causes(p.out, causes)
	fmt.Fprintln(p.out, "\nFor the evidence:", p.hints.forRun("report", run.Namespace, run.Name))
	return err
}

func whereFilesAre(h hints, run *v1alpha2.NodeObservabilityRun, tasks []v1alpha2.NodeObservabilityTask) string {
	get := h.forRun("get", run.Namespace, run.Name)
	switch {
	case !run.Started():
		return "none"
	case retrieve.LeftNoFiles(run):
		return "none were reported"
	case retrieve.Expired(run):
		return "removed from the bucket. The nodes may still have theirs: " + get
	case len(retrieve.UnconfirmedNodes(run, tasks)) > 0:
		return "some may be only on the nodes: " + get
	default:
		return cmp.Or(run.Status.Output, "none")
	}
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
func problemLines(h hints, problems []v1alpha2.Problem) string {
	lines := make([]string, len(problems))
	for i, problem := range problems {
		lines[i] = h.WithFlags(oneLine(fmt.Sprintf("%s %s: %s", problem.Node, problem.Reason, problem.Message)))
	}
	return strings.Join(lines, "\n  ")
}
