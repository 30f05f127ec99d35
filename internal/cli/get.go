package cli

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
)

type getOptions struct {
	fetchFlags
	archive string
}

// getResult is what get prints with -o.
type getResult struct {
	Archive string       `json:"archive,omitempty"`
	Runs    []*runResult `json:"runs"`
}

func newGetCommand(p *plugin) *cobra.Command {
	var o getOptions
	cmd := &cobra.Command{
		Use:   "get [s3://BUCKET/PREFIX] [RUN]",
		Short: "Download a run's files, and verify them",
		Long: `Download a run's files from the bucket, or else from its nodes, and verify their SHA-256.
The Run need not exist any more. Files that are already here, and right, are skipped.
It exits 0 when complete, 2 when partial, and 1 otherwise.`,
		Example: `  kubectl nodeobs get worker-1-x7k2p -d profiles
  kubectl nodeobs get --schedule nightly --since 7d --archive nightly.tar.gz
  kubectl nodeobs get s3://profiles/prod-1 worker-1-x7k2p --endpoint https://s3.example.com`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: p.namesOf(runKind),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), p, args) },
	}
	addDirFlag(cmd, &o.dir)
	flags := cmd.Flags()
	flags.StringVar(&o.archive, "archive", "", "write FILE.tar.gz; without -d, keep nothing else")
	flags.StringSliceVar(&o.nodes, "node", nil, "only these nodes")
	flags.BoolVar(&o.fromNodes, "from-nodes", false, "read the nodes and not the bucket; search them if the Run is gone")
	flags.BoolVar(&o.latest, "latest", false, "take the newest of the runs that match")
	o.query.addTo(cmd, p)
	o.store.addTo(cmd)
	p.addFormatFlag(cmd)
	completeFlag(cmd, "node", p.namesOf(nodeKind))
	return cmd
}

func (o *getOptions) run(ctx context.Context, p *plugin, args []string) error {
	q, err := o.query.parse(args, *p.kubeFlags.Namespace)
	if err != nil {
		return err
	}
	several := q.Name == "" && (q.Schedule != "" || q.Trigger != "" || q.Since != 0)
	switch {
	case q.At == nil && q.Name == "" && !several && !o.latest:
		return fmt.Errorf("name a run, or pick with --latest, --schedule, --trigger or --since; %s shows the runs", p.hints.list())
	case q.At != nil && o.fromNodes:
		return errors.New("--from-nodes reads no bucket: give the run's name instead of a URL")
	case o.archive != "" && !strings.HasSuffix(o.archive, ".tar.gz") && !strings.HasSuffix(o.archive, ".tgz"):
		return errors.New("--archive writes a gzipped tar file: end its name with .tar.gz")
	}
	retriever := o.store.newClient(p)
	defer retriever.Close()
	runs, err := retriever.Find(ctx, q, o.scope())
	if err != nil {
		if p.cluster != nil && q.At == nil && q.Name != "" {
			if maker, found := makerNamed(ctx, p, q.Name); found {
				return fmt.Errorf("%w\nFor the newest run of the %s: %s", err, maker, maker.runsCommand(p.hints, "get", "--latest"))
			}
		}
		return err
	}
	if runs, err = o.choose(runs, several); err != nil {
		return err
	}
	output, err := retrieve.OpenOutput(o.dir, o.archive)
	if err != nil {
		return err
	}
	defer output.Close()
	fetched, err := o.fetchEach(ctx, p, retriever, output, runs)
	if err != nil {
		return err
	}
	archived, err := output.WriteArchive(fetched)
	if err != nil {
		return err
	}

	result := getResult{Runs: []*runResult{}}
	for _, run := range fetched {
		if output.Temporary {
			run.Dir = ""
		}
		result.Runs = append(result.Runs, newRunResult(run))
	}
	if archived {
		result.Archive = o.archive
	}
	if p.format != "" {
		return p.encode(result)
	} else if archived {
		fmt.Fprintln(p.out, o.archive)
	}
	return nil
}

// fetchEach prints each run's folder as it arrives. Of several runs, it goes on past those that fail.
func (o *getOptions) fetchEach(ctx context.Context, p *plugin, retriever *retrieve.Client, output *retrieve.Output, runs []retrieve.Found) (fetched []*retrieve.Result, _ error) {
	var outcomes []v1alpha2.Outcome
	for _, run := range runs {
		if len(runs) > 1 {
			p.notef("%s:", path.Base(run.Folder()))
		}
		result, err := retriever.Fetch(ctx, output.Dir, run, o.scope())
		if err != nil && (len(runs) == 1 || ctx.Err() != nil) {
			return nil, err
		} else if err != nil {
			p.notef("Warning: %v", err)
			outcomes = append(outcomes, v1alpha2.OutcomeFailed)
			continue
		}
		if !output.Temporary && p.format == "" {
			fmt.Fprintln(p.out, result.Dir)
		}
		outcome := result.Outcome
		if outcome == v1alpha2.OutcomeCancelled {
			outcome = v1alpha2.OutcomeFailed // One cancelled run does not cancel the download of the others.
		}
		fetched, outcomes = append(fetched, result), append(outcomes, outcome)
	}
	if outcome := retrieve.SumUp(outcomes); outcome != v1alpha2.OutcomeSucceeded {
		p.outcome = outcome
	}
	return fetched, nil
}
