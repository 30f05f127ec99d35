package nodeobservability

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/admission"
)

// The pods are dry runs, which RBAC cannot tell from real ones.
// +kubebuilder:rbac:groups="",resources=pods,verbs=create,namespace=node-observability-operator
// The manager watches its own Namespace alone, but that may have any name.
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=list;watch

const (
	// refusedInterval is how soon a fix is noticed that leaves the Namespace as it is.
	refusedInterval = 10 * time.Second
	// admissionLag is left for the API server, whose admission reads Namespaces from a cache of its own.
	admissionLag = 2 * time.Second
)

// admissionCheck is the latest dry run, and what it was made under.
type admissionCheck struct {
	verdict admission.Verdict
	fault   error
	// due is when to check again though nothing has changed. Zero means never.
	due time.Time

	settings         settingsVersion
	namespaceVersion string
}

type settingsVersion struct {
	uid        types.UID
	generation int64
}

// checkAdmission brings lastCheck up to date. A dry run is a write to the audit log and
// to every webhook, so a verdict that lets the pods in stands until the settings or the
// Namespace change.
func (r *Reconciler) checkAdmission(ctx context.Context, config *v1alpha2.NodeObservability, reachable []*corev1.Node) error {
	var namespace corev1.Namespace
	if err := r.Client.Get(ctx, client.ObjectKey{Name: r.Namespace}, &namespace); err != nil {
		return err
	}
	check, now := &r.lastCheck, r.Clock.Now()
	due := !check.due.IsZero() && !now.Before(check.due)
	if due {
		check.due = time.Time{}
	}
	if current := (settingsVersion{config.UID, config.Generation}); due || current != check.settings {
		check.settings = current
		check.verdict, check.fault = admission.Check(ctx, r.Client, r.Namespace, r.Image, &config.Spec)
	}

	switch refused := check.fault != nil || slices.ContainsFunc(reachable, check.verdict.Bars); {
	case check.namespaceVersion != "" && check.namespaceVersion != namespace.ResourceVersion:
		check.due = now.Add(admissionLag)
	case refused && check.due.IsZero():
		check.due = now.Add(refusedInterval)
	}
	check.namespaceVersion = namespace.ResourceVersion
	return nil
}
