// Package apiobjects reads a bucket's Secret and ConfigMap through the API server. It is
// apart from package bucket so that a Job's runner needs no Kubernetes client.
package apiobjects

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// Reader implements bucket.Objects.
type Reader struct {
	Client client.Reader
	// Namespace is the operator's.
	Namespace string
}

// Read returns the API server's own error for an object that it does not give.
func (r Reader) Read(ctx context.Context, object bucket.Object) (func(key string) []byte, error) {
	name := client.ObjectKey{Namespace: r.Namespace, Name: string(object.Name)}
	if object.Kind == bucket.Secret {
		var secret corev1.Secret
		err := r.Client.Get(ctx, name, &secret)
		return func(key string) []byte { return secret.Data[key] }, err
	}
	var configMap corev1.ConfigMap
	err := r.Client.Get(ctx, name, &configMap)
	return func(key string) []byte { return append([]byte(configMap.Data[key]), configMap.BinaryData[key]...) }, err
}
