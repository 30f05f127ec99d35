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
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
	"github.com/nodeobs/node-observability-operator/runner"
)

// runDirect does what a relay does, in this process.
func (o *runOptions) runDirect(ctx context.Context, p *plugin, args []string) error {
	direct, err := o.newDirect(args)
	if err != nil {
		return err
	}
	cluster, err := p.connect(ctx)
	if err != nil {
		return err
	}
	var access runner.KubeletAccess
	if access.APIServer, access.Transport, err = cluster.Proxy(); err != nil {
		return err
	}
	direct.Collect = func(ctx context.Context, work *protocol.Assignment, dir string) protocol.Answer {
		return runner.Run(ctx, work, runner.Environment{StorageDir: dir, KeepOthers: true, Kubelet: access, Log: io.Discard})
	}
	direct.Nodes, err = retrieve.DirectNodes(ctx, cluster, direct.Spec.Nodes)
	if unknown, ok := errors.AsType[retrieve.UnknownNodeError](err); ok {
		return noSuchNodes(ctx, p, []string{unknown.Name})
	} else if _, ok := errors.AsType[retrieve.NoMatchError](err); ok {
		return fmt.Errorf("%w: compare it with %s", err, p.hints.kubectl("get", "nodes", "--show-labels"))
	} else if err != nil {
		return err
	}
	output, err := retrieve.OpenOutput(o.dir, "")
	if err != nil {
		return err
	}
	defer output.Close()

	collecting, stop := context.WithCancel(ctx)
	defer stop()
	p.onInterrupt.Store(new(func() { stop() }))
	p.notef("Profiling %s through the API server, for %s. Ctrl-C stops and keeps what it has.",
		analysis.Count(len(direct.Nodes), "kubelet"), direct.Duration())
	result, err := direct.Run(collecting, output.Dir, downloadPrinter{p}, p.hints)
	if p.onInterrupt.Store(nil); err != nil {
		return err
	}
	return o.printResult(ctx, p, newRunResult(result))
}

func (o *runOptions) newDirect(args []string) (*retrieve.Direct, error) {
	spec, err := o.spec.spec(args)
	if err != nil {
		return nil, err
	}
	if slices.Contains(spec.Targets, v1alpha2.TargetRuntime) {
		return nil, errors.New("--direct reaches only kubelets: drop --target, or profile the runtime through the operator")
	}
	name := cmp.Or(strings.TrimSpace(o.name), "run")
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		return nil, fmt.Errorf("--name: %s", problems[0])
	}
	return &retrieve.Direct{Name: name, Spec: spec}, nil
}
