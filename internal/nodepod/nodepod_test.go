package nodepod

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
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
