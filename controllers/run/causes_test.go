package run

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// sick returns a node's Task. Each cause is Kind:workload, and its pod is named after the node.
func sick(node string, causes ...string) *task {
	t := &task{Spec: v1alpha2.TaskSpec{NodeName: node}}
	for _, c := range causes {
		kind, owner, _ := strings.Cut(c, ":")
		t.Status.Causes = append(t.Status.Causes, v1alpha2.Cause{
			Kind: kind, Node: node, Culprit: v1alpha2.Culprit{Kind: v1alpha2.CulpritPod, Name: owner + "-" + node, Owner: owner},
		})
	}
	return t
}

func TestWhichCausesARunShows(t *testing.T) {
	fleet := func(cause string, more ...*task) (tasks []*task) {
		for i := range 200 {
			tasks = append(tasks, sick(fmt.Sprint(i), cause))
		}
		return append(tasks, more...)
	}
	for name, c := range map[string]struct {
		tasks []*task
		want  string
	}{
		"none":                  {[]*task{sick("a")}, ""},
		"a forged one":          {[]*task{sick("a", "not a kind:x", "B:x")}, "a/B"},
		"firsts before seconds": {[]*task{sick("a", "A:x", "B:x", "C:x"), sick("b", "A:x", "D:x")}, "a/A b/A a/B b/D a/C"},
		"one node among a fleet": {
			fleet("A:agent", sick("z", "B:x")), "0/A z/B 1/A 2/A 3/A 4/A 5/A 6/A 7/A 8/A"},
		"another workload of the same kind": {
			fleet("A:agent", sick("z", "A:cart")), "0/A z/A 1/A 2/A 3/A 4/A 5/A 6/A 7/A 8/A"},
		"a second cause behind the fleet's": {
			fleet("A:agent", sick("z", "A:agent", "B:x")), "0/A 1/A 2/A 3/A 4/A 5/A 6/A 7/A 8/A z/B"},
		"another kind among pods with no workload": {
			fleet("A:", sick("z", "B:x")), "0/A z/B 1/A 2/A 3/A 4/A 5/A 6/A 7/A 8/A"},
	} {
		var got []string
		for _, cause := range firstCauses(c.tasks) {
			got = append(got, cause.Node+"/"+cause.Kind)
		}
		NewWithT(t).Expect(strings.Join(got, " ")).To(Equal(c.want), name)
	}
}

func TestARunsFirstCauseIsNotBatched(t *testing.T) {
	g, p, queue := NewWithT(t), pacer{}, &lastDelay{}
	for range 3 {
		p.Create(t.Context(), event.TypedCreateEvent[*task]{Object: sick("a")}, queue)
	}
	found := event.TypedUpdateEvent[*task]{ObjectOld: sick("a"), ObjectNew: sick("a", "A:x")}
	p.Update(t.Context(), found, queue)
	g.Expect(queue.delay).To(BeZero())
	p.Update(t.Context(), found, queue)
	g.Expect(queue.delay).To(Equal(minInterval))
}

func TestTheNodeThatATriggerFiredForComesFirst(t *testing.T) {
	tasks := []*task{sick("peer", "A:x"), sick("fired", "B:x")}
	NewWithT(t).Expect(firstCauses(subjectFirst(tasks, "fired"))).To(HaveExactElements(HaveField("Node", "fired"), HaveField("Node", "peer")))
}
