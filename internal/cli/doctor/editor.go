package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// olmOwnerLabel holds the name of the ClusterServiceVersion that OLM made an object from.
const olmOwnerLabel = "olm.owner"

// editor writes the fixes that change the manager's Deployment.
//
// OLM replaces the whole of a Deployment that it owns at each upgrade, at each change of the Subscription, and
// when the Deployment becomes unavailable. Only what is in the Subscription's spec.config outlasts that.
type editor struct {
	k          Kubectl
	deployment *appsv1.Deployment
	// subscription is nil unless OLM owns the Deployment, and its Subscription exists and can be read.
	subscription *subscription
}

func (e *exam) editorOf(ctx context.Context, deployment *appsv1.Deployment) editor {
	ed := editor{k: e.Kubectl, deployment: deployment}
	if ed.ownedByOLM() {
		// The link olm tells of an error.
		if s, _ := e.subscription(ctx); s != nil && s.Namespace == deployment.Namespace {
			ed.subscription = s
		}
	}
	return ed
}

func (ed editor) ownedByOLM() bool { return ed.deployment.Labels[olmOwnerLabel] != "" }

func (ed editor) onDeployment(verb string, args ...string) string {
	return ed.k.in(ed.deployment.Namespace, slices.Concat(strings.Fields(verb), []string{"deployment/" + managerName}, args)...)
}

func (ed editor) onSubscription(verb string, args ...string) string {
	s := ed.subscription
	return ed.k.in(s.Namespace, append([]string{verb, "subscriptions." + olmGroup + "/" + s.Name}, args...)...)
}

// fixDeployment changes the Deployment itself, and warns where that will not last.
func (ed editor) fixDeployment(f *Finding, advice, command string) *Finding {
	if ed.ownedByOLM() {
		advice += ". OLM will undo this unless the spec.config of a Subscription says the same"
	}
	return f.fix(advice+":", command)
}

// setVariable keeps the other variables.
func (ed editor) setVariable(f *Finding, advice, name, value string) *Finding {
	if ed.subscription == nil {
		return ed.fixDeployment(f, advice, ed.onDeployment("set env", "--containers="+managerContainer, name+"="+value))
	}
	variable := asJSON(corev1.EnvVar{Name: name, Value: value})
	// A merge patch would replace the whole list, and a JSON patch cannot add to one that does not exist.
	kind, patch := "json", fmt.Sprintf(`[{"op":"add","path":"/spec/config/env/-","value":%s}]`, variable)
	if item, found := ed.subscription.pathOf(name); found {
		patch = fmt.Sprintf(`[{"op":"test","path":%q,"value":%q},{"op":"replace","path":%q,"value":%s}]`, item+"/name", name, item, variable)
	} else if len(ed.subscription.Spec.Config.Env) == 0 {
		kind, patch = "merge", fmt.Sprintf(`{"spec":{"config":{"env":[%s]}}}`, variable)
	}
	return f.fix(advice+", in OLM's Subscription:", ed.onSubscription("patch", "--type="+kind, "-p", patch))
}

// unsetVariable takes a variable out of the Subscription if it comes from there.
func (ed editor) unsetVariable(f *Finding, advice, name string) *Finding {
	unset := ed.onDeployment("set env", "--containers="+managerContainer, name+"-")
	if ed.subscription == nil {
		return ed.fixDeployment(f, advice, unset)
	}
	if item, found := ed.subscription.pathOf(name); found {
		unset = ed.onSubscription("patch", "--type=json", "-p", removal(item, "/name", name))
	}
	return f.fix(advice+":", unset)
}

// pathOf returns the JSON pointer to a variable. Of several with one name, OLM takes the last.
func (s *subscription) pathOf(name string) (pointer string, found bool) {
	for i, variable := range slices.Backward(s.Spec.Config.Env) {
		if variable.Name == name {
			return fmt.Sprintf("/spec/config/env/%d", i), true
		}
	}
	return "", false
}

// raiseMemory doubles the limit of a manager that ran out of memory. isDown says that no manager works.
func (ed editor) raiseMemory(f *Finding, isDown bool) *Finding {
	current := containerOf(ed.deployment).Resources
	if current.Limits.Memory().IsZero() {
		return f.fix("It has no limit, so its node is short of memory.")
	}
	limit := resource.NewQuantity(2*current.Limits.Memory().Value(), resource.BinarySI)
	if ed.subscription == nil {
		return ed.fixDeployment(f, "Raise its limit, and do the same where you install it from",
			ed.onDeployment("set resources", "--containers="+managerContainer, "--limits=memory="+limit.String()))
	}

	wanted := corev1.ResourceRequirements{Limits: corev1.ResourceList{}}
	if configured := ed.subscription.Spec.Config.Resources; configured == nil {
		// The Subscription's resources replace all of the container's, so they must repeat the others.
		wanted.Requests = current.Requests
		maps.Copy(wanted.Limits, current.Limits)
	} else if waiting := configured.Limits.Memory(); waiting.Cmp(*limit) > 0 {
		limit = waiting // Somebody has raised it further, and OLM has not applied that yet.
	}
	wanted.Limits[corev1.ResourceMemory] = *limit
	patch := ed.onSubscription("patch", "--type=merge", "-p", fmt.Sprintf(`{"spec":{"config":{"resources":%s}}}`, asJSON(wanted)))
	if isDown {
		return f.fix("Raise its limit in OLM's Subscription. "+haveOLMRecreate+":", patch, ed.onDeployment("delete"))
	}
	return f.fix("Raise its limit, in OLM's Subscription:", patch)
}

// OLM looks for a change of the Subscription only once the Deployment is ready. It gives up on one that has
// passed its progress deadline, but makes a missing one at once. Deleting it ends all of its pods, so that
// is only for when no manager works.
const haveOLMRecreate = "OLM may not update a Deployment that is not ready, so then have it make a new one"

// reschedule is the fix for a pod that fits on no node. describe is the command that shows why, and isDown says that no manager works.
func (ed editor) reschedule(f *Finding, describe string, isDown bool) *Finding {
	if !ed.ownedByOLM() {
		return f.fix("Make room for it, or change its nodeSelector or tolerations:", describe)
	}
	const advice = "Make room for it, or set nodeSelector or tolerations in the spec.config of OLM's Subscription"
	if ed.subscription == nil {
		return f.fix(advice+":", describe)
	}
	if !isDown {
		return f.fix(advice+":", ed.onSubscription("edit"))
	}
	// The delete is not among the commands: pasted together with the edit, it would run even if that was aborted.
	return f.fix(fmt.Sprintf("%s. %s, with `%s`, but only once your change is saved. First edit the Subscription:",
		advice, haveOLMRecreate, ed.onDeployment("delete")), ed.onSubscription("edit"))
}

func asJSON[T corev1.EnvVar | corev1.ResourceRequirements](value T) []byte {
	text, _ := json.Marshal(value) // These types always encode.
	return text
}
