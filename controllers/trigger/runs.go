package trigger

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/childruns"
	"github.com/nodeobs/node-observability-operator/internal/kube/triage"
)

// runName has a hash of the Trigger's UID, as an earlier Trigger of the same name may have left Runs.
func runName(trigger *v1alpha2.NodeObservabilityTrigger, number int64) string {
	return fmt.Sprintf("%s-%.2x-%d", trigger.Name, sha256.Sum256([]byte(trigger.UID)), number)
}

func runFor(seen *observation, s symptom, peers []string, number int64) *v1alpha2.NodeObservabilityRun {
	run := seen.trigger.NewRun(runName(seen.trigger, number), append([]string{s.node}, peers...)...)
	run.SetFiring(v1alpha2.Firing{Name: seen.trigger.Name, Source: s.source, Reason: s.reason, Node: s.node, Time: metav1.NewMicroTime(seen.now)}, number)
	childruns.SetOwner(run, seen.trigger, v1alpha2.TriggerKind)
	return run
}

// sampleRun is like the Trigger's next Run, to find out whether that would work.
func sampleRun(seen *observation) *v1alpha2.NodeObservabilityRun {
	return runFor(seen, symptom{node: "node", source: v1alpha2.SourceNodeCondition}, nil, seen.trigger.Status.Fired+1)
}

// peersFor picks peers as a diagnosis does. It leaves out the nodes that are in another of the
// Trigger's active Runs, or the few that survive an outage would be the peers of every Run.
func peersFor(seen *observation, fired symptom, symptoms []symptom) []string {
	wanted := int(ptr.Deref(seen.trigger.Spec.Peers, 0))
	if wanted == 0 {
		return nil
	}
	unfit := sets.New[string]()
	for _, s := range symptoms {
		// Events can be forged, so they take no peer from a fault of another source.
		if budgetOf(s.source) == mainBudget || budgetOf(fired.source) == eventBudget {
			unfit.Insert(s.node)
		}
	}
	for _, run := range seen.runs {
		if childruns.Active(run) {
			unfit.Insert(run.Spec.Nodes.Names...)
		}
	}
	var candidates []*corev1.Node
	for name, candidate := range seen.nodes {
		if !unfit.Has(name) {
			candidates = append(candidates, candidate)
		}
	}
	return triage.PeersOf(seen.nodes[fired.node], candidates, wanted)
}

// unrecorded returns the Runs that a status has not counted, in the order of their firing.
func unrecorded(status *v1alpha2.TriggerStatus, runs []*v1alpha2.NodeObservabilityRun) []*v1alpha2.NodeObservabilityRun {
	fresh := slices.DeleteFunc(slices.Clone(runs), func(run *v1alpha2.NodeObservabilityRun) bool { return run.FiringNumber() <= status.Fired })
	slices.SortFunc(fresh, func(a, b *v1alpha2.NodeObservabilityRun) int { return cmp.Compare(a.FiringNumber(), b.FiringNumber()) })
	return fresh
}

// noteRuns takes new Runs into the status, where their firings outlive them.
func noteRuns(status *v1alpha2.TriggerStatus, runs []*v1alpha2.NodeObservabilityRun, now time.Time) {
	for _, run := range unrecorded(status, runs) {
		f := run.Firing()
		at := earliest(f.Time.Time, now).Truncate(time.Microsecond) // A time in the future would stretch the cooldown.
		status.Fired, status.LastFiredTime = run.FiringNumber(), new(metav1.NewTime(at.Truncate(time.Second)))
		status.RecentFirings = append(status.RecentFirings, v1alpha2.RecentFiring{Run: run.Name, Node: f.Node, Source: f.Source, Time: metav1.NewMicroTime(at)})
	}
}

// surplus returns the Runs that a Trigger's history limit no longer keeps.
func surplus(trigger *v1alpha2.NodeObservabilityTrigger, runs []*v1alpha2.NodeObservabilityRun) []*v1alpha2.NodeObservabilityRun {
	var byBudget [budgets][]*v1alpha2.NodeObservabilityRun
	for _, run := range runs {
		b := budgetOf(run.Firing().Source)
		byBudget[b] = append(byBudget[b], run)
	}
	var all []*v1alpha2.NodeObservabilityRun
	for _, alike := range byBudget {
		// Creation times are whole seconds, and by name 10 would come before 9.
		slices.SortFunc(alike, func(a, b *v1alpha2.NodeObservabilityRun) int { return cmp.Compare(a.FiringNumber(), b.FiringNumber()) })
		all = append(all, childruns.History{All: trigger.Spec.RunsHistoryLimit, Recorded: trigger.Recorded}.Surplus(alike)...)
	}
	return all
}
