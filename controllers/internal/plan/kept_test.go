package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func keeping(nodes v1alpha2.NodeSelection, kept ...string) *v1alpha2.NodeObservabilitySchedule {
	schedule := &v1alpha2.NodeObservabilitySchedule{ObjectMeta: metav1.ObjectMeta{UID: "uid"}}
	schedule.Spec.KeepSample, schedule.Spec.RunTemplate.Spec.Nodes, schedule.Status.SampledNodes = true, nodes, kept
	return schedule
}

func TestKeptSample(t *testing.T) {
	ready := func(node corev1.Node) corev1.Node {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		return node
	}
	pool := set{"pool": "a"}
	fleet := []corev1.Node{
		ready(nodeWith("a", pool)), ready(nodeWith("b", pool)), nodeWith("sick", pool), nodeWith("sick-too", nil),
		ready(nodeWith("windows", set{corev1.LabelOSStable: "windows"})),
	}
	type nodes = v1alpha2.NodeSelection
	for name, c := range map[string]struct {
		nodes      nodes
		reach      set
		kept, want string
	}{
		"Ready nodes are drawn first":       {nodes{Sample: 2}, nil, "", "^a b$"},
		"then the others":                   {nodes{Sample: 9}, nil, "", "^a b sick sick-too$"},
		"a node that fell sick stays":       {nodes{Sample: 2}, nil, "a sick", "^a sick$"},
		"one that is gone is replaced":      {nodes{Sample: 2}, nil, "a gone", "^a b$"},
		"so is one outside the selector":    {nodes{Sample: 2, Selector: &metav1.LabelSelector{MatchLabels: pool}}, nil, "b sick-too", "^a b$"},
		"so is one out of reach":            {nodes{Sample: 2}, pool, "b sick-too", "^a b$"},
		"only usable names are drawn":       {nodes{Sample: 2, Names: []string{"b", "gone", "windows"}}, nil, "gone", "^b$"},
		"a larger sample adds":              {nodes{Sample: 3}, nil, "sick", "^a b sick$"},
		"a smaller one only removes":        {nodes{Sample: 1}, nil, "sick sick-too", "^sick(-too)?$"},
		"it outlasts a mistyped selector":   {nodes{Sample: 2}, set{"pool": "typo"}, "a sick", "^a sick$"},
		"with no sample, nothing is stored": {nodes{}, nil, "a", "^$"},
	} {
		t.Run(name, func(t *testing.T) {
			got := KeptSample(keeping(c.nodes, strings.Fields(c.kept)...), &v1alpha2.NodeObservabilitySpec{NodeSelector: c.reach}, fleet)
			NewWithT(t).Expect(strings.Join(got, " ")).To(MatchRegexp(c.want))
		})
	}
}

func TestAKeptSampleLosesOnlyTheNodesThatLeave(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2))
	schedule, config := keeping(v1alpha2.NodeSelection{Sample: 5}), &v1alpha2.NodeObservabilitySpec{}
	var fleet []corev1.Node
	for i := range 20 {
		fleet = append(fleet, nodeWith(fmt.Sprint("w", i), nil))
	}
	var replaced int
	for round := range 200 {
		leaving := &fleet[random.IntN(len(fleet))]
		left := leaving.Name
		leaving.Name = fmt.Sprint("new", round)
		staying := slices.DeleteFunc(slices.Clone(schedule.Status.SampledNodes), func(name string) bool { return name == left })
		replaced += len(schedule.Status.SampledNodes) - len(staying)

		next := KeptSample(schedule, config, fleet)
		g.Expect(next).To(And(HaveLen(5), ContainElements(staying), Not(ContainElement(left))))
		slices.Reverse(fleet)
		g.Expect(KeptSample(schedule, config, fleet)).To(Equal(next), "A manager that starts again must draw the same.")
		schedule.Status.SampledNodes = next
	}
	g.Expect(replaced).To(BeNumerically(">", 10))
}
