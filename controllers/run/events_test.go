package run

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// noteSink passes on the note of each Event that is created. One that is folded into another is only patched.
type noteSink struct {
	events.EventSink
	created chan string
}

func (s noteSink) Create(_ context.Context, event *eventsv1.Event) (*eventsv1.Event, error) {
	s.created <- event.Note
	return event, nil
}

func (noteSink) Patch(_ context.Context, event *eventsv1.Event, _ []byte) (*eventsv1.Event, error) {
	return event, nil
}

func TestProblemsOfOneNodeAndReasonEachGetAnEvent(t *testing.T) {
	g, run := NewWithT(t), startedRun(1)
	timeout := func(message string) v1alpha2.Problem {
		return v1alpha2.Problem{Node: "a", Reason: v1alpha2.ReasonTargetTimeout, Message: message}
	}
	after := run.Status.DeepCopy()
	after.Failures = []v1alpha2.Problem{timeout("containerd's profile"), timeout("the kubelet's profile")}
	after.Warnings = []v1alpha2.Problem{timeout("the kubelet's metrics")}

	sink := noteSink{created: make(chan string, 3)}
	broadcaster := events.NewBroadcaster(sink)
	g.Expect(broadcaster.StartRecordingToSinkWithContext(t.Context())).To(Succeed())
	t.Cleanup(broadcaster.Shutdown)
	recorder := broadcaster.NewRecorder(scheme.Scheme, "test")
	for _, n := range eventsBetween(&run.Status, after) {
		n.record(recorder, run)
	}

	notes := make([]string, cap(sink.created))
	for i := range notes {
		g.Eventually(sink.created, "30s").Should(Receive(&notes[i]))
	}
	g.Expect(notes).To(ConsistOf("containerd's profile", "the kubelet's profile", "the kubelet's metrics"))
}
