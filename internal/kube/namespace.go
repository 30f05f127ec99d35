package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

var crdKind = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

// findNamespace asks objects that only an administrator can write. A search for
// the Deployment would also find one that anybody had made in its likeness.
func (c *Cluster) findNamespace(ctx context.Context) (string, error) {
	for _, ask := range []func(context.Context) (string, error){c.boundNamespace, c.olmNamespace} {
		namespace, err := ask(ctx)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return "", fmt.Errorf("the cluster cannot be reached: %w", err)
		} else if namespace != "" {
			return namespace, nil
		}
	}
	return v1alpha2.DefaultNamespace, nil
}

// boundNamespace is that of the runner's ServiceAccount.
func (c *Cluster) boundNamespace(ctx context.Context) (string, error) {
	var binding rbacv1.ClusterRoleBinding
	err := c.Get(ctx, client.ObjectKey{Name: v1alpha2.RunnerServiceAccount}, &binding)
	for _, subject := range binding.Subjects {
		if subject.Kind == rbacv1.ServiceAccountKind && subject.Name == v1alpha2.RunnerServiceAccount {
			return subject.Namespace, nil
		}
	}
	return "", err
}

// olmNamespace is for an installation by OLM, whose bindings have generated names.
// OLM notes on a CRD each NAMESPACE/CSV that it was installed with.
func (c *Cluster) olmNamespace(ctx context.Context) (string, error) {
	var crd metav1.PartialObjectMetadata
	crd.SetGroupVersionKind(crdKind)
	err := c.Get(ctx, client.ObjectKey{Name: "nodeobservabilitytasks." + v1alpha2.Group}, &crd)
	for _, key := range slices.Sorted(maps.Keys(crd.Annotations)) {
		namespace, csv, _ := strings.Cut(crd.Annotations[key], "/")
		if strings.HasPrefix(key, "operatorframework.io/installed-alongside-") && strings.HasPrefix(csv, managerName+".") {
			return namespace, nil
		}
	}
	return "", err
}
