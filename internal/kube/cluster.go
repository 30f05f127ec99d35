// Package kube is the plugin's access to a cluster.
//
// Whoever owns a namespace can forge the status of its Runs. So an image, a host path
// or an endpoint comes only from the operator's namespace or the NodeObservability.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

const managerName = "node-observability-operator"

// Cluster is a connection to a cluster that has the operator.
type Cluster struct {
	client.WithWatch
	// Namespace is the operator's.
	Namespace string

	config *rest.Config
	core   corev1client.CoreV1Interface
	// lookupHost is this machine's resolver.
	lookupHost func(ctx context.Context, host string) ([]string, error)
}

// Connect finds the operator's namespace, unless it is given.
func Connect(ctx context.Context, config *rest.Config, namespace string) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), rbacv1.AddToScheme(scheme), v1alpha2.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	api, err := client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: knownKinds(scheme)})
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c := &Cluster{WithWatch: api, Namespace: namespace, config: config, core: core, lookupHost: net.DefaultResolver.LookupHost}
	if namespace == "" {
		c.Namespace, err = c.findNamespace(ctx)
	}
	return c, err
}

// knownKinds spares each command a round of discovery, which cannot be interrupted.
func knownKinds(scheme *runtime.Scheme) meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	for kind := range scheme.AllKnownTypes() {
		scope := meta.RESTScopeNamespace
		if slices.Contains([]string{"Node", "Namespace", "ClusterRole", "ClusterRoleBinding", "NodeObservability"}, kind.Kind) {
			scope = meta.RESTScopeRoot
		}
		mapper.Add(kind, scope)
	}
	mapper.Add(crdKind, meta.RESTScopeRoot)
	return mapper
}

// Tasks returns a Run's Tasks, in the order of their nodes.
func (c *Cluster) Tasks(ctx context.Context, run *v1alpha2.NodeObservabilityRun) ([]v1alpha2.NodeObservabilityTask, error) {
	var list v1alpha2.NodeObservabilityTaskList
	err := c.List(ctx, &list, client.InNamespace(c.Namespace), client.MatchingLabels{v1alpha2.LabelRunUID: string(run.UID)})
	slices.SortFunc(list.Items, func(a, b v1alpha2.NodeObservabilityTask) int {
		return strings.Compare(a.Spec.NodeName, b.Spec.NodeName)
	})
	return list.Items, err
}

// Settings returns the NodeObservability's, or the defaults, as a plan with no image.
func (c *Cluster) Settings(ctx context.Context) (*v1alpha2.Plan, error) {
	var config v1alpha2.NodeObservability
	if err := c.Get(ctx, client.ObjectKey{Name: v1alpha2.ConfigName}, &config); apierrors.IsNotFound(err) {
		config.Spec = v1alpha2.DefaultSettings()
	} else if err != nil {
		return nil, fmt.Errorf("reading the storage settings: %w", err)
	}
	return &v1alpha2.Plan{Storage: config.Spec.Storage, Pod: config.Spec.Pod}, nil
}

// CurrentCondition returns nil for one that is missing, or is about earlier settings.
func CurrentCondition(config *v1alpha2.NodeObservability, kind string) *metav1.Condition {
	if c := meta.FindStatusCondition(config.Status.Conditions, kind); c != nil && c.ObservedGeneration == config.Generation {
		return c
	}
	return nil
}

// Images returns the manager's image, and the one that it runs on nodes.
func (c *Cluster) Images(ctx context.Context) (manager, node string, _ error) {
	var deployment appsv1.Deployment
	if err := c.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: managerName}, &deployment); err != nil {
		return "", "", fmt.Errorf("finding the operator in the namespace %s (see --operator-namespace): %w", c.Namespace, err)
	}
	containers := deployment.Spec.Template.Spec.Containers
	container := containers[max(0, slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == "manager" }))]
	for _, variable := range container.Env {
		if variable.Name == "RELATED_IMAGE_AGENT" {
			node = variable.Value
		}
	}
	return container.Image, cmp.Or(node, container.Image), nil
}

// NotInstalled reports whether err says that the cluster lacks one of the operator's
// kinds, as opposed to one object.
func NotInstalled(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) {
		return false
	}
	details := status.ErrStatus.Details
	return details == nil || details.Name == "" || apierrors.IsUnexpectedServerError(err)
}

// Proxy returns the API server's URL, and a transport that carries the user's credentials.
func (c *Cluster) Proxy() (server string, _ http.RoundTripper, _ error) {
	url, _, err := rest.DefaultServerUrlFor(c.config)
	if err != nil {
		return "", nil, err
	}
	transport, err := rest.TransportFor(c.config)
	return url.String(), transport, err
}
