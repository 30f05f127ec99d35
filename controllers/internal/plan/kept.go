package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
)

// KeptSample returns the nodes of a Schedule's next Run in the order of their names, or nil if it keeps no sample.
//
// A node in the status stays for as long as the template matches it, even if it is not Ready, since
// a sick node is the one to watch. Free places go to Ready nodes first. The draw follows from the
// Schedule's UID, so it is the same if the manager dies before it has written the status.
func KeptSample(schedule *v1alpha2.NodeObservabilitySchedule, config *v1alpha2.NodeObservabilitySpec, all []corev1.Node) []string {
	selection := schedule.Spec.RunTemplate.Spec.Nodes
	size := min(int(selection.Sample), v1alpha2.MaxKeptSample)
	if !schedule.Spec.KeepSample || size == 0 {
		return nil
	}
	selection.Sample = 0
	matching, _ := ChooseNodes(&v1alpha2.NodeObservabilityRun{Spec: v1alpha2.RunSpec{Nodes: selection}}, config, all) // Preflight reports the problem.

	isKept, isReady := sets.New(schedule.Status.SampledNodes...), sets.New[string]()
	for i := range all {
		if nodes.Usable(&all[i]) {
			isReady.Insert(all[i].Name)
		}
	}
	var kept, ready, notReady []Choice
	for _, choice := range matching {
		switch {
		case choice.Refusal != nil:
		case isKept.Has(choice.Node):
			kept = append(kept, choice)
		case isReady.Has(choice.Node):
			ready = append(ready, choice)
		default:
			notReady = append(notReady, choice)
		}
	}

	var names []string
	for _, candidates := range [][]Choice{kept, ready, notReady} {
		if free := size - len(names); free > 0 {
			for _, choice := range sample(candidates, free, schedule.UID) {
				names = append(names, choice.Node)
			}
		}
	}
	if len(names) == 0 {
		// There is nothing to replace them with, and a mistyped selector must not cost the sample.
		return slices.Clone(schedule.Status.SampledNodes)
	}
	slices.Sort(names)
	return names
}
