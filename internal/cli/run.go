package cli

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/report"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
)

type runOptions struct {
	collectOptions
	schedule, timeZone, fromSchedule  string
	dryRun                            dryRun
	detach, keepSample, replaceScript bool
	restartAgents                     bool
	top                               int
	// topGiven says that the top functions are wanted of idle daemons too.
	topGiven bool
}

// dryRun is kubectl's: none, client or server.
type dryRun string

func (d *dryRun) String() string { return string(*d) }
func (*dryRun) Type() string     { return "mode" }

func (d *dryRun) Set(typed string) error {
	mode, ok := map[string]dryRun{"none": "", "false": "", "client": "client", "true": "client", "server": "server"}[strings.ToLower(typed)]
	if *d = mode; !ok {
		return errors.New("write none, client or server")
	}
	return nil
}

func newRunCommand(p *plugin) *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run [NODE...]",
		Short: "Profile nodes, download the files and print what stands out",
		Long: `Create a Run, follow it, download and verify its files, and print the verdict and the busy daemons' top functions.
Ctrl-C cancels the Run and fetches what it has. At --timeout the plugin leaves, and the Run goes on.
It exits 0 when complete, 2 when partial, 3 for what --fail-on names, 124 at --timeout, and 1 otherwise.`,
		Example: `  kubectl nodeobs run worker-1
  kubectl nodeobs run worker-1 --preset hang -d incident
  kubectl nodeobs run worker-1 --direct
  kubectl nodeobs run worker-1 --script ./mine.sh
  kubectl nodeobs run -l pool=gpu --sample 5 --duration 2m --detach
  kubectl nodeobs run --sample 3 --keep-sample --schedule '0 3 * * *' --time-zone Europe/Berlin --name nightly`,
		ValidArgsFunction: p.namesOf(nodeKind),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.check(cmd, args); err != nil {
				return err
			}
			if o.topGiven = cmd.Flags().Changed("top"); o.direct {
				return o.runDirect(cmd.Context(), p, args)
			}
			if o.schedule != "" {
				return o.createSchedule(cmd.Context(), p, args)
			}
			return o.runOnce(cmd.Context(), p, args)
		},
	}
	o.spec.addTo(cmd, p)
	addDirFlag(cmd, &o.dir)
	flags := cmd.Flags()
	flags.StringVar(&o.name, "name", "", "the Run's name (default made from the node's), or the Schedule's")
	flags.BoolVar(&o.detach, "detach", false, "print the Run's name and leave it running")
	flags.BoolVar(&o.direct, "direct", false, "profile the kubelets from this machine, with your own rights and no operator")
	flags.Var(&o.dryRun, "dry-run", "print the object and create nothing; server also has the API server check it")
	flags.Lookup("dry-run").NoOptDefVal = "client"
	flags.IntVar(&o.top, "top", 5, "how many functions to print of each CPU profile; unless given, only for a busy daemon")
	flags.StringVar(&o.schedule, "schedule", "", "create a Schedule with this cron expression instead of a Run")
	flags.StringVar(&o.timeZone, "time-zone", "", "the Schedule's time zone (default UTC)")
	flags.BoolVar(&o.keepSample, "keep-sample", false, "give each of the Schedule's Runs the same --sample, so that a report can tell what grows")
	flags.BoolVar(&o.replaceScript, "replace-script", false, "let a file of --script replace the registered script of its name")
	flags.BoolVar(&o.restartAgents, "restart-agents", false, "register a file of --script though that restarts the agents, which lose what they have recorded")
	flags.StringVar(&o.fromSchedule, "from-schedule", "", "start this Schedule's Run now")
	o.addRuleFlags(cmd)
	o.store.addTo(cmd)
	p.addFormatFlag(cmd)
	completeFlag(cmd, "from-schedule", p.namesOf(scheduleKind))
	completeFlag(cmd, "dry-run", oneOf("none", "client", "server"))
	return cmd
}

func (o *runOptions) check(cmd *cobra.Command, args []string) error {
	given := cmd.Flags().Changed
	for _, flag := range []string{"detach", "dry-run", "schedule", "from-schedule", "script", "executor"} {
		if o.direct && given(flag) {
			return fmt.Errorf("--direct creates nothing in the cluster and reaches only kubelets: drop --%s", flag)
		}
	}
	switch {
	case (given("fail-on") || given("ignore")) && (o.detach || o.dryRun != "" || given("schedule")):
		return errors.New("--fail-on and --ignore apply to a verdict, and this prints none: give them to report")
	case o.top < 0:
		return errors.New("--top must be 0 or more")
	case given("schedule") && strings.TrimSpace(o.schedule) == "":
		return errors.New("--schedule is empty: write a cron expression in quotes, such as '0 3 * * *'")
	case given("time-zone") && o.schedule == "":
		return errors.New("--time-zone needs --schedule")
	case o.keepSample && (o.schedule == "" || o.spec.sample == 0):
		return errors.New("--keep-sample needs --schedule and --sample")
	case o.keepSample && o.spec.sample > v1alpha2.MaxKeptSample:
		return fmt.Errorf("--keep-sample keeps at most %d nodes: lower --sample", v1alpha2.MaxKeptSample)
	case o.replaceScript && !slices.ContainsFunc(o.spec.scripts, isScriptPath):
		return errors.New("--replace-script needs a file, as in --script ./mine.sh")
	case o.restartAgents && !slices.ContainsFunc(o.spec.scripts, isScriptPath):
		return errors.New("--restart-agents needs a file, as in --script ./mine.sh")
	case o.fromSchedule == "":
		return nil
	case len(args) > 0:
		return errors.New("--from-schedule takes its nodes from the Schedule: name none")
	}
	for _, flag := range append([]string{"schedule"}, specFlagNames...) {
		if given(flag) {
			return fmt.Errorf("--from-schedule takes the whole Run from the Schedule: drop --%s", flag)
		}
	}
	return nil
}

