package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/kube/triage"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

type diagnoseOptions struct {
	collectOptions
	rendering rendering
	peers     int
	// unwell says that the user chose no nodes.
	unwell bool
}

func newDiagnoseCommand(p *plugin) *cobra.Command {
	var o diagnoseOptions
	cmd := &cobra.Command{
		Use:   "diagnose [NODE...]",
		Short: "Name what makes a node slow, leaky or stuck, with the evidence and the remedy",
		Long: `Collect all that the rules read, and print the causes. A single node is compared with healthy peers.
With no node, take those that look unwell. A node that cannot start a pod is looked at from outside.
It exits 0 with an answer, however sick the node is, and 3 for what --fail-on names.
If nothing was found, it exits 2 when some of the evidence is missing, and 1 when all is.`,
		Example: `  kubectl nodeobs diagnose worker-1
  kubectl nodeobs diagnose
  kubectl nodeobs diagnose worker-1 --direct
  kubectl nodeobs diagnose -l pool=gpu --fail-on cause -o json`,
		ValidArgsFunction: p.namesOf(nodeKind),
		RunE: func(cmd *cobra.Command, args []string) error {
			given := cmd.Flags().Changed
			// An empty name or selector may be a script's unset variable, and must not mean any node.
			o.unwell = len(args) == 0 && !given("selector") && !given("sample") && !o.spec.allNodes
			switch {
			case o.peers < 0:
				return errors.New("--peers must be 0 or more")
			case o.direct && given("executor"):
				return errors.New("--direct creates nothing in the cluster and reaches only kubelets: drop --executor")
			}
			return o.run(cmd.Context(), p, args)
		},
	}
	o.spec.addCommonTo(cmd, v1alpha2.DiagnosisDuration.String())
	addDirFlag(cmd, &o.dir)
	flags := cmd.Flags()
	flags.IntVar(&o.peers, "peers", 2, "how many healthy nodes to compare a single node with")
	flags.StringVar(&o.name, "name", "", "the Run's name (default made from the node's)")
	flags.BoolVar(&o.direct, "direct", false, "ask only the kubelets and the API server, with your own rights and no operator")
	o.addRuleFlags(cmd)
	o.store.addTo(cmd)
	o.rendering.addTo(cmd, p)
	return cmd
}

func (o *diagnoseOptions) run(ctx context.Context, p *plugin, args []string) error {
	spec, err := o.spec.specWithoutNodes()
	if err != nil {
		return err
	}
	choice, err := o.chooseNodes(ctx, p, args)
	if err != nil {
		return err
	}
	spec.Nodes, spec.Profiles = choice.Nodes, v1alpha2.DiagnosisProfiles()
	spec.Duration.Duration = cmp.Or(spec.Duration.Duration, v1alpha2.DiagnosisDuration)
	if o.direct {
		return o.withoutOperator(ctx, p, spec, choice)
	}
	return o.withOperator(ctx, p, spec, choice)
}

func (o *diagnoseOptions) chooseNodes(ctx context.Context, p *plugin, args []string) (choice triage.Choice, _ error) {
	request := triage.Request{Peers: o.peers, Direct: o.direct}
	if !o.unwell {
		nodes, err := o.spec.nodes(args)
		if err != nil {
			return choice, err
		}
		request.Nodes = &nodes
	}
	cluster, err := p.connect(ctx)
	if err != nil {
		return choice, err
	}
	if unknown := unknownNodes(ctx, p, nodeNames(args)); len(unknown) > 0 {
		return choice, fmt.Errorf("nothing was collected: %w", noSuchNodes(ctx, p, unknown))
	}
	choice, err = triage.Choose(ctx, cluster, request, time.Now())
	tell := p.progressf
	if o.unwell {
		tell = p.notef // These notes say which nodes the answer leaves out.
	}
	for _, note := range choice.Notes {
		tell("%s", oneLine(note))
	}
	return choice, err
}

func (o *diagnoseOptions) withOperator(ctx context.Context, p *plugin, spec v1alpha2.RunSpec, choice triage.Choice) error {
	collector, err := kubeletCollector(p.cluster)
	if err != nil {
		return err
	}
	output, err := retrieve.OpenOutput(o.dir, "")
	if err != nil {
		return err
	}
	defer output.Close()
	retriever := o.store.newClient(p)
	defer retriever.Close()

	o.warnOfFetching(ctx, p)
	run := &v1alpha2.NodeObservabilityRun{Spec: spec}
	o.nameRun(run, stemOf(slices.DeleteFunc(slices.Clone(spec.Nodes.Names), func(node string) bool { return slices.Contains(choice.Peers, node) }), "diagnose"))
	inquiry := &retrieve.Inquiry{
		Client: retriever, Cluster: p.cluster, Dir: output.Dir, Run: run, Rules: o.rules(),
		Peers: choice.Peers, NotReady: choice.NotReady, Collect: collector,
	}
	defer inquiry.Close()
	return o.carryOut(ctx, p, run, retriever, inquiry.Step, func() error {
		answer, err := inquiry.Answer(ctx)
		if err != nil {
			return err
		}
		if err := o.print(p, answer); err != nil || len(answer.Unfetched) == 0 {
			return err
		}
		if nodes := words.SomeOf(answer.Unfetched); run.Finished() {
			p.notef("The files of %s are not downloaded. To try again: %s", nodes, o.fetchHint(p, run))
		} else {
			p.notef("The Run goes on. To fetch the rest of %s when it has ended: %s", nodes, o.fetchHint(p, run))
		}
		return nil
	})
}

func (o *diagnoseOptions) withoutOperator(ctx context.Context, p *plugin, spec v1alpha2.RunSpec, choice triage.Choice) error {
	direct, err := o.newDirect(spec, "diagnose")
	if err != nil {
		return err
	}
	direct.Peers = choice.Peers
	collected, err := o.collectDirectly(ctx, p, direct)
	if err != nil {
		return err
	}
	answer, err := retrieve.Diagnose(ctx, collected, choice.Peers, o.rules(), downloadPrinter{p})
	if err != nil {
		return err
	}
	answer.Report.Notes = append(answer.Report.Notes, directNote)
	return o.print(p, answer)
}

func (o *diagnoseOptions) print(p *plugin, answer *retrieve.Answer) error {
	result := answer.Report
	p.outcome = answer.Outcome()
	o.judge(p, result.Verdict)
	if !o.rendering.isText() {
		return render(p, o.rendering, result)
	}
	err := printVerdict(p, result)
	p.notef("The files are in %s", result.Dir)
	if len(result.Causes)+len(result.Findings) > 0 && result.Judged() {
		p.progressf("For a page that shows the evidence: %s", pageCommand(result.Dir))
	}
	return err
}
