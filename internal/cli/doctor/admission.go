package doctor

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/admission"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
)

func (e *exam) checkAdmission(ctx context.Context, l *Link) error {
	spec := v1alpha2.DefaultSettings()
	if config, err := e.settings(ctx); err != nil {
		return err
	} else if config != nil {
		spec = config.Spec
	}
	image := managerName // A manager outside the cluster does not tell its image.
	if deployment, err := e.deployment(ctx, managerName); err != nil {
		return err
	} else if deployment != nil {
		image = cmp.Or(variableOf(containerOf(deployment), agentImageVariable), containerOf(deployment).Image)
	}

	verdict, err := admission.Check(ctx, e.cluster, e.cluster.Namespace, image, &spec)
	if err != nil {
		return err
	}
	if verdict.Admitted() {
		l.add(OK, "A runner's pod passes a dry run.")
		return nil
	}
	barred, err := e.barsAny(ctx, verdict, &spec)
	if err != nil {
		return err
	} else if !barred {
		l.add(OK, "A runner's pod passes a dry run. It is given the node selector %s, which every node within reach matches.", verdict.Selector)
		return nil
	}
	f := l.add(Broken, "%s", refusalMessage(verdict))
	f.Reason = v1alpha2.ReasonAdmissionDenied
	f.admit(verdict, e.Kubectl)
	return nil
}

func refusalMessage(verdict admission.Verdict) string {
	return sentence("The runner's pods would be refused: %s.", verdict.Detail)
}

// admit gives a finding the verdict's remedy.
func (f *Finding) admit(verdict admission.Verdict, k Kubectl) {
	f.fix(cmp.Or(verdict.Advice, "Let them in:"))
	for _, command := range verdict.Commands {
		f.Commands = append(f.Commands, k.finish(command))
	}
}

// barsAny reports whether a refusal touches a node that Runs can reach.
func (e *exam) barsAny(ctx context.Context, verdict admission.Verdict, spec *v1alpha2.NodeObservabilitySpec) (bool, error) {
	if verdict.Cause != admission.NodeSelector {
		return true, nil
	}
	var nodes corev1.NodeList
	if err := e.cluster.List(ctx, &nodes, client.MatchingLabels(labels.Merge(spec.Labels, spec.NodeSelector))); err != nil {
		return false, err
	}
	for i := range nodes.Items {
		if node := &nodes.Items[i]; nodepod.Unsupported(node) == "" && verdict.Bars(node) {
			return true, nil
		}
	}
	return false, nil
}
