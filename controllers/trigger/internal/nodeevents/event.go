package nodeevents

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeobs/node-observability-operator/internal/clusterfacts"
)

// operatorName is the manager's name in its Events, and in its pods' labels.
const operatorName = "node-observability-operator"

// occurrences are what is new in an Event, which stands for all the repeats of one message.
type occurrences struct {
	// last is the time of the latest.
	last time.Time
	// earlier is how many more there were. Their times are not known, so they get the earliest that they can have had.
	earlier   int
	earlierAt time.Time
}

// knownEvent is how an Event was when it was last seen.
type knownEvent struct {
	count int32
	last  time.Time
}

// eventKey has the watch in it, so that a reason which is followed anew counts its Events anew.
type eventKey struct {
	by  *followed
	uid types.UID
}

// take notes an Event. live says that a watch has just brought it, and so that it is new by any clock.
func (l *Log) take(f *followed, e *corev1.Event, live bool) {
	node, pod := subjectOf(e)
	if node == "" && pod.name == "" {
		return
	}
	now, key := l.config.Clock.Now(), eventKey{f, e.UID}
	var before *knownEvent
	if value, ok := l.known.Get(key); ok {
		before = new(value.(knownEvent))
	}
	o, after, isNew := occurrencesOf(e, before, live, now)
	if !isNew || now.Sub(o.last) > maxAge {
		return
	}
	l.known.Add(key, after)
	if node != "" {
		l.add(f, node, o)
		return
	}
	l.pods.find(pod, o.last, func(found placement) {
		if found.forbidden {
			l.noteMissedPod(f)
		}
		l.add(f, found.node, o)
	})
}

// subjectOf returns the Node or the pod that an Event may speak for, if any.
func subjectOf(e *corev1.Event) (node string, pod podReference) {
	object := &e.InvolvedObject
	switch {
	case cmp.Or(e.ReportingController, e.Source.Component) == operatorName, cmp.Or(object.APIVersion, "v1") != "v1":
	case len(validation.IsDNS1123Subdomain(object.Name)) > 0, len(object.UID) > validation.DNS1123SubdomainMaxLength:
	case object.Kind == "Node" && (e.Namespace == metav1.NamespaceDefault || e.Namespace == metav1.NamespaceSystem):
		node = object.Name
	case object.Kind == "Pod" && e.Namespace == object.Namespace:
		pod = podReference{e.Namespace, object.Name, object.UID}
	}
	return node, pod
}

// occurrencesOf compares an Event with how it was before, which is nil if that is not known.
func occurrencesOf(e *corev1.Event, before *knownEvent, live bool, now time.Time) (o occurrences, after knownEvent, isNew bool) {
	count, stated := e.Count, clusterfacts.LastSeen(e)
	if e.Series != nil {
		count = e.Series.Count
	}
	after = knownEvent{count: max(count, 1), last: stated}
	if live || stated.After(now) {
		after.last = now
	}
	if before != nil {
		return occurrences{last: after.last, earlier: int(after.count-before.count) - 1, earlierAt: before.last}, after, after.count > before.count
	}
	first := cmp.Or(e.FirstTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
	lasted := min(max(stated.Sub(first), 0), maxAge)
	return occurrences{last: after.last, earlier: int(after.count) - 1, earlierAt: after.last.Add(-lasted)}, after, true
}
