package nodepod

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func TestADefaultNeverPutsARequestOverItsLimit(t *testing.T) {
	memory := func(amount string) v1alpha2.ResourceAmounts {
		return v1alpha2.ResourceAmounts{Memory: new(resource.MustParse(amount))}
	}
	for want, own := range map[string]v1alpha2.Resources{
		"32Mi 256Mi": {},
		"32Mi 1Gi":   {Limits: memory("1Gi")},
		"24Mi 24Mi":  {Limits: memory("24Mi")},
		"1Gi 1Gi":    {Requests: memory("1Gi")},
	} {
		got := resources(own)
		NewWithT(t).Expect(fmt.Sprint(got.Requests.Memory(), got.Limits.Memory())).To(Equal(want))
	}
}

func TestTheLastReleasesAgentIsNotOfferedACensusByName(t *testing.T) {
	planOf := func(profiles ...v1alpha2.Profile) *v1alpha2.Plan {
		return &v1alpha2.Plan{Storage: v1alpha2.DefaultSettings().Storage, Collection: (&v1alpha2.RunSpec{Profiles: profiles}).Collection("")}
	}
	// The last release's manager gave its agents this annotation under the default settings.
	old := &corev1.Pod{}
	old.Annotations = map[string]string{mountsAnnotation: "01b775016b61"}
	current := &corev1.Pod{ObjectMeta: Template(planOf(v1alpha2.Profiles()...), 0).ObjectMeta}

	g := NewWithT(t)
	g.Expect(Serves(old, planOf())).To(BeTrue())
	g.Expect(Serves(old, planOf(v1alpha2.ProfileStacks))).To(BeTrue())
	g.Expect(Serves(old, planOf(v1alpha2.DiagnosisProfiles()...))).To(BeFalse())
	knowsCensus := &corev1.Pod{ObjectMeta: Template(planOf(v1alpha2.ProfileCensus), 0).ObjectMeta}
	g.Expect(Serves(old, planOf(v1alpha2.ProfileNodeCPU))).To(BeFalse())
	g.Expect(Serves(knowsCensus, planOf(v1alpha2.ProfileNodeCPU))).To(BeFalse())
	g.Expect(Serves(current, planOf(v1alpha2.ProfileNodeCPU))).To(BeTrue())
	g.Expect(Serves(current, planOf(v1alpha2.DiagnosisProfiles()...))).To(BeTrue())
}
