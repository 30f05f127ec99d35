package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

type listOptions struct {
	query                     queryFlags
	store                     storeFlags
	fromBucket, allNamespaces bool
}

// storedRuns is what list --from-bucket prints with -o.
type storedRuns struct {
	Runs []storedRun `json:"runs"`
}

type storedRun struct {
	Run artifact.Run `json:"run"`
	URL string       `json:"url"`
	// Record is the run's run.json.
	Record *artifact.Record `json:"record,omitempty"`
	// Outcome is the record's, as the nodes' manifests correct it.
	Outcome string `json:"outcome,omitempty"`
	// Overruled names the nodes whose manifest shows another outcome than the record does.
	Overruled []string `json:"overruled,omitempty"`
}

func newListCommand(p *plugin) *cobra.Command {
	var o listOptions
	cmd := &cobra.Command{
		Use:     "list [runs|schedules|triggers|s3://BUCKET/PREFIX]",
		Aliases: []string{"ls"},
		Short:   "List the Runs, Schedules or Triggers, or the runs in the bucket",
		Example: `  kubectl nodeobs list
  kubectl nodeobs list schedules
  kubectl nodeobs list --from-bucket --schedule nightly --since 7d
  kubectl nodeobs list --trigger sick-nodes --since 12h
  kubectl nodeobs list s3://profiles/prod-1 --endpoint https://s3.example.com`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: oneOf("runs", "schedules", "triggers"),
		RunE: func(cmd *cobra.Command, args []string) error {
			kind := runObjects
			if len(args) == 1 && kindCalled(args[0]) != nil {
				kind, args = kindCalled(args[0]), nil
			}
			for _, flag := range []string{"from-bucket", "schedule", "trigger", "since"} {
				if kind != runObjects && cmd.Flags().Changed(flag) {
					return fmt.Errorf("--%s picks runs, and not %ss: drop one or the other", flag, kind.title)
				}
			}
			return o.run(cmd.Context(), p, kind, args)
		},
	}
	cmd.Flags().BoolVar(&o.fromBucket, "from-bucket", false, "list the bucket, which keeps the runs whose Run is gone")
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "list every namespace")
	o.query.addTo(cmd, p)
	o.store.addTo(cmd)
	p.addFormatFlag(cmd)
	return cmd
}

func (o *listOptions) run(ctx context.Context, p *plugin, kind *objectKind, args []string) error {
	q, err := o.query.parse(args, *p.kubeFlags.Namespace)
	if err != nil {
		return err
	}
	if q.At == nil {
		if _, err := p.connect(ctx); err != nil {
			return err
		}
		q.Namespace = cmp.Or(q.Namespace, p.namespace())
	}
	if o.allNamespaces {
		q.Namespace = ""
	}
	switch kind {
	case scheduleObjects:
		return listSchedules(ctx, p, q)
	case triggerObjects:
		return listTriggers(ctx, p, q)
	}
	retriever := o.store.newClient(p)
	defer retriever.Close()
	if q.At != nil || o.fromBucket {
		return listStored(ctx, p, retriever, q)
	}
	return listLive(ctx, p, retriever, q)
}

