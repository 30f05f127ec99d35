package kube

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/internal/nodepod"
)

// parallelLookups is how many nodes are asked for at a time.
const parallelLookups = 8

var nodeKind = corev1.SchemeGroupVersion.WithKind("Node")

// SupportedNodes names the nodes that can run our pods, and so may hold files.
func (c *Cluster) SupportedNodes(ctx context.Context) (names []string, _ error) {
	var list corev1.NodeList
	err := c.List(ctx, &list)
	for i := range list.Items {
		if node := &list.Items[i]; nodepod.Unsupported(node) == "" {
			names = append(names, node.Name)
		}
	}
	return names, err
}

// UnknownNodes returns the names that are certainly no node's. A user who may neither get
// nor list nodes learns of none.
func (c *Cluster) UnknownNodes(ctx context.Context, names []string) (unknown []string) {
	failed := make([]error, len(names))
	var group errgroup.Group
	group.SetLimit(parallelLookups)
	for i, name := range names {
		group.Go(func() error {
			var node metav1.PartialObjectMetadata
			node.SetGroupVersionKind(nodeKind)
			failed[i] = c.Get(ctx, client.ObjectKey{Name: name}, &node)
			return nil
		})
	}
	_ = group.Wait() // No call fails.
	var all []string
	var listed bool
	if slices.ContainsFunc(failed, apierrors.IsForbidden) {
		all, listed = c.NodeNames(ctx)
	}
	for i, name := range names {
		malformed := len(validation.IsDNS1123Subdomain(name)) > 0
		if malformed || apierrors.IsNotFound(failed[i]) || listed && !slices.Contains(all, name) {
			unknown = append(unknown, name)
		}
	}
	return unknown
}

// NodeNames returns the names of all nodes, and whether they could be listed.
func (c *Cluster) NodeNames(ctx context.Context) (names []string, listed bool) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(nodeKind)
	err := c.List(ctx, &list)
	for i := range list.Items {
		names = append(names, list.Items[i].Name)
	}
	return names, err == nil
}
