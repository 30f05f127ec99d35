package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// location is all that is known of where one run's files are.
type location struct {
	found
	// plan is nil where the nodes cannot be read.
	plan *v1alpha2.Plan
	// storeProblem is why a bucket that should have files gave none.
	storeProblem error
	places       map[string]*place
}

// place is where one node's files may be.
type place struct {
	// record has no outcome if run.json does not know the node.
	record   artifact.NodeRecord
	inBucket bool
	// attempted says that a runner was sent to the node, or that a search found its folder.
	attempted bool
	// onNode is absent if the node is not to be read.
	onNode chance
}

// chance is how likely a node is to have a run's files.
type chance int

const (
	absent chance = iota
	// unlikely is for a node whose status knows of no file, though a runner may have run unseen.
	unlikely
	likely
)

// briefStartTimeout is the wait for a reader pod on a node that is unlikely to have files.
// Such a node has often failed to start one pod already.
const briefStartTimeout = 15 * time.Second

func (l *location) place(node string) *place {
	if l.places[node] == nil {
		l.places[node] = &place{record: artifact.NodeRecord{Name: node}}
	}
	return l.places[node]
}

// locate gathers what the Tasks, the bucket and a search of the nodes say about a run.
func (p *plugin) locate(ctx context.Context, run found, o *fetchOptions) (*location, error) {
	l := &location{found: run, places: map[string]*place{}}
	tasks, err := p.locateTasks(ctx, l, o)
	if err != nil {
		return nil, err
	}
	if l.expired() {
		p.notef("%s has expired from the bucket, so its files are read from the nodes.", l.Name)
	} else if !o.fromNodes {
		l.storeProblem = p.locateInBucket(ctx, l, o)
	}
	if l.record != nil {
		for i := range l.record.Nodes {
			node := &l.record.Nodes[i]
			node.Uploaded = node.Uploaded && !l.expired()
			l.place(node.Name).record = *node
		}
	}
	for node, host := range l.hosts {
		l.place(node).attempted, l.place(node).record.StoredOn = true, host
	}
	for i := range tasks {
		task := &tasks[i]
		l.place(task.Spec.NodeName).attempted = task.Status.StartTimestamp != nil && (task.Finished() || o.fromNodes)
	}

	if len(l.places) == 0 && l.record == nil {
		return nil, cmp.Or(l.storeProblem, fmt.Errorf("no node's files were found for %s", run.Folder()))
	}
	if err := l.narrow(o.nodes); err != nil {
		return nil, err
	}
	l.chooseNodesToRead(o.fromNodes)
	return l, nil
}

func (l *location) expired() bool { return l.live != nil && expired(l.live) }

// chooseNodesToRead takes the unlikely nodes only if one round of brief waits covers them all,
// unless the user asked for the nodes.
func (l *location) chooseNodesToRead(asked bool) {
	if l.plan == nil {
		return
	}
	var doubtful []*place
	for _, place := range l.places {
		if place.onNode = place.chance(); place.onNode == unlikely {
			doubtful = append(doubtful, place)
		}
	}
	for _, place := range doubtful {
		if asked {
			place.onNode = likely
		} else if len(doubtful) > parallelNodes {
			place.onNode = absent
		}
	}
}

// locateTasks finds the plan, and a Run's Tasks if the user may read them.
func (p *plugin) locateTasks(ctx context.Context, l *location, o *fetchOptions) (tasks []v1alpha2.NodeObservabilityTask, err error) {
	if o.bucketOnly {
		return nil, nil
	}
	if l.live != nil {
		switch tasks, err = p.cluster.Tasks(ctx, l.live); {
		case len(tasks) > 0:
			l.plan, l.record = &tasks[0].Spec.Plan, protocol.RecordOf(l.live, tasks)
			return tasks, nil
		case err != nil && !apierrors.IsForbidden(err):
			return nil, err
		case !l.live.Started():
			l.record = protocol.RecordOf(l.live, nil)
			return nil, nil
		}
	}
	if l.plan, err = p.cluster.Settings(ctx); err != nil {
		return nil, fmt.Errorf("%w; name the bucket yourself, as s3://BUCKET/PREFIX with --endpoint", err)
	}
	if l.live != nil && (l.plan.Storage.S3 == nil || o.fromNodes || l.expired()) {
		if len(o.nodes) == 0 {
			return nil, fmt.Errorf("no Task of %s can be read in the namespace %s (see --operator-namespace): say which nodes to read with --node", l.Name, p.cluster.Namespace)
		}
		l.hosts = map[string]string{}
		for _, node := range o.nodes {
			l.hosts[node] = node
		}
	}
	return nil, nil
}

func (p *plugin) locateInBucket(ctx context.Context, l *location, o *fetchOptions) (err error) {
	if l.store == nil {
		if l.plan == nil || l.plan.Storage.S3 == nil {
			return nil
		}
		if l.store, err = p.openStore(ctx, l.plan.Storage.S3, o.store, l.Namespace); err != nil {
			return err
		}
		if l.record == nil {
			if err := p.describe(ctx, &l.found); err != nil {
				return err
			}
		}
	}
	nodes, err := l.store.Nodes(ctx, l.Folder())
	for _, node := range nodes {
		l.place(node).inBucket = true
	}
	return err
}

// neverRan are the reasons that leave nothing on a node.
var neverRan = []v1alpha2.Reason{
	v1alpha2.ReasonNodeNotFound, v1alpha2.ReasonUnsupportedNode, v1alpha2.ReasonNodeGone, v1alpha2.ReasonNodeBusy,
	v1alpha2.ReasonAdmissionDenied, v1alpha2.ReasonImagePullFailed, v1alpha2.ReasonPodRejected,
}

// chance tells whether a reader pod may find something.
func (p *place) chance() chance {
	had := func(reasons ...v1alpha2.Reason) bool {
		return slices.ContainsFunc(p.record.Errors, func(e artifact.Problem) bool { return slices.Contains(reasons, v1alpha2.Reason(e.Reason)) })
	}
	switch outcome := v1alpha2.Outcome(p.record.Outcome); {
	case p.inBucket || p.record.Uploaded || outcome == v1alpha2.OutcomeSucceeded || outcome == v1alpha2.OutcomePartial:
		return likely
	case had(v1alpha2.ReasonUploadFailed, v1alpha2.ReasonRunnerDied, v1alpha2.ReasonJobDeleted, v1alpha2.ReasonDiskFull, v1alpha2.ReasonWriteFailed):
		return likely
	case had(neverRan...):
		return absent
	case had(v1alpha2.ReasonPodNotStarted):
		// A slow kubelet runs a pod long before it says so.
		return unlikely
	case p.attempted:
		return likely
	default:
		return absent
	}
}

func (l *location) narrow(nodes []string) error {
	if len(nodes) == 0 {
		return nil
	}
	all := slices.Sorted(maps.Keys(l.places))
	maps.DeleteFunc(l.places, func(node string, _ *place) bool { return !slices.Contains(nodes, node) })
	if len(l.places) == 0 {
		return errors.New(l.Name + " has none of the nodes of --node. Its nodes include: " + strings.Join(all[:min(len(all), 20)], ", "))
	}
	for _, node := range nodes {
		l.place(node)
	}
	return nil
}
