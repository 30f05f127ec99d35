// Package settings reads the administrator's NodeObservability.
package settings

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilities,verbs=get;list;watch

// Settings are the administrator's, or the defaults.
type Settings struct {
	v1alpha2.NodeObservabilitySpec
	// Found tells whether there is a NodeObservability.
	Found bool
}

// Read returns the settings that hold now.
func Read(ctx context.Context, reader client.Reader) (Settings, error) {
	var config v1alpha2.NodeObservability
	err := reader.Get(ctx, client.ObjectKey{Name: v1alpha2.ConfigName}, &config)
	if apierrors.IsNotFound(err) {
		return Settings{NodeObservabilitySpec: v1alpha2.DefaultSettings()}, nil
	}
	// The CRDs of an earlier release do not fill this in.
	config.Spec.Limits.MaxTasksPerNode = cmp.Or(config.Spec.Limits.MaxTasksPerNode, v1alpha2.DefaultSettings().Limits.MaxTasksPerNode)
	return Settings{NodeObservabilitySpec: config.Spec, Found: true}, err
}

// Reach returns the selector for the nodes that Runs may use.
func Reach(spec *v1alpha2.NodeObservabilitySpec) (labels.Selector, error) {
	selector := labels.Everything()
	for _, set := range []labels.Set{spec.NodeSelector, spec.Labels} {
		valid, err := labels.ValidatedSelectorFromSet(set)
		if err != nil {
			return nil, fmt.Errorf("the NodeObservability's spec.nodeSelector is invalid: %w", err)
		}
		requirements, _ := valid.Requirements()
		selector = selector.Add(requirements...)
	}
	return selector, nil
}
