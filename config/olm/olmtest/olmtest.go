// Package olmtest stands in for OLM, which tests cannot run without a registry.
package olmtest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// OwnerLabel holds the CSV's name on what OLM makes from a CSV, and removes with it.
const OwnerLabel = "olm.owner"

type csv struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Install struct {
			Spec struct {
				Permissions, ClusterPermissions []struct {
					ServiceAccountName string
					Rules              []rbacv1.PolicyRule
				}
				Deployments []struct {
					Name string
					Spec appsv1.DeploymentSpec
				}
			}
		}
	}
}

// Objects returns, as YAML, what OLM creates in installing a bundle's folder in a
// namespace for all namespaces.
func Objects(bundle, namespace string) (string, error) {
	paths, err := filepath.Glob(filepath.Join(bundle, "manifests", "*"))
	if err != nil {
		return "", err
	}
	var owner csv
	var shipped []client.Object
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		object := &unstructured.Unstructured{}
		if err = yaml.Unmarshal(text, object); object.GetKind() == "ClusterServiceVersion" {
			err = yaml.Unmarshal(text, &owner)
		} else {
			shipped = append(shipped, object)
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
	}
	if owner.Metadata.Name == "" {
		return "", fmt.Errorf("%s has no ClusterServiceVersion", bundle)
	}

	var documents []string
	for _, object := range append(shipped, owner.objects(namespace)...) {
		switch kind := object.GetObjectKind().GroupVersionKind().Kind; {
		case kind == "CustomResourceDefinition":
			object.SetAnnotations(map[string]string{"operatorframework.io/installed-alongside-1a2b": namespace + "/" + owner.Metadata.Name})
		case !strings.HasPrefix(kind, "Cluster"):
			object.SetNamespace(namespace)
		}
		text, err := yaml.Marshal(object)
		if err != nil {
			return "", err
		}
		documents = append(documents, string(text))
	}
	return strings.Join(documents, "---\n"), nil
}

// objects grants namespaced permissions in every namespace, as OLM does in this mode.
// The names of roles and bindings differ with each version.
func (c *csv) objects(namespace string) (objects []client.Object) {
	add := func(version schema.GroupVersion, kind, name string, object client.Object) {
		object.GetObjectKind().SetGroupVersionKind(version.WithKind(kind))
		object.SetName(name)
		object.SetLabels(map[string]string{OwnerLabel: c.Metadata.Name})
		objects = append(objects, object)
	}
	install := c.Spec.Install.Spec
	for i, permission := range slices.Concat(install.ClusterPermissions, install.Permissions) {
		name := fmt.Sprintf("%s-%d", c.Metadata.Name, i)
		add(corev1.SchemeGroupVersion, "ServiceAccount", permission.ServiceAccountName, &corev1.ServiceAccount{})
		add(rbacv1.SchemeGroupVersion, "ClusterRole", name, &rbacv1.ClusterRole{Rules: permission.Rules})
		add(rbacv1.SchemeGroupVersion, "ClusterRoleBinding", name, &rbacv1.ClusterRoleBinding{
			RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: permission.ServiceAccountName}},
		})
	}
	for _, deployment := range install.Deployments {
		add(appsv1.SchemeGroupVersion, "Deployment", deployment.Name, &appsv1.Deployment{Spec: deployment.Spec})
	}
	return objects
}