func (o *runOptions) runOnce(ctx context.Context, p *plugin, args []string) error {
	run, err := o.newRun(ctx, p, args)
	if err != nil {
		return err
	}
	if err := o.checkNodes(ctx, p, run.Spec.Nodes.Names); err != nil {
		return err
	}
	if err := o.checkFetching(ctx, p); err != nil {
		return err
	}
	if o.dryRun != "" || o.detach {
		if err := o.registerScripts(ctx, p, run, runKind); err != nil {
			return err
		}
		if printed, err := create(ctx, p, run, runKind, o.dryRun); err != nil || printed {
			return err
		}
		fmt.Fprintln(p.out, run.Name)
		p.progressf("Fetch its files when it has finished: %s", o.fetchHint(p, run))
		return nil
	}

	if _, err := p.connect(ctx); err != nil {
		return err
	}
	// The directory is tried first, so that no Run is made whose files could not be saved.
	output, err := retrieve.OpenOutput(o.dir, "")
	if err != nil {
		return err
	}
	defer output.Close()
	if err := o.registerScripts(ctx, p, run, runKind); err != nil {
		return err
	}
	retriever := o.store.newClient(p)
	defer retriever.Close()
	return o.carryOut(ctx, p, run, retriever, nil, func() error {
		result, err := retriever.Fetch(ctx, output.Dir, retrieve.FromLive(run), retrieve.Scope{})
		if err != nil {
			return err
		}
		return o.printResult(ctx, p, newRunResult(result))
	})
}

func (o *runOptions) runDirect(ctx context.Context, p *plugin, args []string) error {
	spec, err := o.spec.spec(args)
	if err != nil {
		return err
	}
	direct, err := o.newDirect(spec, "run")
	if err != nil {
		return err
	}
	result, err := o.collectDirectly(ctx, p, direct)
	if err != nil {
		return err
	}
	return o.printResult(ctx, p, newRunResult(result))
}

// printResult prints what a run's files show. The last line of its text is their folder.
func (o *runOptions) printResult(ctx context.Context, p *plugin, result *runResult) (err error) {
	if p.outcome = result.Outcome; o.top > 0 {
		summarizeCPU(p, result, o.top)
	}
	warnOfOtherRuntimes(p, result, o.spec.runtimes)
	examined := examine(ctx, p, result.Dir, o.rules())
	if examined != nil {
		if o.direct && slices.Contains(examined.Request.Profiles, string(v1alpha2.ProfileCensus)) {
			examined.Notes = append(examined.Notes, directNote)
		}
		result.addVerdict(examined)
		o.judge(p, examined.Verdict)
	}
	if p.format != "" {
		return p.encode(result)
	}
	var ranScripts bool
	if examined != nil {
		// Scripts alone give the rules nothing to judge, and their output is the answer.
		if asked := examined.Request; len(asked.Profiles) > 0 || len(asked.Scripts) == 0 {
			err = printVerdict(p, examined)
		}
		if err == nil {
			ranScripts, err = report.Scripts(p.out, examined)
		}
	}
	if printed := printCPU(p, result, o.topGiven); printed || ranScripts {
		fmt.Fprintln(p.out)
	}
	fmt.Fprintln(p.out, result.Dir)
	html := pageCommand(result.Dir)
	switch {
	case examined == nil:
	case result.has(func(name string) bool { return path.Ext(name) == ".pprof" }):
		p.progressf("For flame graphs and more: %s", html)
	case result.has(func(name string) bool { return !artifact.Routine(name) }):
		p.progressf("For the whole report: %s", html)
	}
	return err
}

func (o *runOptions) newRun(ctx context.Context, p *plugin, args []string) (run *v1alpha2.NodeObservabilityRun, err error) {
	if o.fromSchedule != "" {
		if run, err = runFromSchedule(ctx, p, bareName(o.fromSchedule)); err != nil {
			return nil, err
		}
		o.nameRun(run, run.Labels[v1alpha2.LabelSchedule]+"-manual")
		return run, nil
	}
	run = &v1alpha2.NodeObservabilityRun{}
	if run.Spec, err = o.spec.spec(args); err != nil {
		return nil, err
	}
	o.nameRun(run, stemOf(run.Spec.Nodes.Names, "run"))
	return run, nil
}
