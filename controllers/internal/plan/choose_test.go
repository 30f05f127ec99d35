package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

type set = map[string]string

func nodeWith(name string, labels set) corev1.Node {
	return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
}

func runWith(nodes v1alpha2.NodeSelection) *v1alpha2.NodeObservabilityRun {
	return &v1alpha2.NodeObservabilityRun{Spec: v1alpha2.RunSpec{Nodes: nodes}}
}

func TestChooseNodes(t *testing.T) {
	fleet := []corev1.Node{
		nodeWith("w2", set{"role": "worker", "zone": "b"}),
		nodeWith("w1", set{"role": "worker", "zone": "a"}),
		nodeWith("master", set{"role": "master"}),
		nodeWith("windows", set{"role": "worker", corev1.LabelOSStable: "windows"}),
		nodeWith("fargate", set{"eks.amazonaws.com/compute-type": "fargate"}),
	}
	matching := func(labels set) *metav1.LabelSelector { return &metav1.LabelSelector{MatchLabels: labels} }
	workers := set{"role": "worker"}
	type nodes = v1alpha2.NodeSelection
	for name, c := range map[string]struct {
		nodes nodes
		reach set
		want  string
	}{
		"all that can run the pod": {nodes{}, nil, "master w1 w2"},
		"within the reach":         {nodes{}, workers, "w1 w2"},
		"names as typed":           {nodes{Names: []string{"W2 ", "w2", "w1"}}, nil, "w1 w2"},
		"names and a selector":     {nodes{Names: []string{"w1", "w2"}, Selector: matching(set{"zone": "b"})}, nil, "w2"},
		"a sample of more":         {nodes{Sample: 9}, workers, "w1 w2"},
		"names that cannot be had": {
			nodes{Names: []string{"w1", "typo", "windows", "master"}}, workers, "master:NoMatchingNodes typo:NodeNotFound w1 windows:UnsupportedNode",
		},
		"none by the Run's selector": {nodes{Selector: matching(set{"zone": "c"})}, workers, `NoMatchingNodes: The Run's spec.nodes.selector "zone=c"`},
		"none by the reach":          {nodes{Selector: matching(set{"role": "master"})}, workers, `NoMatchingNodes: The NodeObservability's nodeSelector "role=worker"`},
		"none on Linux":              {nodes{Selector: matching(set{corev1.LabelOSStable: "windows"})}, nil, "NoMatchingNodes: There is no Linux node"},
		"an invalid selector":        {nodes{Selector: matching(set{"a b": "c"})}, nil, "InvalidSpec: spec.nodes.selector is invalid"},
		"an invalid reach":           {nodes{}, set{"a": "b c"}, "InvalidSpec: No Run can start: the NodeObservability's spec.nodeSelector"},
	} {
		t.Run(name, func(t *testing.T) {
			chosen, problem := ChooseNodes(runWith(c.nodes), &v1alpha2.NodeObservabilitySpec{NodeSelector: c.reach}, fleet)
			if problem != nil {
				NewWithT(t).Expect(fmt.Sprintf("%s: %s", problem.Reason, problem.Message)).To(HavePrefix(c.want))
				return
			}
			var got []string
			for _, choice := range chosen {
				if choice.Refusal != nil {
					choice.Node += ":" + string(choice.Refusal.Reason)
				}
				got = append(got, choice.Node)
			}
			NewWithT(t).Expect(strings.Join(got, " ")).To(Equal(c.want))
		})
	}
}

func TestASampleIsFixedPerRunAndCoversTheFleetOverRuns(t *testing.T) {
	g, covered := NewWithT(t), sets.New[string]()
	var fleet []corev1.Node
	for i := range 20 {
		fleet = append(fleet, nodeWith(fmt.Sprint("w", i), nil))
	}
	for i := range 40 {
		run := runWith(v1alpha2.NodeSelection{Sample: 3})
		run.UID = types.UID(fmt.Sprint("uid-", i))
		first, _ := ChooseNodes(run, &v1alpha2.NodeObservabilitySpec{}, fleet)
		slices.Reverse(fleet)
		again, _ := ChooseNodes(run, &v1alpha2.NodeObservabilitySpec{}, fleet)
		g.Expect(first).To(And(HaveLen(3), Equal(again)))
		covered.Insert(first[0].Node, first[1].Node, first[2].Node)
	}
	g.Expect(covered).To(HaveLen(20))
}
