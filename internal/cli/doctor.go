package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/cli/doctor"
)

type doctorOptions struct {
	// spec holds only the choice of nodes.
	spec                  specFlags
	nodes, printRBAC      bool
	timeout, nodesTimeout time.Duration
}

func newDoctorCommand(p *plugin) *cobra.Command {
	var o doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor [--nodes [NODE...]]",
		Short: "Find out why the operator does not work, and print the fix",
		Long: `Check the cluster, OLM, the CRDs, the manager, RBAC, admission, the settings, the bucket, teammates' way to it
and leftovers of the OpenShift operator, and stop at the first that is broken. It changes nothing, beyond an object in the
bucket and the Run of --nodes, which it removes.
It exits 0 when nothing is broken, 1 when something is, and 2 when something could not be checked.`,
		Example: `  kubectl nodeobs doctor
  kubectl nodeobs doctor --nodes
  kubectl nodeobs doctor --nodes worker-1
  kubectl nodeobs doctor --nodes -l pool=gpu --sample 5 -o json`,
		ValidArgsFunction: p.namesOf(nodeKind),
		RunE: func(cmd *cobra.Command, args []string) error {
			nodes, err := o.check(args)
			switch {
			case err != nil:
				return err
			case o.printRBAC:
				return o.writeRBAC(cmd.Context(), p)
			}
			return o.run(cmd.Context(), p, nodes)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.nodes, "nodes", false, "also try each node's kubelet, runtime and upload, with a small Run that is then removed")
	flags.StringVarP(&o.spec.selector, "selector", "l", "", "with --nodes, only those with these labels")
	flags.Int32Var(&o.spec.sample, "sample", 0, "with --nodes, only this many, at random")
	flags.DurationVar(&o.timeout, "timeout", 30*time.Second, "how long each check may take")
	flags.DurationVar(&o.nodesTimeout, "nodes-timeout", 5*time.Minute, "how long the Run of --nodes may take")
	flags.BoolVar(&o.printRBAC, "print-rbac", false, "check nothing, and print the roles and bindings that the operator needs")
	p.addFormatFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("print-rbac", "nodes")
	cmd.MarkFlagsMutuallyExclusive("print-rbac", "output")
	return cmd
}

// check returns the nodes to try, or nil.
func (o *doctorOptions) check(args []string) (*v1alpha2.NodeSelection, error) {
	narrowed := len(args) > 0 || o.spec.selector != "" || o.spec.sample != 0
	switch {
	case o.timeout < time.Second || o.nodesTimeout < time.Second:
		return nil, errors.New("--timeout and --nodes-timeout must be at least 1s")
	case narrowed && !o.nodes:
		return nil, errors.New("node names, --selector and --sample narrow down --nodes, which starts a privileged pod on each: add it")
	case !o.nodes:
		return nil, nil
	}
	o.spec.allNodes = !narrowed
	nodes, err := o.spec.nodes(args)
	return &nodes, err
}

func (o *doctorOptions) run(ctx context.Context, p *plugin, nodes *v1alpha2.NodeSelection) error {
	display, text := newProgress(p), newDoctorText(p)
	report, err := doctor.Examine(ctx, doctor.Options{
		Connect:      p.connect,
		Kubectl:      doctor.Kubectl{Flags: p.hints.clusterFlags()},
		RunNamespace: *p.kubeFlags.Namespace,
		Nodes:        nodes,
		Timeout:      o.timeout,
		NodesTimeout: o.nodesTimeout,
		OnLink: func(link *doctor.Link) {
			for _, f := range link.Findings {
				f.Message, f.Fix = p.hints.WithFlags(f.Message), p.hints.WithFlags(f.Fix)
			}
			if display.erase(); p.format == "" {
				text.link(link)
			}
		},
		OnRun: func(run *v1alpha2.NodeObservabilityRun) {
			if display.size != nil {
				display.show(run, nil)
			}
		},
		OnNote: display.note,
	})
	if display.erase(); err != nil {
		return err
	}
	switch report.Status {
	case doctor.Broken:
		p.outcome = v1alpha2.OutcomeFailed
	case doctor.NotChecked:
		p.outcome = v1alpha2.OutcomePartial
	}
	if p.format != "" {
		return p.encode(report)
	}
	text.verdict(report)
	return nil
}

func (o *doctorOptions) writeRBAC(ctx context.Context, p *plugin) error {
	namespace := p.operatorNamespace
	if namespace == "" {
		ctx, cancel := context.WithTimeout(ctx, o.timeout)
		defer cancel()
		cluster, err := p.connect(ctx)
		if err != nil {
			return err
		}
		namespace = cluster.Namespace
	}
	return doctor.WriteRBAC(p.out, namespace)
}
