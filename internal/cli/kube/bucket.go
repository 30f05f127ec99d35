package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// ContentError says that a Secret or ConfigMap was read, and does not hold what it should.
type ContentError struct{ error }

func inContent[T any](value T, err error) (T, error) {
	if err != nil {
		return value, ContentError{err}
	}
	return value, nil
}

// BucketKeys reads the keys in one of the operator's Secrets.
func (c *Cluster) BucketKeys(ctx context.Context, name v1alpha2.ObjectName) (bucket.Credentials, error) {
	var secret corev1.Secret
	if err := c.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: string(name)}, &secret); err != nil {
		return bucket.Credentials{}, err
	}
	return inContent(bucket.KeysFrom(func(key string) []byte { return secret.Data[key] }))
}

// BucketCA reads the CA in one of the operator's ConfigMaps.
func (c *Cluster) BucketCA(ctx context.Context, name v1alpha2.ObjectName) ([]byte, error) {
	var configMap corev1.ConfigMap
	if err := c.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: string(name)}, &configMap); err != nil {
		return nil, err
	}
	return inContent(bucket.CAFrom(func(key string) []byte { return append([]byte(configMap.Data[key]), configMap.BinaryData[key]...) }))
}
