package retrieve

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
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// location is all that is known of where one run's files are.
type location struct {
	Found
	// cluster and plan are nil where the nodes cannot be read.
	cluster *kube.Cluster
	plan    *v1alpha2.Plan
	// storeProblem is why a bucket that should have files gave none.
	storeProblem error
	places       map[string]*place
}

// place is where one node's files may be.
type place struct {
	// record has no outcome if run.json does not know the node.
	record   artifact.NodeRecord
	inBucket bool
	// copiedEarly says that the bucket has what the runner had saved at some time before its end.
	copiedEarly bool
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
func (c *Client) locate(ctx context.Context, run Found, scope Scope) (_ *location, err error) {
	l := &location{Found: run, places: map[string]*place{}}
	var tasks []v1alpha2.NodeObservabilityTask
	if !run.byURL {
		if l.cluster, err = c.config.Connect(ctx); err != nil {
			return nil, err
		}
		if tasks, err = l.readTasks(ctx, scope); err != nil {
			return nil, err
		}
	}
	if l.expired() {
		c.notef("%s has expired from the bucket, so its files are read from the nodes.", l.Name)
	} else if !scope.FromNodes {
		l.storeProblem = c.locateInBucket(ctx, l)
	}
	if l.Record != nil {
		for i := range l.Record.Nodes {
			node := &l.Record.Nodes[i]
			node.Uploaded = node.Uploaded && !l.expired()
			l.place(node.Name).record = *node
		}
	}
	for node, host := range l.hosts {
		l.place(node).attempted, l.place(node).record.StoredOn = true, host
	}
	for i := range tasks {
		task := &tasks[i]
		l.place(task.Spec.NodeName).attempted = task.Status.StartTimestamp != nil && (task.Finished() || scope.FromNodes)
	}

	if len(l.places) == 0 && l.Record == nil {
		return nil, cmp.Or(l.storeProblem, fmt.Errorf("no node's files were found for %s", run.Folder()))
	}
	if err := l.narrow(scope.Nodes); err != nil {
		return nil, err
	}
	l.chooseNodesToRead(scope.FromNodes)
	return l, nil
}

func (l *location) expired() bool { return l.Live != nil && Expired(l.Live) }

// chooseNodesToRead decides which nodes get a reader pod. Each unlikely node may cost
// briefStartTimeout, so they are read only if all can be tried at once, or the user asked.
func (l *location) chooseNodesToRead(asked bool) {
	if l.plan == nil {
		return
	}
	var mayHaveRun []*place
	for _, place := range l.places {
		if place.onNode = place.chance(); place.onNode == unlikely {
			mayHaveRun = append(mayHaveRun, place)
		}
	}
	for _, place := range mayHaveRun {
		if asked {
			place.onNode = likely
		} else if len(mayHaveRun) > parallelNodes {
			place.onNode = absent
		}
	}
}

// readTasks finds the plan, and a Run's Tasks if the user may read them.
func (l *location) readTasks(ctx context.Context, scope Scope) (tasks []v1alpha2.NodeObservabilityTask, err error) {
	if l.Live != nil {
		switch tasks, err = l.cluster.Tasks(ctx, l.Live); {
		case len(tasks) > 0:
			l.plan, l.Record = &tasks[0].Spec.Plan, protocol.RecordOf(l.Live, tasks)
			return tasks, nil
		case err != nil && !apierrors.IsForbidden(err):
			return nil, err
		case !l.Live.Started():
			l.Record = protocol.RecordOf(l.Live, nil)
			return nil, nil
		}
	}
	if l.plan, err = l.cluster.Settings(ctx); err != nil {
		return nil, settingsUnreadable(err)
	}
	if l.Live != nil && (l.plan.Storage.S3 == nil || scope.FromNodes || l.expired()) {
		if len(scope.Nodes) == 0 {
			return nil, fmt.Errorf("no Task of %s can be read in the namespace %s (see --operator-namespace): say which nodes to read with --node", l.Name, l.cluster.Namespace)
		}
		l.hosts = map[string]string{}
		for _, node := range scope.Nodes {
			l.hosts[node] = node
		}
	}
	return nil, nil
}

func (c *Client) locateInBucket(ctx context.Context, l *location) (err error) {
	if l.store == nil {
		if l.plan == nil || l.plan.Storage.S3 == nil {
			return nil
		}
		if l.store, err = c.stores.open(ctx, l.cluster, l.plan.Storage.S3, c.config.Store, l.Namespace); err != nil {
			return err
		}
		if l.Record == nil {
			if err := c.describe(ctx, &l.Found); err != nil {
				return err
			}
		}
	}
	nodes, err := l.store.Nodes(ctx, l.Folder())
	for _, node := range nodes {
		l.place(node).inBucket = true
	}
	if err != nil || l.Record != nil && l.Record.Run.Trigger.Name == "" {
		return err
	}
	nodes, err = l.store.UnfinishedNodes(ctx, l.Folder())
	for _, node := range nodes {
		l.place(node).copiedEarly = true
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
