package clusterfacts

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

// recent is the age from which a warning is left out. A pull that has not ended is kept at any age.
const recent = 15 * time.Minute

// The kubelet's reasons for the start and the end of an image pull.
const (
	pulling = "Pulling"
	pulled  = "Pulled"
)

// Events are the kubelets' recent warnings and unfinished image pulls, by node. The zero value has none.
type Events struct {
	byNode map[string][]v1alpha2.NodeEvent
	// missing is why there may be more.
	missing string
}

// EventsOf picks from Events that the caller has read itself.
func EventsOf(all []corev1.Event, now time.Time) Events {
	var notes []note
	for i := range all {
		if n, ok := noteOf(&all[i], now); ok {
			notes = append(notes, n)
		}
	}
	return eventsFrom(notes)
}

// note is the little that is kept of an Event.
type note struct {
	v1alpha2.NodeEvent
	node string
	of   container
}

type container struct {
	pod       types.UID
	fieldPath string
}

func noteOf(e *corev1.Event, now time.Time) (n note, ok bool) {
	last, count := LastSeen(e), e.Count
	if e.Series != nil {
		count = e.Series.Count
	}
	relevant := e.Reason == pulling || e.Reason == pulled || e.Type == corev1.EventTypeWarning && now.Sub(last) < recent
	if !relevant || cmp.Or(e.Source.Component, e.ReportingController) != "kubelet" {
		return note{}, false
	}
	n.NodeEvent = v1alpha2.NodeEvent{Reason: excerpt.Of(e.Reason, maxWord), Message: messageOf(e), Count: count, Last: metav1.NewTime(last)}
	// Whoever can create Events in one namespace must not speak for a Node, or for another namespace's pods.
	switch object := &e.InvolvedObject; {
	case object.Kind == "Node" && e.Namespace == metav1.NamespaceDefault:
		n.node = object.Name
	case object.Kind == "Pod" && e.Namespace == object.Namespace:
		n.node, n.of = cmp.Or(e.Source.Host, e.ReportingInstance), container{object.UID, object.FieldPath}
		n.Namespace, n.Pod = object.Namespace, excerpt.Of(object.Name, maxName)
	}
	return n, n.node != ""
}

// LastSeen returns when an Event says that it last occurred.
func LastSeen(e *corev1.Event) time.Time {
	switch {
	case e.Series != nil:
		return e.Series.LastObservedTime.Time
	case !e.LastTimestamp.IsZero():
		return e.LastTimestamp.Time
	default:
		return e.CreationTimestamp.Time
	}
}

// messageOf leaves out the command and the output of a probe or a hook, which can hold secrets.
// Of any other long message it keeps both ends, as a runtime's own error comes last.
func messageOf(e *corev1.Event) string {
	switch e.Reason {
	case pulled, "FailedPostStartHook", "FailedPreStopHook":
		return ""
	case "Unhealthy", "ProbeWarning":
		what, output, _ := strings.Cut(e.Message, ":") // Such as "Liveness probe failed".
		if what = excerpt.Of(what, maxWord); strings.Contains(output, "timed out") || strings.Contains(output, "deadline exceeded") {
			return what + ": timed out"
		}
		return what
	default:
		return excerpt.Of(e.Message, maxMessage)
	}
}

func eventsFrom(notes []note) Events {
	pulledAt := map[container]time.Time{}
	for _, n := range notes {
		if n.Reason == pulled && n.Last.After(pulledAt[n.of]) {
			pulledAt[n.of] = n.Last.Time
		}
	}
	byNode := map[string][]v1alpha2.NodeEvent{}
	for _, n := range notes {
		if finished := n.Reason == pulled || n.Reason == pulling && !pulledAt[n.of].Before(n.Last.Time); !finished {
			byNode[n.node] = append(byNode[n.node], n.NodeEvent)
		}
	}
	for node, events := range byNode {
		byNode[node] = mostTelling(events)
	}
	return Events{byNode: byNode}
}

// mostTelling keeps maxEvents, newest first. It takes one of each reason before a second of
// any, so that a hundred failing probes do not hide the one sandbox that cannot be made.
func mostTelling(events []v1alpha2.NodeEvent) (kept []v1alpha2.NodeEvent) {
	newestFirst := func(a, b v1alpha2.NodeEvent) int {
		return cmp.Or(b.Last.Compare(a.Last.Time), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Reason, b.Reason))
	}
	slices.SortFunc(events, newestFirst)
	for round := 0; len(kept) < min(len(events), maxEvents); round++ {
		passed := map[string]int{}
		for _, e := range events {
			if passed[e.Reason] == round && len(kept) < maxEvents {
				kept = append(kept, e)
			}
			passed[e.Reason]++
		}
	}
	slices.SortFunc(kept, newestFirst)
	return kept
}
