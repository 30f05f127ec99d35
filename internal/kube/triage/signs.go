package triage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// sign is one reason to think a node unwell.
type sign struct {
	rank rank
	says string
}

// rank orders signs, the gravest first.
type rank int

const (
	notReady rank = iota
	badCondition
	warningEvent
)

// nodeWarnings are the reasons of the kubelet's Events that point at the node. A failing probe,
// a crash loop or a wrong image points at an app, and some warnings come with every kubelet's start.
var nodeWarnings = []string{
	"ContainerGCFailed", "EvictionThresholdMet", "FailedNodeAllocatableEnforcement", "FreeDiskSpaceFailed", "ImageGCFailed",
	"KubeletSetupFailed", "Rebooted", "SystemOOM",
	"FailedCreatePodContainer", "FailedCreatePodSandBox", "FailedKillPod", "FailedPodSandBoxStatus", "NetworkNotReady",
}

// signsOf returns why a node looks unwell, the gravest sign first.
func signsOf(facts *v1alpha2.ClusterFacts, now time.Time) (signs []sign) {
	if !slices.ContainsFunc(facts.Conditions, func(c v1alpha2.NodeCondition) bool { return c.Type == string(corev1.NodeReady) }) {
		signs = append(signs, sign{notReady, "its kubelet has never reported"})
	}
	for _, c := range facts.Conditions {
		if !c.TellsOfTrouble() {
			continue
		}
		s := sign{badCondition, c.Type + " is " + c.Status}
		if c.Type == string(corev1.NodeReady) {
			s.rank = notReady
		}
		if !c.Since.IsZero() {
			s.says += " for " + duration.HumanDuration(max(now.Sub(c.Since.Time), 0))
		}
		if c.Reason != "" {
			s.says += " (" + c.Reason + ")"
		}
		signs = append(signs, s)
	}
	var told []string
	for _, e := range facts.Events {
		if pointsAtNode(e) && !slices.Contains(told, e.Reason) {
			told = append(told, e.Reason)
			signs = append(signs, sign{warningEvent, fmt.Sprintf("the Event %s %s ago", e.Reason, duration.HumanDuration(max(now.Sub(e.Last.Time), 0)))})
		}
	}
	slices.SortStableFunc(signs, func(a, b sign) int { return cmp.Compare(a.rank, b.rank) })
	return signs
}

func pointsAtNode(e v1alpha2.NodeEvent) bool {
	// The kubelet gives these reasons whatever went wrong. A timeout is the runtime's, unless a registry was asked.
	timedOut := (e.Reason == "Failed" || e.Reason == "FailedSync") && strings.Contains(e.Message, "deadline exceeded") && !strings.Contains(e.Message, "pull")
	return timedOut || slices.Contains(nodeWarnings, e.Reason)
}

func ready(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func healthy(node *corev1.Node) bool {
	return ready(node) && !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return v1alpha2.NodeCondition{Type: string(c.Type), Status: string(c.Status)}.TellsOfTrouble()
	})
}
