// Package buckets opens the bucket from within the manager.
package buckets

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/apiobjects"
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
	opened, err := bucket.Connect(ctx, protocol.DestinationOf(s3), bucket.Access{
		Objects:          apiobjects.Reader{Client: o.Live, Namespace: o.Namespace},
		WorkloadIdentity: s3.WorkloadIdentity, Secret: secretName, CAConfigMap: s3.CAConfigMap,
	})
	switch fault, ok := errors.AsType[*bucket.ObjectError](err); {
	case !ok:
		return opened, err
	case fault.InContent:
		return nil, fmt.Errorf("in the %s %s, %w", fault.Kind, fault.Name, err)
	default:
		return nil, fmt.Errorf("reading the %s %s/%s: %w", fault.Kind, o.Namespace, fault.Name, err)
	}
}
