package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
	"github.com/nodeobs/node-observability-operator/runner"
)

// directNote says what a diagnosis with --direct leaves unchecked.
const directNote = "--direct cannot see into a node, so its runtime, processes, cgroups, kernel tables, file systems and logs were not checked."

// directHint is for a user whose operator is absent or down, as it may be if it runs on the sick node.
const directHint = "With --direct, the kubelets are asked from this machine, and no operator is needed."

// collectDirectly does what a relay does, in this process.
func (o *collectOptions) collectDirectly(ctx context.Context, p *plugin, direct *retrieve.Direct) (*retrieve.Result, error) {
	cluster, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	if direct.Collect, err = kubeletCollector(cluster); err != nil {
		return nil, err
	}
	direct.Nodes, err = retrieve.DirectNodes(ctx, cluster, &direct.Spec)
	if unknown, ok := errors.AsType[retrieve.UnknownNodeError](err); ok {
		return nil, noSuchNodes(ctx, p, []string{unknown.Name})
	} else if _, ok := errors.AsType[retrieve.NoMatchError](err); ok {
		return nil, fmt.Errorf("%w: compare it with %s", err, p.hints.kubectl("get", "nodes", "--show-labels"))
	} else if err != nil {
		return nil, err
	}
	output, err := retrieve.OpenOutput(o.dir, "")
	if err != nil {
		return nil, err
	}
	defer output.Close()

	collecting, stop := context.WithCancel(ctx)
	defer stop()
	p.onInterrupt.Store(new(func() { stop() }))
	defer p.onInterrupt.Store(nil)
	p.progressf("Profiling %s through the API server, for %s. Ctrl-C stops and keeps what it has.",
		analysis.Count(len(direct.Nodes), "kubelet"), direct.Duration())
	return direct.Run(collecting, output.Dir, downloadPrinter{p}, p.hints)
}

// kubeletCollector reaches kubelets through the API server, with the user's rights.
func kubeletCollector(cluster *kube.Cluster) (_ retrieve.Collector, err error) {
	var access runner.KubeletAccess
	if access.APIServer, access.Transport, err = cluster.Proxy(); err != nil {
		return nil, err
	}
	return func(ctx context.Context, work *protocol.Assignment, dir string) protocol.Answer {
		return runner.Run(ctx, work, runner.Environment{StorageDir: dir, KeepOthers: true, Kubelet: access, Log: io.Discard})
	}, nil
}

func (o *collectOptions) newDirect(spec v1alpha2.RunSpec, verb string) (*retrieve.Direct, error) {
	if slices.Contains(spec.Targets, v1alpha2.TargetRuntime) {
		return nil, errors.New("--direct reaches only kubelets: drop --target, or profile the runtime through the operator")
	}
	if slices.Contains(spec.Profiles, v1alpha2.ProfileNodeCPU) {
		return nil, errors.New("--direct cannot sample a node's CPUs: drop nodecpu from --profile, or take it through the operator")
	}
	name := cmp.Or(strings.TrimSpace(o.name), verb)
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		return nil, fmt.Errorf("--name: %s", problems[0])
	}
	return &retrieve.Direct{Name: name, Spec: spec}, nil
}
