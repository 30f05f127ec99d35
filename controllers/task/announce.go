package task

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// announceCause puts an Event on the Node, whose deepest cause has just been recorded. A Task
// records its causes once, so no retry or later manager repeats the Event.
//
// More people can read a Node's Events than a Run, so this names no culprit.
func (r *Reconciler) announceCause(t *task) {
	if r.Recorder == nil {
		return
	}
	// The kubelet gives the Node's name as its UID, and so every kubectl describe looks for that.
	node := &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: t.Spec.NodeName, UID: types.UID(t.Spec.NodeName)}
	// Without a related object, the recorder would fold the Events of two Runs into one.
	ref := &t.Spec.Run
	owner := &corev1.ObjectReference{APIVersion: v1alpha2.GroupVersion.String(), Kind: "NodeObservabilityRun", Namespace: ref.Namespace, Name: ref.Name, UID: ref.UID}
	r.Recorder.Eventf(node, owner, corev1.EventTypeWarning, "CauseFound", "Diagnose",
		"The Run %s found a cause of the kind %s.", ref.Key(), t.Status.Causes[0].Kind)
}
