package kube

import (
	"context"
	"encoding/json"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// Server returns the API server's address, as the kubeconfig has it.
func (c *Cluster) Server() string { return c.config.Host }

// Read decodes the JSON at a path of the API server, which may have a query. It is for
// kinds whose Go types the plugin does without.
func (c *Cluster) Read(ctx context.Context, path string, into any) error {
	return decode(c.core.RESTClient().Get().RequestURI(path).SetHeader("Accept", "application/json").Do(ctx), into)
}

// Allows asks whether somebody else has a right.
func (c *Cluster) Allows(ctx context.Context, question authorizationv1.SubjectAccessReviewSpec) (bool, error) {
	review := authorizationv1.SubjectAccessReview{Spec: question}
	review.SetGroupVersionKind(authorizationv1.SchemeGroupVersion.WithKind("SubjectAccessReview"))
	err := c.review(ctx, "subjectaccessreviews", &review)
	return review.Status.Allowed, err
}

// MayReachKubelet reports whether the user is known to have the right to a node's proxy.
func (c *Cluster) MayReachKubelet(ctx context.Context, node string) bool {
	allowed, _ := c.may(ctx, right{Verb: "get", Resource: "nodes", Subresource: "proxy", Name: node})
	return allowed
}

// MayNotReadNodes reports whether the user is known to lack a right that a Reader needs.
func (c *Cluster) MayNotReadNodes(ctx context.Context) bool {
	exec := func(verb string) right {
		return right{Namespace: c.Namespace, Verb: verb, Resource: "pods", Subresource: "exec"}
	}
	// An exec over a WebSocket is a GET.
	return c.lacks(ctx, right{Namespace: c.Namespace, Verb: "create", Resource: "pods"}) || c.lacks(ctx, exec("create")) && c.lacks(ctx, exec("get"))
}

// MayNotCreateRuns reports whether the user is known to lack that right in a namespace.
func (c *Cluster) MayNotCreateRuns(ctx context.Context, namespace string) bool {
	return c.lacks(ctx, right{Namespace: namespace, Verb: "create", Group: v1alpha2.Group, Resource: "nodeobservabilityruns"})
}

// MayNotListTasks reports whether the user is known to lack that right.
func (c *Cluster) MayNotListTasks(ctx context.Context) bool {
	return c.lacks(ctx, right{Namespace: c.Namespace, Verb: "list", Group: v1alpha2.Group, Resource: "nodeobservabilitytasks"})
}

// right is one verb on one resource.
type right = authorizationv1.ResourceAttributes

// lacks reports whether the API server says that the user lacks any of the rights. With no answer it is false.
func (c *Cluster) lacks(ctx context.Context, rights ...right) bool {
	return slices.ContainsFunc(rights, func(r right) bool {
		allowed, err := c.may(ctx, r)
		return err == nil && !allowed
	})
}

func (c *Cluster) may(ctx context.Context, r right) (bool, error) {
	var review authorizationv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &r
	review.SetGroupVersionKind(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"))
	err := c.review(ctx, "selfsubjectaccessreviews", &review)
	return review.Status.Allowed, err
}

// review sends an access review, and fills in its status.
func (c *Cluster) review(ctx context.Context, resource string, review runtime.Object) error {
	body, err := json.Marshal(review)
	if err != nil {
		return err
	}
	return decode(c.core.RESTClient().Post().AbsPath("/apis/authorization.k8s.io/v1", resource).
		SetHeader("Content-Type", "application/json").SetHeader("Accept", "application/json").Body(body).Do(ctx), review)
}

func decode(result rest.Result, into any) error {
	body, err := result.Raw()
	if err != nil {
		return result.Error() // This one has the server's own words.
	}
	return json.Unmarshal(body, into)
}

// Log returns the log of a pod in the operator's namespace.
func (c *Cluster) Log(ctx context.Context, pod string, options *corev1.PodLogOptions) (string, error) {
	log, err := c.core.Pods(c.Namespace).GetLogs(pod, options).DoRaw(ctx)
	return string(log), err
}
