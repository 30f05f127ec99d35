package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/cli/download"
)

// fetchOptions say which files to get, and from where.
type fetchOptions struct {
	store     storeFlags
	nodes     []string
	fromNodes bool
	// bucketOnly is for a run named by its URL, which may be another cluster's.
	bucketOnly bool
}

type getOptions struct {
	fetchOptions
	query        query
	dir, archive string
	latest       bool
}

// getResult is what get prints with -o.
type getResult struct {
	Archive string       `json:"archive,omitempty"`
	Runs    []*runResult `json:"runs"`
}

func (p *plugin) getCommand() *cobra.Command {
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
		RunE:              func(cmd *cobra.Command, args []string) error { return p.get(cmd.Context(), &o, args) },
	}
	addDirFlag(cmd, &o.dir)
	flags := cmd.Flags()
	flags.StringVar(&o.archive, "archive", "", "write FILE.tar.gz; without -d, keep nothing else")
	flags.StringSliceVar(&o.nodes, "node", nil, "only these nodes")
	flags.BoolVar(&o.fromNodes, "from-nodes", false, "read the nodes and not the bucket; search them if the Run is gone")
	flags.BoolVar(&o.latest, "latest", false, "take the newest of the runs that match")
	p.addQueryFlags(cmd, &o.query)
	o.store.addTo(cmd)
	p.addFormatFlag(cmd)
	completeFlag(cmd, "node", p.namesOf(nodeKind))
	return cmd
}

func addDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVarP(dir, "dir", "d", "", "where to put NAMESPACE/RUN-FOLDER (default the current directory)")
	completeFlag(cmd, "dir", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
}

func (p *plugin) get(ctx context.Context, o *getOptions, args []string) error {
	q := &o.query
	if err := q.read(args, *p.kubeFlags.Namespace); err != nil {
		return err
	}
	o.nodes, o.bucketOnly = nodeNames(o.nodes), q.at != nil
	several := q.name == "" && (q.schedule != "" || q.since != 0)
	switch {
	case q.at == nil && q.name == "" && !several && !o.latest:
		return fmt.Errorf("name a run, or pick with --latest, --schedule or --since; %s shows the runs", p.listHint())
	case q.at != nil && o.fromNodes:
		return errors.New("--from-nodes reads no bucket: give the run's name instead of a URL")
	case o.archive != "" && !strings.HasSuffix(o.archive, ".tar.gz") && !strings.HasSuffix(o.archive, ".tgz"):
		return errors.New("--archive writes a gzipped tar file: end its name with .tar.gz")
	}
	runs, err := p.find(ctx, o)
	switch {
	case err != nil:
		return err
	case o.latest:
		runs = runs[len(runs)-1:]
	case len(runs) > 1 && !several:
		return ambiguous(runs)
	}
	return p.fetchAll(ctx, o, runs)
}

// find returns at least one run. A Run that exists hides earlier runs of its name.
func (p *plugin) find(ctx context.Context, o *getOptions) ([]found, error) {
	q := &o.query
	var live []found
	if q.at == nil {
		_, err := p.connect(ctx)
		if err != nil {
			return nil, err
		}
		q.namespace = cmp.Or(q.namespace, p.namespace())
		if live, err = p.findLive(ctx, q); err != nil || q.name != "" && len(live) > 0 {
			return live, err
		}
	}

	var kept []found
	var err error
	where := "in the bucket"
	if o.fromNodes {
		kept, err = p.findOnNodes(ctx, q, o.nodes)
		if where = "on the nodes"; len(o.nodes) > 0 {
			where += " of --node; a relayed node's files are on its relay, so name that too, or drop --node"
		}
	} else if kept, err = p.findStored(ctx, q, o.store); errors.Is(err, errNoBucket) {
		where, err = "in the cluster, which has no bucket; add --from-nodes to search the nodes", nil
	} else if q.at == nil {
		where = "in the cluster or its bucket; add --from-nodes to search the nodes"
	}
	if err != nil && len(live) == 0 {
		return nil, err
	} else if err != nil {
		p.fallShort("deleted Runs are left out, as %v", err)
	}

	runs := slices.DeleteFunc(oldestFirst(append(live, kept...)), func(run found) bool {
		unfinished := run.live != nil && !run.live.Finished()
		if unfinished {
			p.notef("%s is left out, as it has not finished.", run.Name)
		}
		return unfinished
	})
	if len(runs) == 0 {
		return nil, fmt.Errorf("no run%s is %s", q, where)
	}
	return runs, nil
}

func ambiguous(runs []found) error {
	const shown = 20
	var list strings.Builder
	for _, run := range runs[max(0, len(runs)-shown):] {
		fmt.Fprintf(&list, "\n  %s", run.Folder())
	}
	return fmt.Errorf("%d runs match. Add --latest, or name one by its folder, such as:%s", len(runs), &list)
}

func (p *plugin) fetchAll(ctx context.Context, o *getOptions, runs []found) (err error) {
	var shelf *download.Dir
	target, temporary := cmp.Or(o.dir, "."), o.archive != "" && o.dir == ""
	if o.archive != "" {
		if shelf, err = download.OpenDir(filepath.Dir(o.archive)); err != nil {
			return fmt.Errorf("--archive: %w", err)
		}
		defer shelf.Close()
	}
	if temporary {
		// The system's temporary directory is often in memory.
		if target, err = os.MkdirTemp(filepath.Dir(o.archive), ".nodeobs-"); err != nil {
			return err
		}
		defer os.RemoveAll(target)
	}
	dir, err := download.OpenDir(target)
	if err != nil {
		return fmt.Errorf("--dir: %w", err)
	}
	defer dir.Close()

	result := getResult{Runs: []*runResult{}}
	var outcomes []v1alpha2.Outcome
	var files []string
	for _, run := range runs {
		if len(runs) > 1 {
			p.notef("%s:", path.Base(run.Folder()))
		}
		fetched, err := p.fetch(ctx, dir, run, &o.fetchOptions)
		if err != nil && (len(runs) == 1 || ctx.Err() != nil) {
			return err
		} else if err != nil {
			p.notef("Warning: %v", err)
			outcomes = append(outcomes, v1alpha2.OutcomeFailed)
			continue
		}
		if temporary {
			fetched.Dir = ""
		} else if p.format == "" {
			fmt.Fprintln(p.out, fetched.Dir)
		}
		outcome := fetched.Outcome
		if outcome == v1alpha2.OutcomeCancelled {
			outcome = v1alpha2.OutcomeFailed // One cancelled run does not cancel the download of the others.
		}
		result.Runs, outcomes, files = append(result.Runs, fetched), append(outcomes, outcome), append(files, fetched.files...)
	}
	if outcome := sumUp(outcomes); outcome != v1alpha2.OutcomeSucceeded {
		p.outcome = outcome
	}

	if shelf != nil && len(files) > 0 {
		if err := shelf.Archive(filepath.Base(o.archive), dir, files); err != nil {
			return fmt.Errorf("--archive: %w", err)
		}
		if result.Archive = o.archive; p.format == "" {
			fmt.Fprintln(p.out, o.archive)
		}
	}
	if p.format != "" {
		return p.encode(result)
	}
	return nil
}

// nodeNames takes names as people paste them.
func nodeNames(typed []string) (names []string) {
	for _, list := range typed {
		for word := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
			if name := strings.TrimPrefix(strings.ToLower(word), "node/"); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
