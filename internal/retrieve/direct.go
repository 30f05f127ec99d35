package retrieve

import (
	"cmp"
	"context"
	"fmt"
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
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/clusterfacts"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/retrieve/download"
)

const (
	// directNamespace takes the place of a Run's namespace in the layout.
	directNamespace = "direct"
	// These are a Run's defaults, which here no API server fills in.
	directDuration    = 30 * time.Second
	directParallelism = 50
)

// Direct is a run that this process collects itself, from kubelets and with no operator.
type Direct struct {
	// Name must be a DNS label.
	Name string
	// Spec says what to collect. Its targets are not used, and DirectNodes turns its nodes into Nodes.
	Spec  v1alpha2.RunSpec
	Nodes []DirectNode
	// Peers are those of the nodes that are stopped if they take longer than the others.
	Peers   []string
	Collect Collector
}

// DirectNode is what the API server says of a node.
type DirectNode struct {
	protocol.Node
	// Cluster is nil unless a census was asked for, and the user may read the Node.
	Cluster *v1alpha2.ClusterFacts
}

// Collector runs the runner on one node's assignment, with dir as its host directory.
type Collector func(ctx context.Context, work *protocol.Assignment, dir string) protocol.Answer

// Duration is how long the timed profiles last.
func (d *Direct) Duration() time.Duration { return cmp.Or(d.Spec.Duration.Duration, directDuration) }

// assignment returns what every node is to do.
func (d *Direct) assignment() protocol.Assignment {
	spec := d.Spec
	spec.Targets, spec.Duration.Duration = []v1alpha2.Target{v1alpha2.TargetKubelet}, d.Duration()
	return protocol.Assignment{
		Run:        artifact.Run{Namespace: directNamespace, Name: d.Name, UID: string(uuid.NewUUID()), Created: time.Now().UTC().Truncate(time.Second)},
		Collection: spec.Collection(v1alpha2.TypeCRIOKubelet),
		Storage:    v1alpha2.DefaultSettings().Storage,
		Relay:      &artifact.Relay{},
	}
}

// Run collects into dir, in the layout of a download. When ctx ends, it keeps what it has.
func (d *Direct) Run(ctx context.Context, dir *download.Dir, observer Observer, hints Hints) (*Result, error) {
	work := d.assignment()
	result := &Result{Run: work.Run, Dir: dir.Path(work.Run.Folder()), Nodes: make([]NodeResult, len(d.Nodes))}
	got := make([]download.Result, len(d.Nodes))
	forPeers, stopPeers := context.WithCancel(ctx)
	defer stopPeers()
	var subjects, peers errgroup.Group
	subjects.SetLimit(directParallelism)
	for i, node := range d.Nodes {
		ctx, group := ctx, &subjects
		if slices.Contains(d.Peers, node.Name) {
			ctx, group = forPeers, &peers
		}
		group.Go(func() error {
			share := work
			share.Node, share.Cluster = node.Node, node.Cluster
			result.Nodes[i], got[i] = d.collectNode(ctx, dir, &share, hints)
			observer.NodeDone(&result.Nodes[i])
			return nil
		})
	}
	_ = subjects.Wait() // No call fails.
	defer time.AfterFunc(peerPatience, stopPeers).Stop()
	_ = peers.Wait()

	result.Outcome = SumUp(outcomesOf(result.Nodes))
	record := recordFromManifests(result, got)
	record.Started, record.Finished = work.Run.Created, time.Now().UTC()
	return result, saveRecord(dir, work.Run.Folder(), record)
}

// UnknownNodeError says that the cluster has no node of a name.
type UnknownNodeError struct{ Name string }

func (e UnknownNodeError) Error() string { return fmt.Sprintf("node %q not found", e.Name) }

// NoMatchError says that a selection picks no node.
type NoMatchError struct{ Selector labels.Selector }

func (e NoMatchError) Error() string { return fmt.Sprintf("no node matches %q", e.Selector) }

// DirectNodes chooses nodes as the manager would for a Run. It needs no right to list nodes if they are all named.
func DirectNodes(ctx context.Context, cluster client.Reader, spec *v1alpha2.RunSpec) (nodes []DirectNode, err error) {
	selection, selector := spec.Nodes, labels.Everything()
	if selection.Selector != nil {
		if selector, err = metav1.LabelSelectorAsSelector(selection.Selector); err != nil {
			return nil, fmt.Errorf("--selector: %w", err)
		}
	}
	var list corev1.NodeList
	if len(selection.Names) == 0 {
		if err := cluster.List(ctx, &list, client.MatchingLabelsSelector{Selector: selector}); err != nil {
			return nil, err
		}
	}
	for _, name := range selection.Names {
		node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if err := cluster.Get(ctx, client.ObjectKeyFromObject(&node), &node); apierrors.IsNotFound(err) {
			return nil, UnknownNodeError{name}
		} else if err != nil && (!apierrors.IsForbidden(err) || !selector.Empty()) {
			return nil, err
		}
		list.Items = append(list.Items, node)
	}
	var events clusterfacts.Events
	census := slices.Contains(spec.Profiles, v1alpha2.ProfileCensus)
	if census {
		events = clusterfacts.ListEvents(ctx, cluster, time.Now())
	}
	for i := range list.Items {
		if node := &list.Items[i]; selector.Matches(labels.Set(node.Labels)) {
			info := node.Status.NodeInfo
			chosen := DirectNode{Node: protocol.Node{Name: node.Name, KubeletVersion: info.KubeletVersion, RuntimeVersion: info.ContainerRuntimeVersion}}
			if wasRead := node.UID != ""; census && wasRead {
				chosen.Cluster = clusterfacts.Of(node, events)
			}
			nodes = append(nodes, chosen)
		}
	}
	if len(nodes) == 0 {
		return nil, NoMatchError{selector}
	}
	if size := int(selection.Sample); size > 0 && size < len(nodes) {
		rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		nodes = nodes[:size]
	}
	slices.SortFunc(nodes, func(a, b DirectNode) int { return strings.Compare(a.Name, b.Name) })
	return nodes, nil
}

func (d *Direct) collectNode(ctx context.Context, dir *download.Dir, work *protocol.Assignment, hints Hints) (NodeResult, download.Result) {
	var answer protocol.Answer
	err := dir.Stage(work.Folder(), func(scratch string) {
		answer = d.Collect(ctx, work, scratch)
	})
	node := NodeResult{Name: work.Node.Name, Outcome: answer.Outcome(), Source: download.Kubelet}
	for _, fault := range answer.Failures {
		node.Errors = append(node.Errors, fmt.Sprintf("%s: %s", fault.Reason, hints.WithFlags(fault.Explain(node.Name))))
	}
	var manifest *artifact.Manifest
	if err == nil {
		manifest, err = readManifest(dir.Path(work.Folder() + "/" + artifact.ManifestFile))
	}
	if err != nil {
		node.Outcome, node.Errors = v1alpha2.OutcomeFailed, append(node.Errors, "Not saved: "+err.Error())
		return node, download.Result{}
	}
	node.Files, node.Fetched, node.Warnings = manifest.Files, len(manifest.Files), describeProblems(hints, manifest.Warnings)
	return node, download.Result{Manifest: manifest, Whole: true}
}

func readManifest(name string) (*artifact.Manifest, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return artifact.ReadManifest(file)
}
