package nodeevents

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestWhatIsNewInAnEvent(t *testing.T) {
	now := time.Date(2026, 1, 1, 3, 0, 0, 0, time.UTC)
	ago := func(minutes time.Duration) time.Time { return now.Add(-minutes * time.Minute) }
	repeated := func(count int32, first, last time.Duration) *corev1.Event {
		return &corev1.Event{Count: count, FirstTimestamp: metav1.NewTime(ago(first)), LastTimestamp: metav1.NewTime(ago(last))}
	}
	series := &corev1.Event{EventTime: metav1.NewMicroTime(ago(4)), Series: &corev1.EventSeries{Count: 2, LastObservedTime: metav1.NewMicroTime(ago(1))}}
	for name, c := range map[string]struct {
		event  *corev1.Event
		before *knownEvent
		live   bool
		want   *occurrences
	}{
		"listed":                      {repeated(3, 20, 2), nil, false, &occurrences{ago(2), 2, ago(20)}},
		"listed, and dated tomorrow":  {repeated(1, -999, -999), nil, false, &occurrences{now, 0, now}},
		"from a clock that is behind": {repeated(3, 31, 30), nil, true, &occurrences{now, 2, ago(1)}},
		"a series":                    {series, nil, false, &occurrences{ago(1), 1, ago(4)}},
		"with repeats left out":       {repeated(9, 60, 0), &knownEvent{5, ago(7)}, true, &occurrences{now, 3, ago(7)}},
		"changed, but not repeated":   {repeated(5, 60, 0), &knownEvent{5, ago(7)}, true, nil},
	} {
		got, _, isNew := occurrencesOf(c.event, c.before, c.live, now)
		if isNew != (c.want != nil) || isNew && got != *c.want {
			t.Errorf("%s: got %v and %v, want %v", name, got, isNew, c.want)
		}
	}
}

func TestTheOperatorsOwnEventsDoNotCount(t *testing.T) {
	g, e := NewWithT(t), &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: "default"}, InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: "a"}}
	g.Expect(subjectOf(e)).To(Equal("a"))
	e.ReportingController = operatorName
	g.Expect(subjectOf(e)).To(BeEmpty())
}

func TestAStaticPodIsFoundByItsMirror(t *testing.T) {
	mirror := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "etcd-a", UID: "mirror", Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "static"}},
		Spec:       corev1.PodSpec{NodeName: "a"},
	}
	finder := newPodFinder(fake.NewClientBuilder().WithObjects(mirror).Build(), "ops")
	NewWithT(t).Expect(finder.read(t.Context(), podReference{"kube-system", "etcd-a", "static"}).node).To(Equal("a"))
}

func TestAFloodInOneNamespaceHoldsUpNoOther(t *testing.T) {
	g, finder := NewWithT(t), newPodFinder(nil, "ops")
	for i := range 10 * maxWaiting {
		finder.find(podReference{namespace: "flood", name: fmt.Sprint(i)}, time.Time{}, nil)
	}
	finder.find(podReference{namespace: "shop", name: "cart"}, time.Time{}, nil)
	g.Expect(finder.waiting["flood"]).To(HaveLen(maxWaiting))
	g.Expect(finder.next(<-finder.turns).pod.namespace).To(Equal("flood"))
	g.Expect(finder.next(<-finder.turns).pod.name).To(Equal("cart"))

	for i := range 2 * maxNamespaces {
		finder.find(podReference{namespace: fmt.Sprint(i), name: "pod"}, time.Time{}, nil)
	}
	g.Expect(finder.waiting).To(HaveLen(maxNamespaces))
}

func TestOldEventsDoNotPushOutANewOne(t *testing.T) {
	finder, now := newPodFinder(nil, "ops"), time.Now()
	finder.find(podReference{namespace: "shop", name: "new"}, now, nil)
	for i := range 2 * maxWaiting {
		finder.find(podReference{namespace: "shop", name: fmt.Sprint(i)}, now.Add(-time.Hour), nil)
	}
	NewWithT(t).Expect(finder.next(<-finder.turns).pod.name).To(Equal("new"))
}

// newLog follows Events in an empty cluster.
func newLog(t *testing.T, now clock.PassiveClock) *Log {
	cluster := fake.NewClientBuilder().WithIndex(&corev1.Event{}, "reason", func(client.Object) []string { return nil }).Build()
	return Start(t.Context(), Config{Live: cluster, Cache: cluster, Clock: now, Changed: func(string) {}})
}

func TestAMissedPodIsForgottenOnceNoTriggerCouldCountIt(t *testing.T) {
	g, now := NewWithT(t), clocktesting.NewFakePassiveClock(time.Now())
	log := newLog(t, now)
	log.Follow(sets.New("A"))
	log.noteMissedPod(log.byReason["A"])
	missed, _ := log.Health("A")
	g.Expect(missed).To(BeTrue())
	now.SetTime(now.Now().Add(maxAge))
	missed, _ = log.Health("A")
	g.Expect(missed).To(BeFalse())
}

func TestReasonsBeyondTheLimitWaitForAPlace(t *testing.T) {
	g, log, reasons := NewWithT(t), newLog(t, clock.RealClock{}), sets.New[string]()
	for i := range maxReasons {
		reasons.Insert(fmt.Sprint("Reason", i))
	}
	log.Follow(reasons)
	log.Follow(reasons.Insert("Another"))
	_, err := log.Health("Another")
	g.Expect(err).To(MatchError(ErrTooManyReasons))
	g.Expect(log.byReason).To(HaveLen(maxReasons))

	log.Follow(reasons.Delete("Reason0"))
	_, err = log.Health("Another")
	g.Expect(err).NotTo(HaveOccurred())
}
