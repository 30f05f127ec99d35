package kube

import (
	"context"
	"encoding/json"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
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
	var review authorizationv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: "get", Resource: "nodes", Subresource: "proxy", Name: node}
	review.SetGroupVersionKind(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"))
	return c.review(ctx, "selfsubjectaccessreviews", &review) == nil && review.Status.Allowed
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
