package clusterfacts

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

var (
	noon   = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	worker = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}
)

// podEvent is one that the worker's kubelet wrote.
func podEvent(pod, reason, message string, age time.Duration) corev1.Event {
	e := corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: "shop"},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: "shop", Name: pod, UID: types.UID(pod)},
		Source:         corev1.EventSource{Component: "kubelet", Host: worker.Name},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: message, LastTimestamp: metav1.NewTime(noon.Add(-age)),
	}
	if reason == pulling || reason == pulled {
		e.Type = corev1.EventTypeNormal
	}
	return e
}

func picked(events ...corev1.Event) []v1alpha2.NodeEvent {
	return Of(worker, EventsOf(events, noon)).Events
}

func TestWhichEventsAreANodes(t *testing.T) {
	ofNode := corev1.ObjectReference{Kind: "Node", Name: worker.Name}
	for name, c := range map[string]struct {
		change func(*corev1.Event)
		kept   bool
	}{
		"a pod's warning":                {func(*corev1.Event) {}, true},
		"the Node's":                     {func(e *corev1.Event) { e.Namespace, e.InvolvedObject = "default", ofNode }, true},
		"the Node's, from a tenant":      {func(e *corev1.Event) { e.InvolvedObject = ofNode }, false},
		"of another namespace's pod":     {func(e *corev1.Event) { e.Namespace = "other" }, false},
		"of another node":                {func(e *corev1.Event) { e.Source.Host = "other" }, false},
		"not from a kubelet":             {func(e *corev1.Event) { e.Source.Component = "default-scheduler" }, false},
		"no warning":                     {func(e *corev1.Event) { e.Type = corev1.EventTypeNormal }, false},
		"an old warning":                 {func(e *corev1.Event) { e.LastTimestamp.Time = noon.Add(-time.Hour) }, false},
		"an old pull that has not ended": {func(e *corev1.Event) { *e = podEvent("a", pulling, "", time.Hour) }, true},
		"in the newer API's fields": {func(e *corev1.Event) {
			e.Source, e.LastTimestamp = corev1.EventSource{}, metav1.Time{}
			e.ReportingController, e.ReportingInstance, e.Series = "kubelet", worker.Name, &corev1.EventSeries{LastObservedTime: metav1.NewMicroTime(noon)}
		}, true},
	} {
		e := podEvent("a", "FailedMount", "", time.Minute)
		c.change(&e)
		kept := len(picked(e)) == 1
		NewWithT(t).Expect(kept).To(Equal(c.kept), name)
	}
}

func TestOnlyUnfinishedPullsAreKept(t *testing.T) {
	NewWithT(t).Expect(picked(
		podEvent("done", pulling, "", time.Minute), podEvent("done", pulled, "", time.Minute),
		podEvent("again", pulled, "", time.Hour), podEvent("again", pulling, "", time.Minute),
	)).To(ConsistOf(HaveField("Pod", "again")))
}

func TestManyEventsOfOneReasonHideNoOther(t *testing.T) {
	events := []corev1.Event{podEvent("stuck", "FailedCreatePodSandBox", "", 10*time.Minute)}
	for i := range 100 {
		events = append(events, podEvent(fmt.Sprint("pod-", i), "Unhealthy", "", time.Duration(i)*time.Second))
	}
	g, kept := NewWithT(t), picked(events...)
	g.Expect(kept).To(HaveLen(maxEvents))
	g.Expect([]string{kept[0].Pod, kept[maxEvents-1].Pod}).To(Equal([]string{"pod-0", "stuck"}))
}

func TestWhatIsKeptOfAMessage(t *testing.T) {
	g := NewWithT(t)
	of := func(reason, message string) string { return picked(podEvent("a", reason, message, 0))[0].Message }
	g.Expect(of("Failed", "Error: "+strings.Repeat("failed to go on: ", 200)+"no space\x1b left")).To(
		And(HaveLen(maxMessage), HavePrefix("Error: "), HaveSuffix("no space left")))
	g.Expect(of("Unhealthy", "Liveness probe failed: password=s3cret")).To(Equal("Liveness probe failed"))
	g.Expect(of("Unhealthy", `Readiness probe failed: command "db -p s3cret" timed out`)).To(Equal("Readiness probe failed: timed out"))
	g.Expect(of("FailedPreStopHook", "Exec lifecycle hook ([db -p s3cret]) failed")).To(BeEmpty())
}

func TestRolesAndConditions(t *testing.T) {
	node := worker.DeepCopy()
	node.Labels = map[string]string{rolePrefix + "etcd": "true", rolePrefix + "control-plane": "", "zone": "a"}
	for i := range 50 {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeConditionType(fmt.Sprint("Check", i)), Status: corev1.ConditionFalse})
	}
	node.Status.Conditions = append(node.Status.Conditions,
		corev1.NodeCondition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue}, corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionFalse})

	g, facts := NewWithT(t), Of(node, Events{})
	g.Expect(facts.Roles).To(Equal([]string{"control-plane", "etcd"}))
	g.Expect(facts.Conditions).To(And(HaveLen(maxConditions), ContainElements(HaveField("Type", "Ready"), HaveField("Type", "DiskPressure"))))
}
