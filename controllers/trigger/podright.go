package trigger

import (
	"context"
	"fmt"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	ctrl "sigs.k8s.io/controller-runtime"
)

const (
	// podRightInterval is for how long an answer about the right to get pods is believed.
	podRightInterval = 15 * time.Second
	podRightTimeout  = 2 * time.Second
)

// podRight tells whether the manager may get every namespace's pods. It needs that to place their Events,
// and an installation grants it only on request, as a pod's spec can hold secrets.
type podRight struct {
	reviews authorization.SelfSubjectAccessReviewInterface
	// namespace is the operator's.
	namespace string

	mu      sync.Mutex
	askedAt time.Time
	denied  bool
}

// lack returns a sentence about the missing right, or nothing. If the API server does not answer, its last answer holds.
func (p *podRight) lack(ctx context.Context, now time.Time) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.askedAt) >= podRightInterval {
		p.askedAt = now
		ctx, cancel := context.WithTimeout(ctx, podRightTimeout)
		defer cancel()
		review, err := p.reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "pods"},
		}}, metav1.CreateOptions{})
		if err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot ask whether the manager may get pods")
		} else {
			p.denied = !review.Status.Allowed
		}
	}
	if !p.denied {
		return ""
	}
	const role = "node-observability-pod-events"
	return fmt.Sprintf("The Events of pods do not count, as the manager may not get pods. Set the chart's podEvents.enabled, or have an administrator run: "+
		"kubectl create clusterrole %[1]s --verb=get --resource=pods && "+
		"kubectl create clusterrolebinding %[1]s --clusterrole=%[1]s --serviceaccount=%[2]s:node-observability-operator", role, p.namespace)
}
