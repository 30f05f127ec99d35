package retrieve

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/retrieve/download"
)

// maxEarlyLooks bounds the work for a Run in which a whole fleet is stuck.
const maxEarlyLooks = 10

// Inquiry gets a diagnosis out of a live Run as soon as it can. It does not wait for a node
// that is stuck: it takes an early look at that from outside, while the Run goes on.
//
// Call Step until it says that there is enough, then Answer, and in any case Close.
type Inquiry struct {
	Client  *Client
	Cluster *kube.Cluster
	Dir     *download.Dir
	// Run is kept up to date by the caller.
	Run   *v1alpha2.NodeObservabilityRun
	Rules []diagnosis.Rule
	// Peers are the Run's nodes that are there only for comparison. NotReady may name any nodes.
	Peers, NotReady []string
	// Collect takes the early looks of a user who may reach kubelets.
	Collect Collector

	nodes   map[string]*nodeProgress
	looks   map[string]*earlyLook
	readers map[string]*readerAhead
	// tasks are by node, and empty for a user who may not read them.
	tasks map[string]*v1alpha2.NodeObservabilityTask
	// settledAt is when the nodes other than the peers had all settled.
	settledAt time.Time
}

// Step takes the Run's Tasks as they are now, and starts what is due. It returns at once, with
// lines for the user and whether there is enough for an answer.
func (q *Inquiry) Step(ctx context.Context, tasks []v1alpha2.NodeObservabilityTask, now time.Time) (notes []string, enough bool) {
	if !q.Run.Started() {
		return nil, false
	}
	q.observe(tasks, now)
	window := q.Run.Spec.Duration.Duration
	subjectsSettled, allEnded := len(q.nodes) > 0, true
	for name, node := range q.nodes {
		q.startReaderIfDue(ctx, name, now)
		allEnded = allEnded && node.stage == ended
		if slices.Contains(q.Peers, name) {
			continue
		}
		if node.look == notLooked && node.late(window, now) && len(q.looks) < maxEarlyLooks && !q.Run.Spec.Cancel && !q.Run.Finished() {
			q.looks[name], node.look = q.startLook(ctx, name, node.stage), looking
			notes = append(notes, fmt.Sprintf("%s %s, so its kubelet gets an early look from outside.", name, whyLate(*node)))
		}
		subjectsSettled = subjectsSettled && node.settled(window, now)
	}
	if !subjectsSettled {
		q.settledAt = time.Time{}
		return notes, false
	}
	if q.settledAt.IsZero() {
		q.settledAt = now
	}
	// Once every node has ended, the Run's own end is a moment away, and run.json should have it.
	awaited := allEnded || slices.ContainsFunc(q.Peers, func(peer string) bool { return q.nodes[peer] != nil && q.nodes[peer].stage != ended })
	return notes, !awaited || now.Sub(q.settledAt) >= peerPatience
}

func whyLate(node nodeProgress) string {
	switch {
	case node.stage == collecting:
		return "has not answered in time"
	case node.notReady:
		return "is not Ready"
	default:
		return "has not started its pod"
	}
}

func (q *Inquiry) observe(tasks []v1alpha2.NodeObservabilityTask, now time.Time) {
	if q.nodes == nil {
		q.nodes, q.looks, q.readers = map[string]*nodeProgress{}, map[string]*earlyLook{}, map[string]*readerAhead{}
		q.tasks = map[string]*v1alpha2.NodeObservabilityTask{}
	}
	set := func(name string, reached stage, executor v1alpha2.Executor) {
		if q.nodes[name] == nil {
			q.nodes[name] = &nodeProgress{}
		}
		node := q.nodes[name]
		if look := q.looks[name]; look != nil {
			node.look = look.state()
			if reached == collecting && executor == v1alpha2.ExecutorRelay {
				return // The manager's relay sees no more than the early look, so it is not waited for afresh.
			}
		}
		if node.stage == starting && reached == collecting {
			node.startTook = now.Sub(node.since)
		}
		if node.stage != reached {
			node.stage, node.since = reached, now
		}
		// An agent and a relay work whether or not the node is Ready.
		node.notReady = executor == v1alpha2.ExecutorJob && slices.Contains(q.NotReady, name)
	}
	for i := range tasks {
		task := &tasks[i]
		q.tasks[task.Spec.NodeName] = task
		set(task.Spec.NodeName, stageOf(task), task.Status.Executor)
	}
	if counts := q.Run.Status.Counts; len(q.tasks) == 0 && counts != nil {
		// Without the Tasks, every node counts as being as far as the slowest.
		for _, name := range q.Run.Spec.Nodes.Names {
			set(name, slowestStage(counts), "")
		}
	}
}

func stageOf(task *v1alpha2.NodeObservabilityTask) stage {
	switch {
	case task.Finished():
		return ended
	case task.Outcome() == v1alpha2.OutcomeRunning:
		return collecting
	case task.Status.StartTimestamp != nil:
		return starting
	default:
		return queued
	}
}

func slowestStage(counts *v1alpha2.NodeCounts) stage {
	switch {
	case counts.Pending > 0:
		return starting
	case counts.Running > 0:
		return collecting
	default:
		return ended
	}
}

// Close ends the early looks that are under way, and removes the reader pods.
func (q *Inquiry) Close() {
	for _, look := range q.looks {
		look.stop()
	}
	for _, reader := range q.readers {
		reader.Close()
	}
	for _, look := range q.looks {
		<-look.done
	}
}
