package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/kube/triage"
	"github.com/nodeobs/node-observability-operator/internal/report"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
)

const diagnoseDuration = 10 * time.Second

type diagnoseOptions struct {
	runOptions
	rendering rendering
	peers     int
}

func newDiagnoseCommand(p *plugin) *cobra.Command {
	var o diagnoseOptions
	cmd := &cobra.Command{
		Use:               "diagnose [NODE...]",
		Short:             "Name what makes a node slow, leaky or stuck, with the evidence and the remedy",
		ValidArgsFunction: p.namesOf(nodeKind),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), p, args) },
	}
	o.spec.addCommonTo(cmd, diagnoseDuration.String())
	addDirFlag(cmd, &o.dir)
	cmd.Flags().IntVar(&o.peers, "peers", 2, "how many healthy nodes to compare a single node with")
	o.ruleFlags.addTo(cmd)
	o.store.addTo(cmd)
	o.rendering.addTo(cmd, p)
	return cmd
}

func (o *diagnoseOptions) run(ctx context.Context, p *plugin, args []string) error {
	spec, err := o.spec.specWithoutNodes()
	if err != nil {
		return err
	}
	spec.Profiles, spec.Duration.Duration = v1alpha2.DiagnosisProfiles(), cmp.Or(spec.Duration.Duration, diagnoseDuration)
	request := triage.Request{Peers: max(o.peers, 0)}
	if nodes, err := o.spec.nodes(args); err == nil {
		request.Nodes = &nodes
	} else if !errors.Is(err, errNoNodes) {
		return err
	}
	cluster, err := p.connect(ctx)
	if err != nil {
		return err
	}
	choice, err := triage.Choose(ctx, cluster, request, time.Now())
	if err != nil {
		return err
	}
	for _, note := range choice.Notes {
		p.notef("%s", oneLine(note))
	}
	spec.Nodes = choice.Nodes
	output, err := retrieve.OpenOutput(o.dir, "")
	if err != nil {
		return err
	}
	defer output.Close()
	run := &v1alpha2.NodeObservabilityRun{Spec: spec}
	run.GenerateName = "diagnose-"
	if err := submit(ctx, p, run, runKind); err != nil {
		return err
	}
	if err := follow(ctx, p, run, nil); err != nil {
		return err
	}
	retriever := o.store.newClient(p)
	defer retriever.Close()
	fetched, err := retriever.Fetch(ctx, output.Dir, retrieve.FromLive(run), retrieve.Scope{})
	if err != nil {
		return err
	}
	files, err := bundle.Open(fetched.Dir)
	if err != nil {
		return err
	}
	result, err := diagnosis.Diagnose(ctx, files, o.rules())
	if err != nil {
		return err
	}
	o.judge(p, len(result.Causes), len(result.Findings))
	if o.rendering != "" && o.rendering != "text" {
		return render(p, o.rendering, result)
	}
	err = report.Findings(p.out, result)
	fmt.Fprintln(p.out, "Files are in", result.Dir)
	return err
}
