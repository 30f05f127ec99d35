package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/admission"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/watchnamespace"
)

const settingsObject = "nodeobservability/" + v1alpha2.ConfigName

func (e *exam) checkSettings(ctx context.Context, l *Link) error {
	var config *v1alpha2.NodeObservability
	var ready *metav1.Condition
	err := e.settle(ctx, func() (_ bool, err error) {
		if config, err = e.settings(ctx); config == nil {
			return true, err
		}
		ready = kube.CurrentCondition(config, v1alpha2.ConditionReady)
		// If the dry-run pod was just admitted, the manager is about to take a refusal back.
		return ready != nil && (ready.Reason != string(v1alpha2.ReasonAdmissionDenied) || e.links[Admission].Status == NotChecked), nil
	})
	if err != nil {
		return err
	}
	if config == nil {
		l.add(OK, "There is no NodeObservability, so the defaults hold.")
	} else {
		judgeReady(l, e.Kubectl, e.cluster.Namespace, ready, config.Status.AdmissionRefusal)
		e.checkReferences(ctx, l, &config.Spec)
	}
	return e.checkRunNamespace(ctx, l, config)
}

// judgeReady takes the condition and the status's admissionRefusal. The first release's manager
// sets no refusal, so its message is shown as it is, with the remedy in it.
func judgeReady(l *Link, k Kubectl, namespace string, ready *metav1.Condition, refusal string) {
	if ready == nil {
		l.add(Broken, "The manager has not looked at the NodeObservability since it last changed.").
			fix("Its log says why:", k.in(namespace, "logs", "deployment/"+managerName, "--tail=20"))
		return
	}
	reason, status := v1alpha2.Reason(ready.Reason), Broken
	switch {
	case ready.Status == metav1.ConditionTrue:
		l.add(OK, "%s", ready.Message)
		return
	case reason == v1alpha2.ReasonProgressing || reason == v1alpha2.ReasonAgentUnavailable: // Jobs fill in.
		status = Warning
	}
	f := l.add(status, "%s", ready.Message)
	switch f.Reason = reason; reason {
	case v1alpha2.ReasonAdmissionDenied:
		// The commands are made anew, as no text from the cluster may become one.
		if verdict := admission.Explain(namespace, refusal); len(verdict.Commands) > 0 {
			f.Message = refusalMessage(verdict)
			f.admit(verdict, k)
		}
	case v1alpha2.ReasonNoMatchingNodes, v1alpha2.ReasonInvalid:
		f.fix("Correct the selector, or let Runs reach every node:",
			k.command("patch", settingsObject, "--type=merge", "-p", `{"spec":{"nodeSelector":null,"labels":null}}`))
	}
}

// checkReferences warns of objects that the settings name, and that only some Runs need.
func (e *exam) checkReferences(ctx context.Context, l *Link, spec *v1alpha2.NodeObservabilitySpec) {
	for _, script := range spec.Scripts {
		name, key := string(script.ConfigMap.Name), script.ConfigMap.Key
		configMap, err := get[corev1.ConfigMap](ctx, e, name)
		if err != nil {
			l.couldNotCheck(err)
			break
		}
		if configMap == nil || configMap.Data[key] == "" && len(configMap.BinaryData[key]) == 0 {
			l.add(Warning, "The script %s needs the key %s in the ConfigMap %s/%s, which is not there.", script.Name, key, e.cluster.Namespace, name).
				fix("Put it there, or take the script out of the NodeObservability.").Reason = v1alpha2.ReasonScriptNotFound
		}
	}
	for _, reference := range spec.Pod.ImagePullSecrets {
		if reference.Name == "" {
			continue
		}
		if secret, err := get[corev1.Secret](ctx, e, reference.Name); err != nil {
			l.couldNotCheck(err)
			break
		} else if secret == nil {
			l.add(Warning, "The pull secret %s/%s does not exist.", e.cluster.Namespace, reference.Name).fix("Create it, or take it out of pod.imagePullSecrets.")
		}
	}
}

// checkRunNamespace sees that Runs may live in the namespace that the caller named.
func (e *exam) checkRunNamespace(ctx context.Context, l *Link, config *v1alpha2.NodeObservability) error {
	namespace := e.runNamespace()
	if namespace == e.cluster.Namespace {
		return nil
	}
	var allowed []string
	if config != nil {
		allowed = config.Spec.AllowedNamespaces
	}
	if !slices.Contains(allowed, namespace) {
		list, err := json.Marshal(append(allowed, namespace))
		if err != nil {
			return err
		}
		spec := fmt.Sprintf(`"spec":{"allowedNamespaces":%s}`, list)
		command := e.Kubectl.command("patch", settingsObject, "--type=merge", "-p", "{"+spec+"}")
		if config == nil {
			command = e.Kubectl.create(fmt.Sprintf(`{"apiVersion":%q,"kind":"NodeObservability","metadata":{"name":%q},%s}`, v1alpha2.GroupVersion, v1alpha2.ConfigName, spec))
		}
		l.add(Broken, "Runs are not allowed in the namespace %s.", namespace).
			fix("Leave out -n, or let whoever can create Runs there profile the nodes:", command).Reason = v1alpha2.ReasonNamespaceNotAllowed
	}

	deployment, err := e.deployment(ctx, managerName)
	if deployment == nil {
		return err
	}
	watched := watchnamespace.Split(variableOf(containerOf(deployment), watchnamespace.Variable))
	if len(watched) > 0 && !slices.Contains(watched, namespace) {
		f := l.add(Broken, "The manager does not watch the namespace %s.", namespace)
		e.editorOf(ctx, deployment).setVariable(f, "Add it", watchnamespace.Variable, strings.Join(append(watched, namespace), ","))
	}
	return nil
}
