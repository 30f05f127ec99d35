package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
)

type diffOptions struct {
	fetchFlags
	rendering rendering
}

func newDiffCommand(p *plugin) *cobra.Command {
	var o diffOptions
	cmd := &cobra.Command{
		Use:   "diff BEFORE AFTER | diff RUN --node NODE",
		Short: "Compare two runs, or a node with the others",
		Long: `Compare two runs, or some nodes of one run with its others. Each run is a Run's name or a downloaded folder.
It compares the average node in cores, bytes and goroutines, so durations and numbers of nodes may differ.`,
		Example: `  kubectl nodeobs diff before-upgrade after-upgrade
  kubectl nodeobs diff fleet-x7k2p --node worker-3 -o html > diff.html`,
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := o.diff(cmd.Context(), p, args)
			if err != nil {
				return err
			}
			return render(p, o.rendering, result)
		},
	}
	o.addOpenFlags(cmd, p, "with one run, compare these nodes with the others; with two, only these nodes")
	o.rendering.addTo(cmd, p)
	return cmd
}

func (o *diffOptions) diff(ctx context.Context, p *plugin, args []string) (*analysis.Diff, error) {
	sides := sidesOf(args, o.latest)
	if nodes := nodeNames(o.nodes); len(sides) == 1 && len(nodes) > 0 {
		o.nodes = nil
		run, err := o.openRun(ctx, p, sides[0]...)
		if err != nil {
			return nil, err
		}
		return analysis.DiffNodes(ctx, run, nodes...)
	}
	if len(sides) != 2 {
		return nil, errors.New("name two runs, or one run and --node")
	}
	before, err := o.openRun(ctx, p, sides[0]...)
	if err != nil {
		return nil, err
	}
	after, err := o.openRun(ctx, p, sides[1]...)
	if err != nil {
		return nil, err
	}
	return analysis.DiffRuns(ctx, before, after)
}

// sidesOf returns the arguments that pick each run. As for get, a bucket may come before
// the names of runs, and --latest needs no name.
func sidesOf(args []string, latest bool) (sides [][]string) {
	if len(args) == 0 && latest {
		return [][]string{nil}
	}
	var bucket []string
	if len(args) > 1 && !latest && !strings.Contains(args[1], "://") {
		if _, folder, err := retrieve.ParseBucketURL(args[0]); err == nil && folder == "" {
			bucket, args = args[:1], args[1:]
		}
	}
	for _, arg := range args {
		sides = append(sides, append(slices.Clone(bucket), arg))
	}
	return sides
}
