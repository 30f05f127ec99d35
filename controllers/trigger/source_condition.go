package trigger

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// maxStatus bounds a condition's status in a reason. The API server lets a node write anything there.
const maxStatus = 16

// conditionSource reads the cached Nodes' conditions.
//
// It times them by the manager's clock, as a node's may be wrong. Only for a condition that
// already holds at the first look, as after a restart, does it take the node's word for since when.
type conditionSource struct {
	mu    sync.Mutex
	since map[client.ObjectKey]map[conditionTest]timeByNode
}

type timeByNode map[string]time.Time

// conditionTest is a NodeConditionSource without its duration.
type conditionTest struct {
	kind   corev1.NodeConditionType
	status metav1.ConditionStatus
}

func (t conditionTest) meansNotReady() bool { return t.status == "" && t.kind == corev1.NodeReady }

func (t conditionTest) isMetBy(status corev1.ConditionStatus) bool {
	switch {
	case t.meansNotReady():
		return status != corev1.ConditionTrue
	case t.status == "":
		return status == corev1.ConditionTrue
	default:
		return string(status) == string(t.status)
	}
}

func (t conditionTest) describe(status corev1.ConditionStatus, lasted time.Duration) string {
	is := excerpt.Of(string(status), maxStatus)
	switch {
	case lasted == 0:
		return fmt.Sprintf("%s is %s", t.kind, is)
	case t.meansNotReady():
		return fmt.Sprintf("Ready is %s, and has not been True for %s", is, words.Duration(lasted))
	default:
		return fmt.Sprintf("%s has been %s for %s", t.kind, is, words.Duration(lasted))
	}
}

func newConditionSource() *conditionSource {
	return &conditionSource{since: map[client.ObjectKey]map[conditionTest]timeByNode{}}
}

func (*conditionSource) kind() v1alpha2.SourceKind { return v1alpha2.SourceNodeCondition }

func (s *conditionSource) forget(trigger client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.since, trigger)
}

func (s *conditionSource) look(_ context.Context, seen *observation) (found sighting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := client.ObjectKeyFromObject(seen.trigger)
	before, after := s.since[key], map[conditionTest]timeByNode{}
	s.since[key] = after

	var unreported []string
	for _, entry := range seen.trigger.Spec.When {
		wanted := entry.NodeCondition
		if wanted == nil {
			continue
		}
		test, reported := conditionTest{corev1.NodeConditionType(wanted.Type), wanted.Status}, false
		after[test] = timeByNode{}
		reasons := map[corev1.ConditionStatus]string{} // In an outage, thousands of nodes have the same one.
		for _, node := range seen.nodes {
			i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == test.kind })
			if reported = reported || i >= 0; i < 0 || !test.isMetBy(node.Status.Conditions[i].Status) {
				continue
			}
			condition := &node.Status.Conditions[i]
			since := metSince(before[test], node.Name, condition, seen.now)
			after[test][node.Name] = since
			due := since.Add(wanted.For.Duration)
			if due.After(seen.now) {
				found.recheck = earliest(found.recheck, due)
				continue
			}
			if reasons[condition.Status] == "" {
				reasons[condition.Status] = test.describe(condition.Status, wanted.For.Duration)
			}
			found.symptoms = append(found.symptoms, symptom{node: node.Name, source: s.kind(), reason: reasons[condition.Status], began: due, last: seen.now})
		}
		if !reported && len(seen.nodes) > 0 {
			unreported = append(unreported, wanted.Type)
		}
	}
	if len(unreported) > 0 { // Not a problem, as some detectors add a condition only when it is True.
		found.notes = []string{fmt.Sprintf("No node has a condition of the type %s now.", words.SomeOf(unreported))}
	}
	return found
}

// metSince returns since when a node has met a test. known is from the last look, and nil at the first.
func metSince(known timeByNode, node string, condition *corev1.NodeCondition, now time.Time) time.Time {
	if since, ok := known[node]; ok {
		return since
	}
	if known == nil {
		return earliest(condition.LastTransitionTime.Time, now)
	}
	return now
}
