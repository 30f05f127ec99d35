// Package clusterfacts gathers what the API server knows of nodes' health, for the profile
// Census. The manager does so for its runners, and the plugin for a collection without an operator.
//
//	events := clusterfacts.ListEvents(ctx, reader, time.Now()) // once
//	assignment.Cluster = clusterfacts.Of(node, events)         // for each node
package clusterfacts

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

// The facts travel in an environment variable or a Task's status, so all of them are bounded.
const (
	maxRoles      = 8
	maxConditions = 24
	maxEvents     = 20
	maxWord       = 64
	maxName       = 253
	maxMessage    = 512
)

const rolePrefix = "node-role.kubernetes.io/"

// Of returns the facts of one node.
func Of(node *corev1.Node, events Events) *v1alpha2.ClusterFacts {
	return &v1alpha2.ClusterFacts{
		Roles:         rolesOf(node),
		Conditions:    conditionsOf(node),
		Events:        slices.Clone(events.byNode[node.Name]),
		EventsMissing: events.missing,
	}
}

func rolesOf(node *corev1.Node) (roles []string) {
	for label := range node.Labels {
		if role, ok := strings.CutPrefix(label, rolePrefix); ok {
			roles = append(roles, role)
		}
	}
	slices.Sort(roles)
	return roles[:min(len(roles), maxRoles)]
}

// conditionsOf keeps Ready and those that are not False, if there are too many. A problem
// detector can add dozens, which are False while all is well.
func conditionsOf(node *corev1.Node) []v1alpha2.NodeCondition {
	var telling, quiet []v1alpha2.NodeCondition
	for _, c := range node.Status.Conditions {
		condition := v1alpha2.NodeCondition{
			Type: excerpt.Of(string(c.Type), maxWord), Status: excerpt.Of(string(c.Status), maxWord),
			Reason: excerpt.Of(c.Reason, maxWord), Message: excerpt.Of(c.Message, maxMessage), Since: c.LastTransitionTime,
		}
		switch {
		case c.Type == corev1.NodeReady:
			telling = slices.Insert(telling, 0, condition)
		case c.Status != corev1.ConditionFalse:
			telling = append(telling, condition)
		default:
			quiet = append(quiet, condition)
		}
	}
	all := slices.Concat(telling, quiet)
	return all[:min(len(all), maxConditions)]
}
