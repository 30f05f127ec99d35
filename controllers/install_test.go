package controllers_test

import (
	"context"
	"errors"
	"io"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// managerUser has the manager's generated roles, and no other right.
const managerUser = "manager"

// manifests returns the objects in a file.
func manifests(path string) (objects []*unstructured.Unstructured) {
	GinkgoHelper()
	file, err := os.Open(path)
	Expect(err).NotTo(HaveOccurred())
	defer file.Close()
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		object := &unstructured.Unstructured{}
		if err = decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return objects
		}
		Expect(err).NotTo(HaveOccurred())
		if len(object.Object) > 0 {
			objects = append(objects, object)
		}
	}
}

// installIn makes a namespace one that the operator can run in.
func installIn(ctx context.Context, in string) {
	GinkgoHelper()
	Expect(api.Create(ctx, runnerAccount(in))).To(Succeed())
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: managerUser}}
	for _, role := range manifests("../config/rbac/role.yaml") {
		named, ref := metav1.ObjectMeta{Name: role.GetName()}, rbacv1.RoleRef{Kind: role.GetKind(), Name: role.GetName()}
		var binding client.Object = &rbacv1.ClusterRoleBinding{ObjectMeta: named, RoleRef: ref, Subjects: subjects}
		if role.GetKind() == "Role" {
			binding = &rbacv1.RoleBinding{ObjectMeta: named, RoleRef: ref, Subjects: subjects}
			role.SetNamespace(in)
			binding.SetNamespace(in)
		}
		Expect(client.IgnoreAlreadyExists(api.Create(ctx, role))).To(Succeed())
		Expect(client.IgnoreAlreadyExists(api.Create(ctx, binding))).To(Succeed())
	}
	Eventually(ctx, func() bool {
		return managerMay(ctx, "list", "nodes", "") && managerMay(ctx, "create", "pods", in)
	}).Should(BeTrue())
}

func runnerAccount(in string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: in, Name: v1alpha2.RunnerServiceAccount}}
}

func managerMay(ctx context.Context, verb, resource, in string) bool {
	GinkgoHelper()
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: managerUser, ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Resource: resource, Namespace: in},
	}}
	Expect(api.Create(ctx, review)).To(Succeed())
	return review.Status.Allowed
}
