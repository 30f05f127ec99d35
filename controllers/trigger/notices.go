package trigger

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

const (
	eventAction = "Trigger"
	// maxNote is the API server's limit on an Event's text.
	maxNote = 1024
)

// notice is an Event on a Trigger.
type notice struct {
	kind, reason, note string
	// related keeps the recorder from folding the Events of two Runs into one.
	related runtime.Object
}

// noticesOf returns what is new in a status: Runs, and a problem.
func noticesOf(seen *observation, after *v1alpha2.TriggerStatus) (notices []notice) {
	before := &seen.trigger.Status
	for _, run := range unrecorded(before, seen.runs) {
		f := run.Firing()
		note := fmt.Sprintf("Created the Run %s for %s: %s.", run.Name, f.Node, f.Reason)
		notices = append(notices, notice{corev1.EventTypeNormal, "Fired", excerpt.Of(note, maxNote), run})
	}
	was, is := meta.FindStatusCondition(before.Conditions, v1alpha2.ConditionReady), meta.FindStatusCondition(after.Conditions, v1alpha2.ConditionReady)
	if is != nil && is.Status == metav1.ConditionFalse && (was == nil || was.Message != is.Message) {
		notices = append(notices, notice{kind: corev1.EventTypeWarning, reason: is.Reason, note: excerpt.Of(is.Message, maxNote)})
	}
	return notices
}
