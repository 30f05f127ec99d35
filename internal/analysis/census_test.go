package analysis

import (
	"slices"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

func TestWhichPodsAreOurs(t *testing.T) {
	pods, workloads := &census.Pods{}, &census.Workloads{}
	for _, pod := range []struct {
		namespace, name          string
		runner, listed, labelled bool
	}{
		{namespace: "ops", name: "this-run", runner: true, listed: true, labelled: true},
		{namespace: "ops", name: "another-run", listed: true, labelled: true},
		{namespace: "ops", name: "node-observability-reader-x7k2p", listed: true},
		{namespace: "ops", name: "came-and-went"},
		{namespace: "ops", name: "neighbour", listed: true},
		{namespace: "shop", name: "copied-label", listed: true, labelled: true},
		{namespace: "shop", name: "node-observability-lookalike", listed: true},
		{namespace: "shop", name: "short-lived"},
	} {
		pods.Pods = append(pods.Pods, census.Pod{UID: pod.name, Namespace: pod.namespace, Name: pod.name, Runner: pod.runner})
		if pod.listed {
			workloads.Pods = append(workloads.Pods, census.Workload{UID: pod.name, Namespace: pod.namespace, Name: pod.name, Ours: pod.labelled})
		}
	}
	for name, test := range map[string]struct {
		files evidence.Census
		want  []string
	}{
		"on the node":     {evidence.Census{Pods: pods, Workloads: workloads}, []string{"this-run", "another-run", "node-observability-reader-x7k2p", "came-and-went"}},
		"through a relay": {evidence.Census{Workloads: workloads}, []string{"this-run", "another-run", "copied-label"}},
	} {
		var ours []string
		for _, pod := range joinCensus(test.files).AllPods {
			if pod.Ours {
				ours = append(ours, pod.Name)
			}
		}
		if !slices.Equal(ours, test.want) {
			t.Errorf("%s, these are ours: %q, want %q", name, ours, test.want)
		}
	}
}
