package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
)

// addOpenFlags adds what the verbs that read runs need to download one.
func (p *plugin) addOpenFlags(cmd *cobra.Command, o *getOptions, nodeUsage string) {
	addDirFlag(cmd, &o.dir)
	cmd.Flags().StringSliceVar(&o.nodes, "node", nil, nodeUsage)
	cmd.Flags().BoolVar(&o.fromNodes, "from-nodes", false, "download from the nodes and not the bucket; search them if the Run is gone")
	cmd.Flags().BoolVar(&o.latest, "latest", false, "take the newest of the runs that match")
	o.store.addTo(cmd)
	completeFlag(cmd, "node", p.namesOf(nodeKind))
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		names, _ := p.namesOf(runKind)(cmd, nil, typed)
		return names, cobra.ShellCompDirectiveDefault // With no Run that fits, the shell offers folders.
	}
}

// openRun returns the one run that args and the options pick, with only the nodes of --node.
func (p *plugin) openRun(ctx context.Context, o getOptions, args ...string) (*bundle.Run, error) {
	if len(args) == 0 && !o.latest {
		return nil, fmt.Errorf("name a Run or a downloaded folder, or add --latest; %s shows the Runs", p.hints.list())
	}
	runs, err := p.openRuns(ctx, o, args, false)
	if err != nil {
		return nil, err
	}
	return runs[0].Only(nodeNames(o.nodes)...)
}

// openRuns returns at least one run, and only one unless several is set. A folder that
// exists is read with no cluster. Anything else is first downloaded, as get would do it.
func (p *plugin) openRuns(ctx context.Context, o getOptions, args []string, several bool) ([]*bundle.Run, error) {
	if len(args) == 1 {
		if _, err := os.Stat(args[0]); err == nil {
			return p.openLocal(ctx, &o, args[0], several)
		}
	}
	q, err := o.query.parse(args, *p.kubeFlags.Namespace)
	if err != nil {
		return nil, err
	}
	retriever := o.store.newClient(p)
	defer retriever.Close()
	matches, err := retriever.Find(ctx, q, o.scope())
	if err != nil && len(args) == 1 && q.At == nil {
		return nil, fmt.Errorf("%s is not a folder, and %w", strings.TrimSpace(args[0]), err)
	} else if err != nil {
		return nil, err
	}
	if matches, err = o.choose(matches, several); err != nil {
		return nil, err
	}

	output, err := retrieve.OpenOutput(o.dir, "")
	if err != nil {
		return nil, err
	}
	defer output.Close()
	return openEach(ctx, p, matches, func(match retrieve.Found) (*bundle.Run, error) {
		fetched, err := retriever.Fetch(ctx, output.Dir, match, o.scope())
		if err != nil {
			return nil, err
		}
		return bundle.Open(fetched.Dir)
	})
}

func (p *plugin) openLocal(ctx context.Context, o *getOptions, dir string, several bool) ([]*bundle.Run, error) {
	if !several && !o.latest {
		run, err := bundle.Open(dir)
		return []*bundle.Run{run}, err
	}
	q, err := o.query.parse(nil, *p.kubeFlags.Namespace)
	if err != nil {
		return nil, err
	}
	dirs, err := bundle.Find(dir)
	if err != nil {
		return nil, err
	}
	runs, err := openEach(ctx, p, dirs, bundle.Open)
	if err != nil {
		return nil, err
	}
	if runs = slices.DeleteFunc(runs, func(run *bundle.Run) bool { return !q.Fits(run.Run) }); len(runs) == 0 {
		return nil, fmt.Errorf("no run%s is in %s", q, dir)
	}
	if o.latest {
		return []*bundle.Run{slices.MaxFunc(runs, func(a, b *bundle.Run) int { return a.Created.Compare(b.Created) })}, nil
	}
	return runs, nil
}

// openEach goes on past the runs that fail, unless all do.
func openEach[T any](ctx context.Context, p *plugin, items []T, open func(T) (*bundle.Run, error)) (runs []*bundle.Run, _ error) {
	for i, item := range items {
		switch run, err := open(item); {
		case err == nil:
			runs = append(runs, run)
		case ctx.Err() != nil || len(runs) == 0 && i == len(items)-1:
			return nil, err
		default:
			p.notef("Warning: a run is left out, as %v", err)
		}
	}
	return runs, nil
}
