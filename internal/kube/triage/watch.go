package triage

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// maxSources is the most that a Trigger may have.
const maxSources = 32

// conditionType matches the types that a Trigger can name.
var conditionType = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_./]{0,127}$`)

// WatchAdvice is what a Trigger should fire on in one cluster.
type WatchAdvice struct {
	Sources []v1alpha2.TriggerSource
	// Notes tell what a Trigger cannot do there.
	Notes []string
}

// UsualSources returns the signs of trouble that every cluster has. The sample Trigger and the chart's have the same.
func UsualSources() []v1alpha2.TriggerSource {
	return []v1alpha2.TriggerSource{
		{NodeCondition: &v1alpha2.NodeConditionSource{Type: string(corev1.NodeReady), For: metav1.Duration{Duration: 10 * time.Second}}},
		{NodeCondition: &v1alpha2.NodeConditionSource{Type: string(corev1.NodeMemoryPressure)}},
		{NodeCondition: &v1alpha2.NodeConditionSource{Type: string(corev1.NodeDiskPressure)}},
		{NodeCondition: &v1alpha2.NodeConditionSource{Type: string(corev1.NodePIDPressure)}},
		{Event: &v1alpha2.EventSource{Reasons: []string{"FailedCreatePodSandBox"}, Count: 3, Within: metav1.Duration{Duration: 5 * time.Minute}}},
	}
}

// AdviseWatch adds to the usual sources what the cluster offers. What it may not read is left out, with a note.
func AdviseWatch(ctx context.Context, cluster client.Reader, nodeSelector map[string]string) WatchAdvice {
	advice := WatchAdvice{Sources: UsualSources()}
	var settings v1alpha2.NodeObservability
	if err := cluster.Get(ctx, client.ObjectKey{Name: v1alpha2.ConfigName}, &settings); client.IgnoreNotFound(err) != nil {
		advice.Notes = append(advice.Notes, fmt.Sprintf("It is not known whether there is an agent or a bucket: %v", err))
	} else {
		advice.Notes = Losses(&settings.Spec)
	}
	if settings.Spec.Agent.Enabled {
		for _, target := range v1alpha2.Targets() {
			advice.Sources = append(advice.Sources, v1alpha2.TriggerSource{Usage: &v1alpha2.UsageSource{
				Target: target, CPU: new(resource.MustParse("1")), Memory: new(resource.MustParse("2Gi")), For: metav1.Duration{Duration: 20 * time.Second},
			}})
		}
	}
	var list corev1.NodeList
	if err := cluster.List(ctx, &list, client.MatchingLabels(nodeSelector)); err != nil {
		advice.Notes = append(advice.Notes, fmt.Sprintf("It is not known what other conditions the nodes report: %v", err))
	}
	for _, condition := range reportedConditions(list.Items) {
		has := func(s v1alpha2.TriggerSource) bool {
			return s.NodeCondition != nil && s.NodeCondition.Type == condition.Type
		}
		if len(advice.Sources) < maxSources && !slices.ContainsFunc(advice.Sources, has) {
			advice.Sources = append(advice.Sources, v1alpha2.TriggerSource{NodeCondition: &condition})
		}
	}
	return advice
}

// Losses tells what a Trigger's Runs lack with these settings.
func Losses(settings *v1alpha2.NodeObservabilitySpec) (sentences []string) {
	if !settings.Agent.Enabled {
		sentences = append(sentences, "There is no agent. So a Run lacks the minutes before it, a node that cannot start a pod is seen only from outside, "+
			"and a daemon's CPU or memory cannot fire a Trigger. To change that, set the NodeObservability's agent.enabled.")
	}
	if settings.Storage.S3 == nil {
		sentences = append(sentences, "There is no bucket. So when a node is replaced its files go with it, and only the causes in the Run's status remain. "+
			"To change that, set the NodeObservability's storage.s3.")
	}
	return sentences
}

// reportedConditions returns each type that the nodes have, with its unhealthy status. It leaves out
// a type that most nodes have in that status now, which must be normal there whatever its name suggests.
func reportedConditions(nodes []corev1.Node) (sources []v1alpha2.NodeConditionSource) {
	troubled := map[string]int{}
	for i := range nodes {
		for _, c := range nodes[i].Status.Conditions {
			count := troubled[string(c.Type)]
			if (v1alpha2.NodeCondition{Type: string(c.Type), Status: string(c.Status)}).TellsOfTrouble() {
				count++
			}
			troubled[string(c.Type)] = count
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(troubled)) {
		switch {
		case 2*troubled[kind] > len(nodes) || !conditionType.MatchString(kind):
		case v1alpha2.NodeCondition{Type: kind, Status: string(metav1.ConditionTrue)}.TellsOfTrouble():
			sources = append(sources, v1alpha2.NodeConditionSource{Type: kind})
		case v1alpha2.NodeCondition{Type: kind, Status: string(metav1.ConditionFalse)}.TellsOfTrouble():
			sources = append(sources, v1alpha2.NodeConditionSource{Type: kind, Status: metav1.ConditionFalse})
		}
	}
	return sources
}
