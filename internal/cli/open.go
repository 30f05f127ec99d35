package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
	"github.com/nodeobs/node-observability-operator/internal/retrieve/local"
)

// localHelp is part of the help of each verb that reads runs.
const localHelp = `A Run is downloaded first. These need no cluster: a folder, a .tar.gz or .zip, a must-gather, and
profiles or goroutine dumps of the kubelet, containerd or CRI-O under any name.`

// addOpenFlags adds what the verbs that read runs need to download one.
func (f *fetchFlags) addOpenFlags(cmd *cobra.Command, p *plugin, nodeUsage string) {
	addDirFlag(cmd, &f.dir)
	cmd.Flags().StringSliceVar(&f.nodes, "node", nil, nodeUsage)
	cmd.Flags().BoolVar(&f.fromNodes, "from-nodes", false, "download from the nodes and not the bucket; search them if the Run is gone")
	cmd.Flags().BoolVar(&f.latest, "latest", false, "take the newest of the runs that match")
	f.store.addTo(cmd)
	completeFlag(cmd, "node", p.namesOf(nodeKind))
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		names, _ := p.namesOf(runKind)(cmd, nil, typed)
		return names, cobra.ShellCompDirectiveDefault // With no Run that fits, the shell offers files.
	}
}

// openRun returns the one run that args and the options pick, with only the nodes of --node.
func (f *fetchFlags) openRun(ctx context.Context, p *plugin, args ...string) (*bundle.Run, error) {
	if len(args) == 0 && !f.latest {
		return nil, fmt.Errorf("name a Run or a downloaded folder, an archive, a profile or a dump, or add --latest; %s shows the Runs", p.hints.list())
	}
	runs, err := f.openRuns(ctx, p, args, false)
	if err != nil {
		return nil, err
	}
	return runs[0].Only(nodeNames(f.nodes)...)
}

// openRuns returns at least one run, and only one unless several is set. What is on
// this machine is read with no cluster. Anything else is first downloaded, as get would do it.
func (f *fetchFlags) openRuns(ctx context.Context, p *plugin, args []string, several bool) ([]*bundle.Run, error) {
	if slices.ContainsFunc(args, local.Exists) && (len(args) == 1 || !strings.Contains(strings.Join(args, " "), "://")) {
		return f.openLocal(ctx, p, args, several)
	}
	q, err := f.query.parse(args, *p.kubeFlags.Namespace)
	if err != nil {
		return nil, err
	}
	retriever := f.store.newClient(p)
	defer retriever.Close()
	matches, err := retriever.Find(ctx, q, f.scope())
	if err != nil && len(args) == 1 && q.At == nil {
		return nil, fmt.Errorf("%s is not a file or a folder, and %w", strings.TrimSpace(args[0]), err)
	} else if err != nil {
		return nil, err
	}
	if matches, err = f.choose(matches, several); err != nil {
		return nil, err
	}

	output, err := retrieve.OpenOutput(f.dir, "")
	if err != nil {
		return nil, err
	}
	defer output.Close()
	return openEach(ctx, p, matches, func(match retrieve.Found) (*bundle.Run, error) {
		fetched, err := retriever.Fetch(ctx, output.Dir, match, f.scope())
		if err != nil {
			return nil, err
		}
		return bundle.Open(fetched.Dir)
	})
}

func (f *fetchFlags) openLocal(ctx context.Context, p *plugin, paths []string, several bool) ([]*bundle.Run, error) {
	if !several && !f.latest {
		run, err := local.Open(ctx, paths...)
		return []*bundle.Run{run}, err
	}
	q, err := f.query.parse(nil, *p.kubeFlags.Namespace)
	if err != nil {
		return nil, err
	}
	found, err := local.Find(ctx, paths...)
	if err != nil {
		return nil, err
	}
	runs, err := openEach(ctx, p, found, local.Found.Open)
	if err != nil {
		return nil, err
	}
	if runs = slices.DeleteFunc(runs, func(run *bundle.Run) bool { return !q.Fits(run.Run) }); len(runs) == 0 {
		return nil, fmt.Errorf("no run%s is in %s", q, strings.Join(paths, ", "))
	}
	if f.latest {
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
