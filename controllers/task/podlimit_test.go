package task

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestPodsThatOutliveTheirTasksKeepTheirPlaces(t *testing.T) {
	g, limit := NewWithT(t), &podLimit{}
	reserve := func(name string, incident bool, unended ...string) bool {
		return limit.reserve(name, reservation{host: "worker-1", job: name, incident: incident}, 3, sets.New(unended...))
	}
	g.Expect(reserve("a", false)).To(BeTrue())
	g.Expect(reserve("b", false, "a")).To(BeTrue(), "a pod and its reservation count once")
	g.Expect(reserve("b", false, "a")).To(BeTrue(), "a repeat is the same place")
	g.Expect(reserve("c", false)).To(BeFalse(), "a reservation counts before its pod is seen")
	g.Expect(limit.fullHosts("c", 3, false)).To(HaveKey("worker-1"))
	g.Expect(limit.fullHosts("b", 3, false)).To(BeEmpty(), "a relay keeps to the host that it has reserved")
	g.Expect(limit.fullHosts("c", 3, true)).To(BeEmpty())

	limit.release("a")
	g.Expect(reserve("c", false, "a", "b")).To(BeFalse())
	g.Expect(reserve("incident", true, "a", "b")).To(BeTrue())
	g.Expect(reserve("another incident", true, "a", "b")).To(BeFalse())
	g.Expect(reserve("c", false, "b", "incident")).To(BeTrue())
}
