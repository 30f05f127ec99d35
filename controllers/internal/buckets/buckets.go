// Package buckets opens the bucket from within the manager.
package buckets

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// +kubebuilder:rbac:groups="",resources=secrets;configmaps,verbs=get,namespace=node-observability-operator

// Opener reads credentials afresh each time, so that a rotated Secret counts at once
// and none stays in a cache.
type Opener struct {
	Live client.Reader
	// Namespace is the operator's.
	Namespace string
}

// Open opens the bucket with the keys in a Secret, or with the workload identity.
func (o Opener) Open(ctx context.Context, s3 *v1alpha2.S3Storage, secretName v1alpha2.ObjectName) (*bucket.Bucket, error) {
	var keys, ca bucket.Source
	if secretName != "" {
		var secret corev1.Secret
		if err := o.get(ctx, "Secret", secretName, &secret); err != nil {
			return nil, err
		}
		keys = bucket.Source{Name: fmt.Sprintf("in the Secret %s,", secretName), Lookup: func(key string) []byte { return secret.Data[key] }}
	}
	if s3.CAConfigMap != "" {
		var configMap corev1.ConfigMap
		if err := o.get(ctx, "ConfigMap", s3.CAConfigMap, &configMap); err != nil {
			return nil, err
		}
		ca = bucket.Source{Name: fmt.Sprintf("in the ConfigMap %s,", s3.CAConfigMap), Lookup: func(key string) []byte {
			return append([]byte(configMap.Data[key]), configMap.BinaryData[key]...)
		}}
	}
	options, err := bucket.AccessFor(s3.WorkloadIdentity, keys, ca)
	if err != nil {
		return nil, err
	}
	return bucket.Open(protocol.DestinationOf(s3), options)
}

func (o Opener) get(ctx context.Context, kind string, name v1alpha2.ObjectName, into client.Object) error {
	if err := o.Live.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: string(name)}, into); err != nil {
		return fmt.Errorf("reading the %s %s/%s: %w", kind, o.Namespace, name, err)
	}
	return nil
}
