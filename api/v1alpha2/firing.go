package v1alpha2

import (
	"strconv"
	"strings"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotations that tell why a Trigger created a Run. LabelTrigger names the Trigger.
const (
	// AnnotationTriggerSource holds a SourceKind.
	AnnotationTriggerSource = Group + "/trigger-source"
	// AnnotationTriggerReason holds what was seen, in words.
	AnnotationTriggerReason = Group + "/trigger-reason"
	// AnnotationTriggerNode holds the node that it fired for.
	AnnotationTriggerNode = Group + "/trigger-node"
	// AnnotationTriggerTime holds, in RFC 3339, when it fired.
	AnnotationTriggerTime = Group + "/trigger-time"
	// AnnotationTriggerNumber holds 1 on a Trigger's first Run, 2 on its second, and so on.
	AnnotationTriggerNumber = Group + "/trigger-number"
)

// maxFiringText is the most characters that are read of each annotation. It has room for a node's name.
const maxFiringText = 253

// SourceKind is a kind of sign that a Trigger can fire on.
type SourceKind string

// The kinds of source.
const (
	SourceNodeCondition SourceKind = "NodeCondition"
	SourceEvent         SourceKind = "Event"
	SourceAlert         SourceKind = "Alert"
	SourceUsage         SourceKind = "Usage"
)

// Firing is why a Trigger created a Run. It is zero for any other Run.
type Firing struct {
	// name is the Trigger's name.
	Name string `json:"name,omitempty"`
	// source is NodeCondition, Event, Alert or Usage.
	Source SourceKind `json:"source,omitempty"`
	// reason is what was seen, in words, such as "Ready has been False for 10s".
	Reason string `json:"reason,omitempty"`
	// node is the node that it fired for. The Run's other nodes are healthy peers.
	Node string `json:"node,omitempty"`
	// time is when it fired, by the manager's clock.
	Time metav1.MicroTime `json:"time,omitzero"`
}

// SetFiring writes why a Trigger creates the Run, and which of its firings that is.
func (r *NodeObservabilityRun) SetFiring(f Firing, number int64) {
	metav1.SetMetaDataLabel(&r.ObjectMeta, LabelTrigger, f.Name)
	for key, value := range map[string]string{
		AnnotationTriggerSource: string(f.Source),
		AnnotationTriggerReason: f.Reason,
		AnnotationTriggerNode:   f.Node,
		AnnotationTriggerTime:   f.Time.UTC().Format(metav1.RFC3339Micro),
		AnnotationTriggerNumber: strconv.FormatInt(number, 10),
	} {
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, key, value)
	}
}

// Firing returns why a Trigger created the Run. Whoever can write a Run can write its
// annotations, so their text is cut short and made printable.
func (r *NodeObservabilityRun) Firing() Firing {
	name := r.Labels[LabelTrigger]
	if name == "" {
		return Firing{}
	}
	f := Firing{
		Name:   name,
		Source: SourceKind(shortLine(r.Annotations[AnnotationTriggerSource])),
		Reason: shortLine(r.Annotations[AnnotationTriggerReason]),
		Node:   shortLine(r.Annotations[AnnotationTriggerNode]),
	}
	// JSON has no way to write a year beyond 9999, which a zone's offset could lead to.
	if at, err := time.Parse(time.RFC3339, r.Annotations[AnnotationTriggerTime]); err == nil && at.Unix() > 0 && at.UTC().Year() <= 9999 {
		f.Time = metav1.NewMicroTime(at.Truncate(time.Microsecond))
	}
	return f
}

// FiringNumber returns 1 for a Trigger's first Run, 2 for its second, and 0 for a Run of no Trigger.
func (r *NodeObservabilityRun) FiringNumber() int64 {
	number, err := strconv.ParseUint(r.Annotations[AnnotationTriggerNumber], 10, 32)
	if err != nil {
		return 0
	}
	return int64(number)
}

func shortLine(text string) string {
	room := maxFiringText
	return strings.Map(func(r rune) rune {
		switch room--; {
		case room < 0:
			return -1
		case !unicode.IsPrint(r):
			return ' '
		default:
			return r
		}
	}, text)
}
