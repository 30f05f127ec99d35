package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/cli/download"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner"
)

const (
	// directNamespace takes the place of a Run's namespace in the layout.
	directNamespace = "direct"
	// These are a Run's defaults, which here no API server fills in.
	directDuration    = 30 * time.Second
	directParallelism = 50
)

// runDirect does what a relay does, in this process.
func (p *plugin) runDirect(ctx context.Context, o *runOptions, args []string) error {
	work, selection, err := o.directAssignment(args)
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
	nodes, err := p.directNodes(ctx, selection)
	if err != nil {
		return err
	}
	dir, err := download.OpenDir(cmp.Or(o.dir, "."))
	if err != nil {
		return fmt.Errorf("--dir: %w", err)
	}
	defer dir.Close()

	collecting, stop := context.WithCancel(ctx)
	defer stop()
	p.onInterrupt.Store(new(func() { stop() }))
	p.notef("Profiling %s through the API server, for %s. Ctrl-C stops and keeps what it has.",
		analysis.Count(len(nodes), "kubelet"), work.Collection.Duration.Duration)
	result := &runResult{Run: work.Run, Dir: dir.Path(work.Run.Folder()), Nodes: make([]nodeResult, len(nodes))}
	got := make([]download.Result, len(nodes))
	var group errgroup.Group
	group.SetLimit(directParallelism)
	for i, node := range nodes {
		group.Go(func() error {
			share := work
			share.Node = node
			result.Nodes[i], got[i] = p.collectDirect(collecting, dir, &share, access)
			p.tell(&result.Nodes[i], got[i])
			return nil
		})
	}
	_ = group.Wait() // No call fails.
	p.onInterrupt.Store(nil)

	result.Outcome = sumUp(outcomesOf(result.Nodes))
	record := pieceTogether(result, got)
	record.Started, record.Finished = work.Run.Created, time.Now().UTC()
	if err := saveRecord(dir, work.Run.Folder(), record); err != nil {
		return err
	}
	return p.conclude(ctx, o, result)
}

// directAssignment returns what every node is to do.
func (o *runOptions) directAssignment(args []string) (work protocol.Assignment, _ v1alpha2.NodeSelection, _ error) {
	spec, err := o.spec.spec(args)
	if err != nil {
		return work, spec.Nodes, err
	}
	if slices.Contains(spec.Targets, v1alpha2.TargetRuntime) {
		return work, spec.Nodes, errors.New("--direct reaches only kubelets: drop --target, or profile the runtime through the operator")
	}
	name := cmp.Or(strings.TrimSpace(o.name), "run")
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		return work, spec.Nodes, fmt.Errorf("--name: %s", problems[0])
	}
	spec.Targets, spec.Duration.Duration = []v1alpha2.Target{v1alpha2.TargetKubelet}, cmp.Or(spec.Duration.Duration, directDuration)
	return protocol.Assignment{
		Run:        artifact.Run{Namespace: directNamespace, Name: name, UID: string(uuid.NewUUID()), Created: time.Now().UTC().Truncate(time.Second)},
		Collection: spec.Collection(v1alpha2.TypeCRIOKubelet),
		Storage:    v1alpha2.DefaultSettings().Storage,
		Relay:      &artifact.Relay{},
	}, spec.Nodes, nil
}

// directNodes needs no right to list nodes if they are all named.
func (p *plugin) directNodes(ctx context.Context, selection v1alpha2.NodeSelection) (nodes []protocol.Node, err error) {
	selector := labels.Everything()
	if selection.Selector != nil {
		if selector, err = metav1.LabelSelectorAsSelector(selection.Selector); err != nil {
			return nil, fmt.Errorf("--selector: %w", err)
		}
	}
	var list corev1.NodeList
	if len(selection.Names) == 0 {
		if err := p.cluster.List(ctx, &list, client.MatchingLabelsSelector{Selector: selector}); err != nil {
			return nil, err
		}
	}
	for _, name := range selection.Names {
		node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if err := p.cluster.Get(ctx, client.ObjectKeyFromObject(&node), &node); apierrors.IsNotFound(err) {
			return nil, p.noSuchNodes(ctx, []string{name})
		} else if err != nil && (!apierrors.IsForbidden(err) || !selector.Empty()) {
			return nil, err
		}
		list.Items = append(list.Items, node)
	}
	for i := range list.Items {
		if node := &list.Items[i]; selector.Matches(labels.Set(node.Labels)) {
			info := node.Status.NodeInfo
			nodes = append(nodes, protocol.Node{Name: node.Name, KubeletVersion: info.KubeletVersion, RuntimeVersion: info.ContainerRuntimeVersion})
		}
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("no node matches %q: compare it with %s", selector, p.kubectlHint("get", "nodes", "--show-labels"))
	}
	if size := int(selection.Sample); size > 0 && size < len(nodes) {
		rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		nodes = nodes[:size]
	}
	slices.SortFunc(nodes, func(a, b protocol.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes, nil
}

func (p *plugin) collectDirect(ctx context.Context, dir *download.Dir, work *protocol.Assignment, access runner.KubeletAccess) (nodeResult, download.Result) {
	var answer protocol.Answer
	err := dir.Stage(work.Folder(), func(scratch string) {
		answer = runner.Run(ctx, work, runner.Environment{StorageDir: scratch, KeepOthers: true, Kubelet: access, Log: io.Discard})
	})
	node := nodeResult{Name: work.Node.Name, Outcome: answer.Outcome(), Source: "kubelet"}
	for _, fault := range answer.Failures {
		node.Errors = append(node.Errors, fmt.Sprintf("%s: %s", fault.Reason, p.withFlags(fault.Explain(node.Name))))
	}
	var manifest *artifact.Manifest
	if err == nil {
		manifest, err = readManifest(dir.Path(work.Folder() + "/" + artifact.ManifestFile))
	}
	if err != nil {
		node.Outcome, node.Errors = v1alpha2.OutcomeFailed, append(node.Errors, "Not saved: "+err.Error())
		return node, download.Result{}
	}
	node.Files, node.Warnings = manifest.Files, p.sentences(manifest.Warnings)
	return node, download.Result{Manifest: manifest, Whole: true, Fetched: len(manifest.Files)}
}

func readManifest(name string) (*artifact.Manifest, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return artifact.ReadManifest(file)
}
