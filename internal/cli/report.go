package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/report"
)

// rendering is the value of -o for report and diff.
type rendering string

var renderings = []string{"text", "json", "yaml", "html"}

func (r *rendering) String() string { return string(*r) }
func (*rendering) Type() string     { return "format" }

func (r *rendering) Set(typed string) error {
	if *r = rendering(strings.ToLower(strings.TrimSpace(typed))); !slices.Contains(renderings, string(*r)) {
		return errors.New("write text, json, yaml or html; for a file, add > FILE")
	}
	return nil
}

func (r *rendering) isText() bool { return *r == "" || *r == "text" }

func (r *rendering) addTo(cmd *cobra.Command, p *plugin) {
	cmd.Flags().VarP(r, "output", "o", "text, json, yaml, or html for one self-contained page (default text)")
	completeFlag(cmd, "output", oneOf(renderings...))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *r == "html" && onTerminal(p.streams.Out) {
			return errors.New("a page is of no use on a terminal: add > report.html")
		}
		return nil
	}
}

func onTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func render[R report.Result](p *plugin, r rendering, result R) error {
	switch r {
	case "html":
		return report.HTML(p.streams.Out, result)
	case "json":
		return report.JSON(p.streams.Out, result)
	case "yaml":
		return report.YAML(p.streams.Out, result)
	}
	return report.Text(p.out, result)
}

type reportOptions struct {
	fetchFlags
	ruleFlags
	rendering rendering
}

func newReportCommand(p *plugin) *cobra.Command {
	var o reportOptions
	cmd := &cobra.Command{
		Use:   "report [s3://BUCKET/PREFIX] [RUN|DIR|FILE...]",
		Short: "Name the causes and findings in a run, or over a Schedule's runs",
		Long: `Print a run's causes, and what else stands out: a busy daemon and its subsystem, stuck goroutines, restarts.
With --schedule, print those of each run, show CPU, heap and goroutines over time, and name spikes and growth.
` + localHelp + `
The exit code is 0 whatever is found, unless --fail-on makes it 3.`,
		Example: `  kubectl nodeobs report worker-1-x7k2p
  kubectl nodeobs report profiles --latest -o html > report.html
  kubectl nodeobs report --schedule nightly --since 7d
  kubectl nodeobs report must-gather.tar.gz
  kubectl nodeobs report cpu.pprof goroutines.txt`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.query.schedule != "" && !o.latest {
				return o.runTrend(cmd.Context(), p, args)
			}
			return o.run(cmd.Context(), p, args)
		},
	}
	o.addOpenFlags(cmd, p, "only these nodes")
	o.query.addTo(cmd, p)
	o.addRuleFlags(cmd)
	o.rendering.addTo(cmd, p)
	return cmd
}

func (o *reportOptions) run(ctx context.Context, p *plugin, args []string) error {
	if o.query.since != 0 && !o.latest {
		return errors.New("--since picks several runs: add --schedule for their trend, or --latest for the newest")
	}
	if o.query.trigger != "" && !o.latest {
		return errors.New("--trigger picks several runs: add --latest for the newest, or name one of those that list shows")
	}
	run, err := o.openRun(ctx, p, args...)
	if err != nil {
		return err
	}
	result, err := diagnosis.Diagnose(ctx, run, o.rules())
	if err != nil {
		return err
	}
	o.judge(p, result.Verdict)
	if o.rendering.isText() {
		result = withUsersFlags(p, result)
	}
	return render(p, o.rendering, result)
}

func (o *reportOptions) runTrend(ctx context.Context, p *plugin, args []string) error {
	all, err := o.openRuns(ctx, p, args, true)
	if err != nil {
		return err
	}
	// A Schedule that samples has other nodes in each run.
	nodes := nodeNames(o.nodes)
	var runs []*bundle.Run
	for _, run := range all {
		if len(nodes) == 0 {
			runs = append(runs, run)
		} else if part, ok := run.Among(nodes...); ok {
			runs = append(runs, part)
		}
	}
	if len(runs) == 0 {
		return fmt.Errorf("none of the %s has files from the nodes of --node", analysis.Count(len(all), "run"))
	}
	result, err := diagnosis.DiagnoseTrend(ctx, bareName(o.query.schedule), runs, o.rules())
	if err != nil {
		return err
	}
	o.judge(p, result.Verdict)
	if o.rendering.isText() {
		for i := range result.Causes {
			result.Causes[i].Remedy = p.hints.WithFlags(result.Causes[i].Remedy)
		}
	}
	return render(p, o.rendering, result)
}

// printVerdict prints the short form of a report.
func printVerdict(p *plugin, result *diagnosis.Report) error {
	return report.Findings(p.out, withUsersFlags(p, result))
}

// withUsersFlags returns a report whose remedies, when pasted, go to the cluster that the user chose.
func withUsersFlags(p *plugin, result *diagnosis.Report) *diagnosis.Report {
	shown := *result
	shown.Causes = slices.Clone(result.Causes)
	for i := range shown.Causes {
		shown.Causes[i].Remedy = p.hints.WithFlags(shown.Causes[i].Remedy)
	}
	return &shown
}

// examine returns nil for a download that cannot be analysed, whose files are still worth having.
func examine(ctx context.Context, p *plugin, dir string, rules []diagnosis.Rule) *diagnosis.Report {
	run, err := bundle.Open(dir)
	var result *diagnosis.Report
	if err == nil {
		result, err = diagnosis.Diagnose(ctx, run, rules)
	}
	if err != nil {
		p.notef("Warning: there are no findings, as %v", err)
	}
	return result
}
