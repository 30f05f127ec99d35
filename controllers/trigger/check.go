package trigger

import (
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/childruns"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/controllers/internal/plan"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

// maxDetail has room for the path of a field and the rule that it breaks.
const maxDetail = 600

// check returns the selector for the nodes that a Trigger covers, or why it can create no Run.
// namespace is the operator's.
func check(seen *observation, namespace string) (labels.Selector, *v1alpha2.Problem) {
	own, err := labels.ValidatedSelectorFromSet(seen.trigger.Spec.NodeSelector)
	if err != nil {
		// The error is not quoted, as a walk over a map picks it, and the condition must hold still.
		return nil, new(v1alpha2.ReasonInvalidSpec.Problemf("Correct spec.nodeSelector: %q is not a set of valid labels.",
			excerpt.Of(labels.Set(seen.trigger.Spec.NodeSelector).String(), maxDetail)))
	}
	reach, err := settings.Reach(&seen.config.NodeObservabilitySpec)
	if err != nil {
		return nil, new(v1alpha2.ReasonInvalidSpec.Problemf("No Run can start, as the NodeObservability's nodeSelector is invalid. Have an administrator correct it."))
	}
	sample := sampleRun(seen)
	if err := childruns.CheckMetadata(sample); err != nil {
		return nil, new(v1alpha2.ReasonInvalidSpec.Problemf("Correct %s.", excerpt.Of(err.Error(), maxDetail)))
	}
	if _, problem := plan.Resolve(sample, seen.config, namespace, ""); problem != nil {
		return nil, new(problem.Reason.Problemf("No Run is created, as one from spec.runTemplate would fail with: %s", problem.Message))
	}
	requirements, _ := own.Requirements()
	return reach.Add(requirements...), nil
}

func refused(err error) *v1alpha2.Problem {
	return new(v1alpha2.ReasonAdmissionDenied.Problemf(
		"The API server refuses the Trigger's Runs: %s. Change that quota or policy, or spec.runTemplate.", excerpt.Of(err.Error(), maxDetail)))
}

func nameTaken(name string) *v1alpha2.Problem {
	return new(v1alpha2.ReasonAdmissionDenied.Problemf("The Trigger's next Run must be called %s, and another Run has that name. Delete that one.", name))
}

// setReady says whether all of the Trigger works.
func setReady(status *v1alpha2.TriggerStatus, seen *observation, found sighting) {
	reason, sentences, ready := v1alpha2.ReasonReady, []string{v1alpha2.TriggerArmed}, false
	switch {
	case seen.obstacle != nil:
		reason, sentences = seen.obstacle.Reason, []string{seen.obstacle.Message}
	case seen.trigger.Spec.Suspend:
		reason, sentences, ready = v1alpha2.ReasonSuspended, []string{"No Run is created until spec.suspend is false."}, true
	case seen.refusal != nil:
		reason, sentences = seen.refusal.Reason, []string{seen.refusal.Message}
	case len(seen.nodes) == 0:
		reason, sentences = v1alpha2.ReasonNoMatchingNodes, []string{
			"No Linux node is within both spec.nodeSelector and the NodeObservability's. Compare them with kubectl get nodes --show-labels."}
	case len(found.problems) > 0:
		reason, sentences = found.problems[0].Reason, nil
		for _, problem := range found.problems {
			sentences = append(sentences, problem.Message)
		}
		sentences = append(sentences, "Any other source still fires.")
	default:
		ready = true
	}
	message := strings.Join(append(sentences, found.notes...), " ")
	conditions.For(&status.Conditions, seen.trigger.Generation, seen.now).Set(v1alpha2.ConditionReady, ready, reason, message)
}
