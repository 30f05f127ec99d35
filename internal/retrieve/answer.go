package retrieve

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// How long one node's files may take to arrive.
const (
	fetchPatience = 10 * time.Second
	// briefFetchPatience is for files that the answer can do without.
	briefFetchPatience = 3 * time.Second
	// fleetFetchPatience is for a Run so large that no reader pod was started ahead.
	fleetFetchPatience = 30 * time.Second
)

// Answer is a diagnosis, and how the collection for it went.
type Answer struct {
	Report *diagnosis.Report
	// Collected is the outcome of the nodes other than the peers, download included.
	Collected v1alpha2.Outcome
	// Unfetched are the nodes other than the peers whose own files a later download may bring.
	Unfetched []string
}

// Outcome is Succeeded if the diagnosis found something, however stuck the node is. If it found
// nothing beyond what the Node itself says, that is worth as much as what was collected.
func (a *Answer) Outcome() v1alpha2.Outcome {
	isNews := func(f diagnosis.Finding) bool { return f.Kind != diagnosis.BadCondition }
	if len(a.Report.Causes) > 0 || slices.ContainsFunc(a.Report.Findings, isNews) {
		return v1alpha2.OutcomeSucceeded
	}
	return a.Collected
}

// Diagnose applies the rules to what was fetched. A peer that fell short is left out, so it cannot cost the others their verdict.
func Diagnose(ctx context.Context, fetched *Result, peers []string, rules []diagnosis.Rule, observer Observer) (*Answer, error) {
	run, err := bundle.Open(fetched.Dir)
	if err != nil {
		return nil, err
	}
	var outcomes []v1alpha2.Outcome
	var leftOut []string
	for _, node := range fetched.Nodes {
		early := slices.IndexFunc(run.Nodes, func(n *bundle.Node) bool { return n.Early && n.Name == node.Name })
		switch {
		case early >= 0:
			outcomes = append(outcomes, v1alpha2.Outcome(run.Nodes[early].Result.Outcome))
		case !slices.Contains(peers, node.Name):
			outcomes = append(outcomes, node.Outcome)
		case node.Outcome != v1alpha2.OutcomeSucceeded:
			leftOut = append(leftOut, node.Name)
			observer.Note(fmt.Sprintf("The peer %s is left out, as its files are not all here.", node.Name))
		}
	}
	report, err := diagnosis.Diagnose(ctx, run.Filter(func(node string) bool { return !slices.Contains(leftOut, node) }), rules)
	if err != nil {
		return nil, err
	}
	report.PutPeersLast(peers)
	return &Answer{Report: report, Collected: SumUp(outcomes)}, nil
}

// Answer fetches what can be had soon, and diagnoses it. For a node whose files cannot, it takes the causes in the status.
func (q *Inquiry) Answer(ctx context.Context) (*Answer, error) {
	fetched, err := q.fetch(ctx)
	if err != nil {
		return nil, err
	}
	var unfetched []string
	for _, node := range fetched.Nodes {
		if !node.whole && !slices.Contains(q.Peers, node.Name) && q.mayHaveFiles(node.Name) {
			unfetched = append(unfetched, node.Name)
		}
		if look := q.looks[node.Name]; look != nil && !node.whole && len(q.statusCauses(node.Name)) == 0 {
			if <-look.done; look.err != nil {
				q.Client.notef("Warning: there is no early look at %s: %v", node.Name, look.err)
			}
		}
	}
	q.Close()
	answer, err := Diagnose(ctx, fetched, q.Peers, q.Rules, q.Client.config.Observer)
	if err != nil {
		return nil, err
	}
	answer.Unfetched = unfetched
	var causes []v1alpha2.Cause
	for _, node := range unfetched {
		causes = append(causes, q.statusCauses(node)...)
	}
	answer.Report.AddStatus(causes)
	answer.Report.PutPeersLast(q.Peers)
	answer.explainUnfetched()
	return answer, nil
}

// explainUnfetched corrects what the folder alone suggests: the unfetched nodes may well have files, which are not here yet.
func (a *Answer) explainUnfetched() {
	absent := map[string]bool{}
	for _, node := range a.Report.Nodes {
		absent[node.Name] = node.Folder == nil && slices.Contains(a.Unfetched, node.Name)
	}
	for i, unchecked := range a.Report.NotChecked {
		if absent[unchecked.Node] {
			a.Report.NotChecked[i].Why = "its files are not downloaded"
		}
	}
	for i, gap := range a.Report.Missing {
		if absent[gap.Node] && gap.Reason == bundle.NodeMissing {
			a.Report.Missing[i].Message = "Its files are not downloaded."
		}
	}
}

func (q *Inquiry) fetch(ctx context.Context) (*Result, error) {
	scope := Scope{readers: q.readers, patience: q.patienceWith}
	if len(q.tasks) == 0 {
		scope.Nodes = q.Run.Spec.Nodes.Names
	}
	fetched, err := q.Client.Fetch(ctx, q.Dir, FromLive(q.Run), scope)
	if err == nil || ctx.Err() != nil {
		return fetched, err
	}
	// The status and the early looks may still give an answer.
	q.Client.warn(err)
	record := protocol.RecordOf(q.Run, nil)
	fetched = &Result{Run: record.Run, Dir: q.Dir.Path(record.Run.Folder())}
	names := slices.Collect(maps.Keys(q.nodes))
	for _, cause := range q.Run.Status.Causes {
		names = append(names, cause.Node)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		fetched.Nodes = append(fetched.Nodes, NodeResult{Name: name, Outcome: v1alpha2.OutcomeFailed})
	}
	return fetched, saveRecord(q.Dir, record.Run.Folder(), record)
}

func (q *Inquiry) patienceWith(node string) time.Duration {
	// A node that was slow to start the runner will be as slow with the reader pod.
	var slowness time.Duration
	if progress := q.nodes[node]; progress != nil && progress.startTook > usualStart {
		slowness = 2 * progress.startTook
	}
	switch reader := q.readers[node]; {
	case slices.Contains(q.Peers, node):
		return briefFetchPatience
	case reader != nil && reader.stuck() && len(q.statusCauses(node)) > 0:
		return briefFetchPatience + slowness
	case reader == nil && len(q.nodes) > parallelNodes:
		return fleetFetchPatience + slowness
	default:
		return fetchPatience + slowness
	}
}

// mayHaveFiles is false for a node whose Task has ended with none.
func (q *Inquiry) mayHaveFiles(node string) bool {
	task := q.tasks[node]
	return task == nil || !task.Finished() || len(task.Status.Causes) > 0 || task.Outcome() == v1alpha2.OutcomeSucceeded || mayHaveFiles(task)
}

// statusCauses returns those that a node found itself, but for the kinds that the user ignores.
func (q *Inquiry) statusCauses(node string) (causes []v1alpha2.Cause) {
	all := slices.DeleteFunc(slices.Clone(q.Run.Status.Causes), func(c v1alpha2.Cause) bool { return c.Node != node })
	if task := q.tasks[node]; task != nil {
		all = task.Status.Causes
	}
	for _, cause := range all {
		// A newer runner may know kinds that this plugin does not.
		kind := diagnosis.FindingKind(cause.Kind)
		if slices.Contains(diagnosis.KindsOf(q.Rules), kind) || !slices.Contains(diagnosis.KindsOf(diagnosis.Rules), kind) {
			cause.Node = node
			causes = append(causes, cause)
		}
	}
	return causes
}
