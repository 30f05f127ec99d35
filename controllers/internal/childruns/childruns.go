// Package childruns serves a controller whose object makes Runs from a template, as a Schedule or a
// Trigger does: it creates each Run once, finds them again, and trims their history.
//
// A Run's name is its lock. So the owner must create the Run, record it in its own status, and
// only then let it be removed.
package childruns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// Run is a NodeObservabilityRun.
type Run = v1alpha2.NodeObservabilityRun

// ErrNameTaken means that a Run of someone else's has the name.
var ErrNameTaken = errors.New("another Run has the name")

// SetOwner makes an object of one of the operator's kinds the controller of a Run.
func SetOwner(run *Run, owner metav1.Object, kind string) {
	// No blockOwnerDeletion: where owner references are policed, it takes the right to
	// update the owner's finalizers.
	run.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: v1alpha2.GroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true),
	}}
}

// Create creates a Run that has an owner, or returns the one that the same owner created before a crash.
func Create(ctx context.Context, c client.Writer, live client.Reader, run *Run, owner metav1.Object) (*Run, error) {
	err := c.Create(ctx, run)
	if !apierrors.IsAlreadyExists(err) {
		return run, err
	}
	existing := &Run{}
	if err := live.Get(ctx, client.ObjectKeyFromObject(run), existing); err != nil {
		// Not wrapped, as NotFound would be taken for the owner's and end the retries.
		return nil, fmt.Errorf("reading the Run that has its name: %s", err.Error())
	}
	if !metav1.IsControlledBy(existing, owner) {
		return nil, ErrNameTaken
	}
	return existing, nil
}

// List returns an owner's Runs, oldest first. They have its name in a label.
func List(ctx context.Context, from client.Reader, owner metav1.Object, label string) ([]*Run, error) {
	var list v1alpha2.NodeObservabilityRunList
	if err := from.List(ctx, &list, client.InNamespace(owner.GetNamespace()), client.MatchingLabels{label: owner.GetName()}); err != nil {
		return nil, err
	}
	var runs []*Run
	for i := range list.Items {
		if run := &list.Items[i]; metav1.IsControlledBy(run, owner) {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b *Run) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return runs, nil
}

// Active reports whether a Run is still at work.
func Active(run *Run) bool { return !run.Finished() && run.DeletionTimestamp == nil }