func listLive(ctx context.Context, p *plugin, retriever *retrieve.Client, q retrieve.Query) error {
	runs, err := retrieve.Live(ctx, p.cluster, q)
	if err != nil {
		return err
	}
	list := v1alpha2.NodeObservabilityRunList{TypeMeta: listType, Items: []v1alpha2.NodeObservabilityRun{}}
	if p.format != "" {
		for _, run := range runs {
			presentable(run.Live, runKind)
			list.Items = append(list.Items, *run.Live)
		}
		return p.encode(list)
	}
	rows := [][]string{{"NAMESPACE", "NAME", "STATUS", "NODES", "UPLOADED", "SCHEDULE", "AGE", "CAUSE"}}
	compared := retriever.Compare(ctx, runs)
	warnOfComparison(p, compared)
	for _, run := range compared {
		status, nodes, uploaded := string(run.Live.Outcome()), "-", uploadedCell(run.Live, run.Tasks)
		if counts := run.Live.Status.Counts; counts != nil {
			nodes = fmt.Sprintf("%d/%d", counts.Succeeded, counts.Total)
		}
		if len(run.Overruled) > 0 {
			succeeded, whole := nodeCounts(run.Corrected)
			status, nodes = run.Corrected.Outcome, fmt.Sprintf("%d/%d", succeeded, len(run.Corrected.Nodes))
			if whole == len(run.Corrected.Nodes) {
				uploaded = string(metav1.ConditionTrue)
			} else if retrieve.LeftNoFiles(run.Live) {
				uploaded = string(metav1.ConditionUnknown)
			}
		}
		rows = append(rows, []string{run.Namespace, run.Name, status, nodes, uploaded, cmp.Or(run.Schedule, "-"), age(run.Created), causeCell(run.Live.Status.Causes)})
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	printRows(p, withFirings(rows, compared), q, fmt.Sprintf("There is no Run%s. Add --from-bucket for those that were deleted.", q))
	return nil
}

func listStored(ctx context.Context, p *plugin, retriever *retrieve.Client, q retrieve.Query) error {
	runs, err := retriever.Stored(ctx, q)
	if errors.Is(err, retrieve.ErrNoBucket) {
		return fmt.Errorf("%w: set its spec.storage.s3, or name one as s3://BUCKET/PREFIX", err)
	} else if err != nil {
		return err
	}
	list := storedRuns{Runs: []storedRun{}}
	rows := [][]string{{"NAMESPACE", "NAME", "STATUS", "NODES", "UPLOADED", "SCHEDULE", "AGE", "FOLDER"}}
	compared := retriever.Compare(ctx, runs)
	warnOfComparison(p, compared)
	for _, run := range compared {
		stored := storedRun{Run: run.Run, URL: run.URL(), Record: run.Record, Overruled: run.Overruled}
		status, nodes, inBucket := "Unknown", "-", "-"
		if record := cmp.Or(run.Corrected, run.Record); record != nil {
			succeeded, whole := nodeCounts(record)
			stored.Outcome = record.Outcome
			status, nodes, inBucket = record.Outcome, fmt.Sprintf("%d/%d", succeeded, len(record.Nodes)), strconv.Itoa(whole)
		}
		list.Runs = append(list.Runs, stored)
		rows = append(rows, []string{run.Namespace, run.Name, status, nodes, inBucket, cmp.Or(run.Schedule, "-"), age(run.Created), path.Base(run.Folder())})
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if p.format != "" {
		return p.encode(list)
	}
	printRows(p, withFirings(rows, compared), q, fmt.Sprintf("The bucket has no run%s.", q))
	return nil
}

// withFirings adds a last column to a header and the runs' rows, if a Trigger made any of them.
func withFirings(rows [][]string, runs []retrieve.Compared) [][]string {
	if !slices.ContainsFunc(runs, func(run retrieve.Compared) bool { return run.Trigger.Name != "" }) {
		return rows
	}
	rows[0] = append(rows[0], "TRIGGER")
	for i := range runs {
		rows[i+1] = append(rows[i+1], cmp.Or(describeFiring(runs[i].Trigger), "-"))
	}
	return rows
}

// describeFiring is like "sick-nodes, for worker-2: Ready is False", or empty for a run of no Trigger.
func describeFiring(t artifact.Trigger) string {
	if t.Node == "" {
		return oneLine(t.Name)
	}
	return oneLine(fmt.Sprintf("%s, for %s: %s", t.Name, t.Node, t.Reason))
}

// causeCell is like "LogFlood shop/cart-7d9f on worker-2 (+1)".
func causeCell(causes []v1alpha2.Cause) string {
	if len(causes) == 0 {
		return "-"
	}
	cell := fmt.Sprintf("%s %s on %s", causes[0].Kind, causes[0].Culprit, causes[0].Node)
	if len(causes) > 1 {
		cell += fmt.Sprintf(" (+%d)", len(causes)-1)
	}
	return cell
}

// printRows leaves out the first column, the namespace, where there can be only one.
func printRows(p *plugin, rows [][]string, q retrieve.Query, ifNone string) {
	if len(rows) == 1 {
		p.notef("%s", ifNone)
		return
	}
	if q.Namespace != "" {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	table(p.out, rows)
}

// warnOfComparison names the runs whose status the bucket corrects, and those that were not compared with it.
func warnOfComparison(p *plugin, runs []retrieve.Compared) {
	var disagree, unchecked []string
	var cause error
	for _, run := range slices.Backward(runs) {
		if len(run.Overruled) > 0 {
			disagree = append(disagree, run.Name)
		}
		if run.Err != nil {
			unchecked, cause = append(unchecked, run.Name), cmp.Or(cause, run.Err)
		}
	}
	if len(disagree) > 0 {
		p.notef("Warning: the status and the files disagree for %s (%s). The table goes by the manifests in the bucket.",
			analysis.Count(len(disagree), "run"), words.SomeOf(disagree))
	}
	if cause != nil {
		p.notef("Warning: the status of %s that did not succeed (%s) was not compared with the bucket: %s",
			analysis.Count(len(unchecked), "run"), words.SomeOf(unchecked), strings.TrimSpace(cause.Error()))
	}
}

// nodeCounts returns how many of a record's nodes succeeded, and how many are whole in the bucket.
func nodeCounts(record *artifact.Record) (succeeded, uploaded int) {
	for _, node := range record.Nodes {
		if node.Outcome == string(v1alpha2.OutcomeSucceeded) {
			succeeded++
		}
		if node.Uploaded {
			uploaded++
		}
	}
	return succeeded, uploaded
}
