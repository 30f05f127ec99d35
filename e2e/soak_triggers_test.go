package e2e_test

import (
	"context"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// soakTrigger fires on a condition of its own. Its cooldown outlasts the soak, and each node gets that
// condition at most once. So it must make exactly one Run for each of these nodes, whatever dies meanwhile.
type soakTrigger struct {
	name, condition string
	nodes           []string
}

// triggerFor returns a Trigger that has not fired for a node, and notes that it is now due to.
func (s *soak) triggerFor(node string) *soakTrigger {
	i := slices.IndexFunc(s.triggers, func(t *soakTrigger) bool { return !slices.Contains(t.nodes, node) })
	if i < 0 {
		i = len(s.triggers)
		number := s.created.Add(1)
		s.triggers = append(s.triggers, &soakTrigger{name: fmt.Sprintf("%s-t%03d", string(s.bucket), number), condition: fmt.Sprint("SoakSign", number)})
	}
	s.triggers[i].nodes = append(s.triggers[i].nodes, node)
	return s.triggers[i]
}

// fire gives a node a Trigger's condition until the Run for it has finished. Each step outlasts an outage of the API server.
func (s *soak) fire(ctx context.Context, t *soakTrigger, node string) {
	GinkgoHelper()
	trigger := &v1alpha2.NodeObservabilityTrigger{}
	trigger.Namespace, trigger.Name = namespace, t.name
	spec := fmt.Appendf(nil, "{when: [{nodeCondition: {type: %s}}], cooldown: 168h, %s}", t.condition, s.triggerFields)
	Expect(yaml.UnmarshalStrict(spec, &trigger.Spec)).To(Succeed())
	Eventually(ctx, func() error { return client.IgnoreAlreadyExists(api.Create(ctx, trigger)) }).WithPolling(soakPolling).Should(Succeed())

	t.patchCondition(ctx, node, conditionHolds)
	s.note("%s is due for %s", t.name, node)
	var run v1alpha2.NodeObservabilityRun
	isForNode := func(run v1alpha2.NodeObservabilityRun) bool { return run.Firing().Node == node }
	Eventually(ctx, t.runs).WithTimeout(soakPatience).WithPolling(soakPolling).
		Should(ContainElement(Satisfy(isForNode), &run), "The Trigger %s did not fire exactly once for %s.", t.name, node)
	s.follow(ctx, &testRun{run})
	t.patchCondition(ctx, node, conditionGoes)
}

func (t *soakTrigger) patchCondition(ctx context.Context, node, fields string) {
	GinkgoHelper()
	Eventually(ctx, func() error {
		_, err := output(kubectlCommand(ctx, conditionPatch(node, t.condition, fields)...))
		return err
	}).WithPolling(soakPolling).Should(Succeed())
}

func (t *soakTrigger) runs(ctx context.Context) ([]v1alpha2.NodeObservabilityRun, error) {
	var list v1alpha2.NodeObservabilityRunList
	err := api.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{v1alpha2.LabelTrigger: t.name})
	return list.Items, err
}

// expectOneRunPerFiring holds the Trigger's Runs against what it was given, and its status against its Runs.
func (t *soakTrigger) expectOneRunPerFiring(ctx context.Context) {
	GinkgoHelper()
	runs, err := t.runs(ctx)
	Expect(err).NotTo(HaveOccurred())
	var nodes []string
	var numbers, wantNumbers []int64
	var recorded []OmegaMatcher
	for i := range runs {
		run := &runs[i]
		node := run.Firing().Node
		Expect(run.Spec.Nodes.Names).To(ContainElement(node), run.Name)
		nodes, numbers, wantNumbers = append(nodes, node), append(numbers, run.FiringNumber()), append(wantNumbers, int64(i+1))
		recorded = append(recorded, And(HaveField("Run", run.Name), HaveField("Node", node)))
	}
	Expect(nodes).To(ConsistOf(t.nodes), "The Trigger %s did not make one Run for each firing.", t.name)
	Expect(numbers).To(ConsistOf(wantNumbers), t.name)
	Eventually(ctx, triggerStatus).WithArguments(t.name).WithPolling(soakPolling).
		Should(And(HaveField("Fired", BeEquivalentTo(len(runs))), HaveField("RecentFirings", ConsistOf(recorded))), t.name)
}

// removeTriggers also takes off the conditions that a failure has left.
func (s *soak) removeTriggers(ctx context.Context) {
	for _, t := range s.triggers {
		kubectl(ctx, "delete", "nobtr", t.name, "--ignore-not-found")
		for _, node := range t.nodes {
			t.patchCondition(ctx, node, conditionGoes)
		}
	}
	s.triggers = nil
}
