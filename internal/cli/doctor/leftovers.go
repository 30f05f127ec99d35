package doctor

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
)

// The OpenShift operator's names.
const (
	oldManager       = managerName + "-controller-manager"
	oldMachineConfig = "10-crio-nodeobservability"
	oldPool          = "nodeobservability"
	oldPoolLabel     = "node-role.kubernetes.io/" + oldPool
)

const (
	agentImageVariable = "RELATED_IMAGE_AGENT"
	machineConfigGroup = "machineconfiguration.openshift.io"
)

func (e *exam) checkLeftovers(ctx context.Context, l *Link) error {
	for _, find := range []func(context.Context, *Link) error{e.findOldManager, e.findOldImage, e.findOldAgents, e.findOldFinalizers, e.findOldPool} {
		if err := find(ctx, l); err != nil {
			l.couldNotCheck(err)
		}
	}
	if len(l.Findings) == 0 {
		l.add(OK, "Nothing is left of the OpenShift operator.")
	}
	return nil
}

func (e *exam) findOldManager(ctx context.Context, l *Link) error {
	for _, name := range []string{oldManager, managerName} {
		deployment, err := e.deployment(ctx, name)
		if err != nil {
			return err
		}
		if deployment == nil || ptr.Deref(deployment.Spec.Replicas, 1) == 0 ||
			!slices.ContainsFunc(containerOf(deployment).Args, func(arg string) bool { return strings.HasPrefix(arg, "--agent-image") }) {
			continue
		}
		f := l.add(Broken, "The Deployment %s is the OpenShift operator's manager, which acts on the same objects.", name).showsIn(OLM, Manager)
		if name == managerName {
			f.fix("Move to this operator as docs/migrating.md says.")
		} else {
			f.fix("Uninstall it as docs/migrating.md says. To stop it now:", e.Kubectl.in(deployment.Namespace, "scale", "deployment/"+name, "--replicas=0"))
		}
	}
	return nil
}

// oldAgentImage returns Broken for the names that it was published under, in any
// registry, and Warning for a name that could also be a copy of this operator's image.
func oldAgentImage(image string) Status {
	repository, _, _ := strings.Cut(image, "@")
	name, _, _ := strings.Cut(path.Base(repository), ":")
	switch {
	case strings.HasPrefix(name, v1alpha2.AgentName+"-rhel"), name == v1alpha2.AgentName && path.Base(path.Dir(repository)) == managerName:
		return Broken
	case name == v1alpha2.AgentName:
		return Warning
	}
	return OK
}

func (e *exam) findOldImage(ctx context.Context, l *Link) error {
	deployment, err := e.deployment(ctx, managerName)
	if deployment == nil {
		return err
	}
	image := variableOf(containerOf(deployment), agentImageVariable)
	status := oldAgentImage(image)
	if status == OK || image == containerOf(deployment).Image {
		return nil
	}
	is := map[Status]string{Broken: "is", Warning: "is named like"}[status]
	f := l.add(status, "%s is %s. That %s the OpenShift operator's agent, which cannot collect for this one.", agentImageVariable, image, is)
	e.editorOf(ctx, deployment).unsetVariable(f, "Unset it, so that the nodes run the manager's image", agentImageVariable)
	return nil
}

// removal is a JSON patch that drops an item from a list, unless another has taken its place.
func removal(item, field, value string) string {
	return fmt.Sprintf(`[{"op":"test","path":%q,"value":%q},{"op":"remove","path":%q}]`, item+field, value, item)
}

func (e *exam) findOldAgents(ctx context.Context, l *Link) error {
	agents, err := get[appsv1.DaemonSet](ctx, e, v1alpha2.AgentName)
	if agents != nil && agents.Spec.Template.Spec.ServiceAccountName != v1alpha2.RunnerServiceAccount {
		l.add(Warning, "The DaemonSet %s is the OpenShift operator's. Its privileged pods do nothing for this one.", agents.Name).
			fix("Copy out the profiles that you want from them. Then:", e.Kubectl.in(agents.Namespace, "delete", "daemonset/"+agents.Name))
	}
	return err
}

// findOldFinalizers looks for those that are named after their object's kind.
func (e *exam) findOldFinalizers(ctx context.Context, l *Link) error {
	for _, kind := range [][2]string{{"NodeObservability", "nodeobservabilities"}, {"NodeObservabilityMachineConfig", "nodeobservabilitymachineconfigs"}} {
		list, err := read[metav1.PartialObjectMetadataList](ctx, e, "/apis/"+v1alpha2.GroupVersion.String()+"/"+kind[1])
		if err != nil {
			return err
		}
		for _, object := range ptr.Deref(list, metav1.PartialObjectMetadataList{}).Items {
			i := slices.Index(object.Finalizers, kind[0])
			if i < 0 {
				continue
			}
			status, effect := Warning, "would block its deletion"
			if object.DeletionTimestamp != nil {
				status, effect = Broken, "blocks its deletion"
			}
			l.add(status, "The %s %s has the OpenShift operator's finalizer, which %s.", kind[0], object.Name, effect).fix("Take it off:",
				e.Kubectl.command("patch", kind[1]+"/"+object.Name, "--type=json", "-p", removal(fmt.Sprintf("/metadata/finalizers/%d", i), "", kind[0]))).showsIn(CRDs)
		}
	}
	return nil
}

// findOldPool gives one step at a time. A pool that is deleted before its nodes have
// left it strands them on a configuration that is gone.
func (e *exam) findOldPool(ctx context.Context, l *Link) error {
	if !e.groups.Has(machineConfigGroup) {
		return nil
	}
	var left []string
	for _, object := range []string{"machineconfigpools/" + oldPool, "machineconfigs/" + oldMachineConfig} {
		found, err := read[metav1.PartialObjectMetadata](ctx, e, "/apis/"+machineConfigGroup+"/v1/"+object)
		if err != nil {
			return err
		} else if found != nil {
			left = append(left, object)
		}
	}
	if len(left) == 0 {
		return nil
	}
	var nodes metav1.PartialObjectMetadataList
	if err := e.cluster.Read(ctx, "/api/v1/nodes", &nodes); err != nil {
		return err
	}
	var labelled, leaving int
	for _, node := range nodes.Items {
		if _, ok := node.Labels[oldPoolLabel]; ok {
			labelled++
		} else if strings.HasPrefix(node.Annotations[machineConfigGroup+"/currentConfig"], "rendered-"+oldPool+"-") {
			leaving++
		}
	}
	switch f := l.add(Warning, "The OpenShift operator left %s, which this one does not need.", strings.Join(left, " and ")); {
	case labelled > 0:
		f.fix(fmt.Sprintf("Removing that drains and REBOOTS %s, so do it after any incident. Begin with this, and run doctor again for the next step:", analysis.Count(labelled, "node")),
			e.Kubectl.command("label", "nodes", "-l", oldPoolLabel, oldPoolLabel+"-"))
	case leaving > 0:
		f.fix(fmt.Sprintf("Delete nothing yet: the pool's configuration is still on %s. Run doctor again later.", analysis.Count(leaving, "node")))
	default:
		f.fix("No node uses the pool, so:", e.Kubectl.command(append([]string{"delete"}, left...)...))
	}
	return nil
}
