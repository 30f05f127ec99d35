package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
)

type diffOptions struct {
	fetchFlags
	rendering rendering
}

func newDiffCommand(p *plugin) *cobra.Command {
	var o diffOptions
	cmd := &cobra.Command{
		Use:   "diff BEFORE AFTER | diff RUN --node NODE | diff --schedule NAME",
		Short: "Compare two runs, or a node with the others",
		Long: `Compare two runs, or some nodes of one run with its others.
With --schedule or --trigger, compare its last two runs or, with --since, the first and the last in that time.
It compares the average node in cores, bytes and goroutines, so durations and numbers of nodes may differ.
` + localHelp,
		Example: `  kubectl nodeobs diff before-upgrade after-upgrade
  kubectl nodeobs diff monday.pprof friday.pprof
  kubectl nodeobs diff --schedule nightly --since 7d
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
	o.query.addTo(cmd, p)
	o.rendering.addTo(cmd, p)
	return cmd
}

func (o *diffOptions) diff(ctx context.Context, p *plugin, args []string) (*analysis.Diff, error) {
	if byMaker := o.query.schedule != "" || o.query.trigger != ""; byMaker && !o.latest {
		return o.diffPair(ctx, p, args)
	} else if o.query.since != 0 && !o.latest {
		return nil, errors.New("--since picks among the runs of a Schedule or Trigger: add --schedule or --trigger")
	}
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
		return nil, errors.New("name two runs, or one run and --node, or give --schedule")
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

// diffPair compares two of the runs of a Schedule or Trigger. args may say where they are.
func (o *diffOptions) diffPair(ctx context.Context, p *plugin, args []string) (*analysis.Diff, error) {
	if len(args) > 1 {
		return nil, errors.New("--schedule and --trigger pick both runs: name at most the folder or bucket that holds them")
	}
	o.pair = true
	runs, err := o.openRuns(ctx, p, args, true)
	if err != nil {
		return nil, err
	}
	// A folder gives all the runs that it holds.
	runs = slices.DeleteFunc(runs, func(run *bundle.Run) bool { return len(analysis.Sources(run)) == 0 })
	slices.SortStableFunc(runs, func(a, b *bundle.Run) int { return a.Created.Compare(b.Created) })
	if runs, err = pairOf(runs, o.query); err != nil {
		return nil, err
	}
	for i := range runs {
		if runs[i], err = runs[i].Only(nodeNames(o.nodes)...); err != nil {
			return nil, err
		}
	}
	return analysis.DiffRuns(ctx, runs[0], runs[1])
}

// pairOf returns the last two runs or, with --since, the first and the last. runs are oldest first.
func pairOf[T any](runs []T, query queryFlags) ([]T, error) {
	switch n := len(runs); {
	case n < 2:
		q, _ := query.parse(nil, "") // Only an argument can be wrong.
		return nil, fmt.Errorf("a diff takes two runs with profiles, and it found %d%s", n, q)
	case query.since != 0:
		return []T{runs[0], runs[n-1]}, nil
	default:
		return runs[n-2:], nil
	}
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
