package nodeobservability

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// +kubebuilder:rbac:groups=apps,resources=daemonsets,verbs=get;list;watch;create;update;delete,namespace=node-observability-operator

const (
	// agentTokenLifetime is the one lifetime that the API server extends. A kubelet
	// renews no token while its runtime is stuck, which is when the agent needs one.
	// The token still dies with the pod.
	agentTokenLifetime = 3607 * time.Second
	// specAnnotation holds a digest of the spec that we last wrote.
	specAnnotation = v1alpha2.Group + "/spec"
)

// syncAgent makes the DaemonSets match the settings, and returns those that there are.
func (r *Reconciler) syncAgent(ctx context.Context, config *v1alpha2.NodeObservability, nodes []corev1.Node) ([]*appsv1.DaemonSet, error) {
	if !config.Spec.Agent.Enabled || config.DeletionTimestamp != nil {
		return nil, errors.Join(r.removeDaemonSet(ctx, v1alpha2.AgentName), r.removeDaemonSet(ctx, privateRootAgentName))
	}
	private, err := r.privateRootNodes(ctx, config, nodes)
	if err != nil {
		return nil, err
	}
	usual := newDaemonSet(config, r.Namespace, r.Image, r.Proxy)
	sets := []*appsv1.DaemonSet{usual}
	if len(private) > 0 {
		// This one is written first. Writing the usual one deletes the refused pods, which tell of these nodes.
		sets = []*appsv1.DaemonSet{forPrivateRoot(usual, private), usual}
		keepOff(usual, private)
	} else if err := r.removeDaemonSet(ctx, privateRootAgentName); err != nil {
		return nil, err
	}
	for i, want := range sets {
		if sets[i], err = r.writeDaemonSet(ctx, want); err != nil {
			return nil, err
		}
	}
	return sets, nil
}

func (r *Reconciler) removeDaemonSet(ctx context.Context, name string) error {
	have := &appsv1.DaemonSet{}
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: name}, have); err != nil {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(r.Client.Delete(ctx, have))
}

// writeDaemonSet creates or updates a DaemonSet if it must, and returns it as it then is.
func (r *Reconciler) writeDaemonSet(ctx context.Context, want *appsv1.DaemonSet) (*appsv1.DaemonSet, error) {
	encoded, _ := json.Marshal(want.Spec) // API types always encode.
	want.Annotations = map[string]string{specAnnotation: fmt.Sprintf("%.8x", sha256.Sum256(encoded))}

	have := &appsv1.DaemonSet{}
	err := r.Client.Get(ctx, client.ObjectKeyFromObject(want), have)
	switch {
	case apierrors.IsNotFound(err):
		return want, client.IgnoreAlreadyExists(r.Client.Create(ctx, want))
	case err != nil:
		return nil, err
	case have.Annotations[specAnnotation] == want.Annotations[specAnnotation] && equality.Semantic.DeepEqual(have.OwnerReferences, want.OwnerReferences):
		return have, nil
	}
	want.ResourceVersion = have.ResourceVersion
	if err = r.Client.Update(ctx, want); apierrors.IsInvalid(err) && !equality.Semantic.DeepEqual(have.Spec.Selector, want.Spec.Selector) {
		return want, r.Client.Delete(ctx, have) // A selector cannot change.
	}
	return want, err
}

// agentLabels, like the agent's name, are what users of the OpenShift operator look for.
func agentLabels(config *v1alpha2.NodeObservability) map[string]string {
	return map[string]string{"app": "nodeobservability", "nodeobs_cr": config.Name}
}

func newDaemonSet(config *v1alpha2.NodeObservability, namespace, image string, proxy nodepod.Proxy) *appsv1.DaemonSet {
	spec := &config.Spec
	plan := &v1alpha2.Plan{
		Image: image, Storage: spec.Storage, Scripts: spec.Scripts, Pod: spec.Pod,
		Collection: v1alpha2.Collection{Duration: v1alpha2.DefaultSettings().Limits.MaxDuration, Profiles: v1alpha2.Profiles()},
	}
	selector := agentLabels(config)
	pod := nodepod.Template(plan, agentTokenLifetime)
	maps.Copy(pod.Labels, selector)
	pod.Annotations[protocol.ReportsUsageAnnotation] = "true"
	pod.Spec.NodeSelector = labels.Merge(spec.Labels, spec.NodeSelector)
	pod.Spec.Affinity = nodepod.SupportedAffinity()
	// An agent that is told to stop first finishes its Tasks, and an idle one exits at once.
	pod.Spec.TerminationGracePeriodSeconds = new(nodepod.Seconds(protocol.RunnerTimeout(plan)))
	container := &pod.Spec.Containers[0]
	container.Name, container.Command, container.WorkingDir = v1alpha2.AgentName, []string{"runner", "agent"}, "/"
	for _, v := range [][2]string{{"NODE_NAME", "spec.nodeName"}, {"POD_NAME", "metadata.name"}, {"POD_NAMESPACE", "metadata.namespace"}, {"POD_UID", "metadata.uid"}} {
		container.Env = append(container.Env, corev1.EnvVar{Name: v[0], ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: v[1]}}})
	}
	container.Env = append(container.Env, proxy...)

	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: v1alpha2.AgentName, Labels: pod.Labels,
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: v1alpha2.GroupVersion.String(), Kind: "NodeObservability", Name: config.Name, UID: config.UID, Controller: new(true),
			}},
		},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: selector},
			Template: pod,
			// Jobs fill in meanwhile, and a sick node or a long Task must not hold up the others.
			UpdateStrategy: appsv1.DaemonSetUpdateStrategy{
				Type:          appsv1.RollingUpdateDaemonSetStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromString("100%"))},
			},
		},
	}
}
