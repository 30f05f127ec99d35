package retrieve

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/retrieve/download"
)

const (
	// lookWindow is the longest that an early look watches a kubelet.
	lookWindow = 10 * time.Second
	// directMargin and relayMargin are what a look may take beyond its window.
	directMargin = 7 * time.Second
	relayMargin  = 13 * time.Second
	// relayRunTTL keeps the Run of an early look for long enough to see why it failed.
	relayRunTTL = time.Hour
)

// earlyLook collects what a kubelet and the API server can tell of a node. It takes no CPU
// profile, since the node's own runner may start at any moment, and a process allows only one.
type earlyLook struct {
	stop context.CancelFunc
	done chan struct{}
	// These may be read once done is closed.
	found lookState
	err   error
}

func (l *earlyLook) state() lookState {
	select {
	case <-l.done:
		return l.found
	default:
		return looking
	}
}

func (q *Inquiry) startLook(ctx context.Context, node string, at stage) *earlyLook {
	window := lookWindow
	if at == collecting {
		window /= 2 // Most of the time for an answer is spent.
	}
	spec := v1alpha2.RunSpec{
		Nodes:    v1alpha2.NodeSelection{Names: []string{node}},
		Duration: metav1.Duration{Duration: min(window, q.Run.Spec.Duration.Duration)},
		Targets:  []v1alpha2.Target{v1alpha2.TargetKubelet},
		Profiles: []v1alpha2.Profile{v1alpha2.ProfileGoroutine, v1alpha2.ProfileStacks, v1alpha2.ProfileCensus},
	}
	ctx, stop := context.WithCancel(ctx)
	look, run := &earlyLook{stop: stop, done: make(chan struct{}), found: foundNothing}, FromLive(q.Run).Run
	go func() {
		defer close(look.done)
		folder := artifact.EarlyFolder(run.Folder(), node)
		look.err = q.Dir.StageAs(folder, func(scratch string) (string, error) {
			if q.Cluster.MayReachKubelet(ctx, node) {
				return q.lookDirectly(ctx, run, spec, scratch)
			}
			return q.lookByRelay(ctx, run, spec, scratch)
		})
		if look.err != nil {
			return
		}
		switch files, err := bundle.Open(q.Dir.Path(folder)); {
		case err != nil || len(files.Nodes) != 1:
		case len(diagnosis.CausesOn(files.Nodes[0], q.Rules)) > 0:
			look.found = foundCause
		case files.Nodes[0].Has(artifact.CensusWorkloads.Pattern):
			look.found = foundAlive
		}
	}()
	return look
}

// lookDirectly collects through the API server's node proxy, and returns the node's folder below scratch.
func (q *Inquiry) lookDirectly(ctx context.Context, run artifact.Run, spec v1alpha2.RunSpec, scratch string) (string, error) {
	collecting, cancel := context.WithTimeout(ctx, spec.Duration.Duration+directMargin)
	defer cancel()
	nodes, err := DirectNodes(collecting, q.Cluster, &spec)
	if err != nil {
		return "", err
	}
	work := (&Direct{Spec: spec}).assignment()
	work.Run, work.Node, work.Cluster = run, nodes[0].Node, nodes[0].Cluster
	q.Collect(collecting, &work, scratch) // Its manifest says how it went.
	return work.Folder(), ctx.Err()
}

// lookByRelay has the operator collect from another node, and returns the node's folder below scratch.
func (q *Inquiry) lookByRelay(ctx context.Context, of artifact.Run, spec v1alpha2.RunSpec, scratch string) (string, error) {
	limit := spec.Duration.Duration + relayMargin
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	spec.Executor, spec.TTLSecondsAfterFinished = v1alpha2.ExecutorRelay, new(int32(relayRunTTL/time.Second))
	run := &v1alpha2.NodeObservabilityRun{ObjectMeta: metav1.ObjectMeta{Namespace: of.Namespace, GenerateName: fmt.Sprintf("%.51s-early-", of.Name)}, Spec: spec}
	if err := q.Cluster.Create(ctx, run); err != nil {
		return "", fmt.Errorf("creating a Run for the relay: %w", err)
	}
	if err := q.Cluster.Await(ctx, run, func() (bool, error) { return run.Finished(), nil }); err != nil {
		return "", fmt.Errorf("the relay's Run %s did not end within %s: %w", run.Name, limit, err)
	}
	dir, err := download.OpenDir(scratch)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	config := q.Client.config
	config.Observer = silent{}
	client := NewClient(config) // A Client takes one call at a time.
	defer client.Close()
	result, err := client.Fetch(ctx, dir, FromLive(run), Scope{Nodes: spec.Nodes.Names})
	if err != nil {
		return "", fmt.Errorf("fetching the relay's Run %s: %w", run.Name, err)
	}
	if node := result.Nodes[0]; len(node.Files) == 0 {
		return "", errors.New(oneLine(fmt.Sprintf("the relay's Run %s gave no files. %s", run.Name, firstOf(node.Errors))))
	}
	return artifact.NodeFolder(result.Run.Folder(), spec.Nodes.Names[0]), nil
}

func firstOf(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return lines[0]
}

// silent is the Observer of work that goes on while a terminal shows something else.
type silent struct{}

func (silent) Progress(string)      {}
func (silent) Note(string)          {}
func (silent) Incomplete(string)    {}
func (silent) NodeDone(*NodeResult) {}
