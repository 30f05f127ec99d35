package doctor

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// These return nil for an object that does not exist.

func read[T any](ctx context.Context, e *exam, path string) (*T, error) {
	object := new(T)
	if err := e.cluster.Read(ctx, path, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// get reads from the operator's namespace, if the kind has one.
func get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, e *exam, name string) (*T, error) {
	object := new(T)
	if err := e.cluster.Get(ctx, client.ObjectKey{Namespace: e.cluster.Namespace, Name: name}, P(object)); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

func (e *exam) deployment(ctx context.Context, name string) (*appsv1.Deployment, error) {
	return get[appsv1.Deployment](ctx, e, name)
}

func (e *exam) settings(ctx context.Context) (*v1alpha2.NodeObservability, error) {
	return get[v1alpha2.NodeObservability](ctx, e, v1alpha2.ConfigName)
}
