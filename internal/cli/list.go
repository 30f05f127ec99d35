package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

type listOptions struct {
	query                     query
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

func (p *plugin) listCommand() *cobra.Command {
	var o listOptions
	cmd := &cobra.Command{
		Use:     "list [s3://BUCKET/PREFIX]",
		Aliases: []string{"ls"},
		Short:   "List the Runs, or the runs in the bucket",
		Example: `  kubectl nodeobs list
  kubectl nodeobs list --from-bucket --schedule nightly --since 7d
  kubectl nodeobs list s3://profiles/prod-1 --endpoint https://s3.example.com`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return p.list(cmd.Context(), &o, args) },
	}
	cmd.Flags().BoolVar(&o.fromBucket, "from-bucket", false, "list the bucket, which keeps the runs whose Run is gone")
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "list every namespace")
	p.addQueryFlags(cmd, &o.query)
	o.store.addTo(cmd)
	p.addFormatFlag(cmd)
	return cmd
}

func (p *plugin) list(ctx context.Context, o *listOptions, args []string) error {
	q := &o.query
	if err := q.read(args, *p.kubeFlags.Namespace); err != nil {
		return err
	}
	if q.at == nil {
		if _, err := p.connect(ctx); err != nil {
			return err
		}
		q.namespace = cmp.Or(q.namespace, p.namespace())
	}
	if o.allNamespaces {
		q.namespace = ""
	}
	if q.at != nil || o.fromBucket {
		return p.listStored(ctx, o)
	}

	runs, err := p.findLive(ctx, q)
	if err != nil {
		return err
	}
	list := v1alpha2.NodeObservabilityRunList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: []v1alpha2.NodeObservabilityRun{}}
	if p.format != "" {
		for _, run := range runs {
			presentable(run.live, runKind)
			list.Items = append(list.Items, *run.live)
		}
		return p.encode(list)
	}
	rows := [][]string{{"NAMESPACE", "NAME", "STATUS", "NODES", "UPLOADED", "SCHEDULE", "AGE"}}
	for _, run := range p.checkAgainstBucket(ctx, runs, o.store) {
		status, nodes, uploaded := string(run.live.Outcome()), "-", uploadedCell(run.live, run.tasks)
		if counts := run.live.Status.Counts; counts != nil {
			nodes = fmt.Sprintf("%d/%d", counts.Succeeded, counts.Total)
		}
		if len(run.overruled) > 0 {
			succeeded, whole := nodeCounts(run.believed)
			status, nodes = run.believed.Outcome, fmt.Sprintf("%d/%d", succeeded, len(run.believed.Nodes))
			if whole == len(run.believed.Nodes) {
				uploaded = string(metav1.ConditionTrue)
			} else if leftNoFiles(run.live) {
				uploaded = string(metav1.ConditionUnknown)
			}
		}
		rows = append(rows, []string{run.Namespace, run.Name, status, nodes, uploaded, cmp.Or(run.Schedule, "-"), age(run.Created)})
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	p.printRuns(rows, q, fmt.Sprintf("There is no Run%s. Add --from-bucket for those that were deleted.", q))
	return nil
}

func (p *plugin) listStored(ctx context.Context, o *listOptions) error {
	runs, err := p.findStored(ctx, &o.query, o.store)
	if errors.Is(err, errNoBucket) {
		return fmt.Errorf("%w: set its spec.storage.s3, or name one as s3://BUCKET/PREFIX", err)
	} else if err != nil {
		return err
	}
	list := storedRuns{Runs: []storedRun{}}
	rows := [][]string{{"NAMESPACE", "NAME", "STATUS", "NODES", "UPLOADED", "SCHEDULE", "AGE", "FOLDER"}}
	for _, run := range p.checkAgainstBucket(ctx, runs, o.store) {
		stored := storedRun{Run: run.Run, URL: bucket.URL(run.store.destination, run.Folder()), Record: run.record, Overruled: run.overruled}
		status, nodes, inBucket := "Unknown", "-", "-"
		if record := cmp.Or(run.believed, run.record); record != nil {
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
	p.printRuns(rows, &o.query, fmt.Sprintf("The bucket has no run%s.", &o.query))
	return nil
}

// printRuns leaves out the first column, the namespace, where there can be only one.
func (p *plugin) printRuns(rows [][]string, q *query, ifNone string) {
	if len(rows) == 1 {
		p.notef("%s", ifNone)
		return
	}
	if q.namespace != "" {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	table(p.out, rows)
}
