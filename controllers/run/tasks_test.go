package run

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func TestTaskNamesAreValidAndDistinct(t *testing.T) {
	g, names := NewWithT(t), sets.New[string]()
	run := &v1alpha2.NodeObservabilityRun{ObjectMeta: metav1.ObjectMeta{Name: strings.Repeat("r.", 31) + "r", UID: "uid"}}
	long := strings.Repeat("n.", 126)
	for _, node := range []string{long + "a", long + "b", "", "ünï code/..", "a.b", "a-b"} {
		name := taskName(run, node)
		g.Expect(validation.IsDNS1123Label(name + "-12345")).To(BeEmpty())
		g.Expect(names.Has(name)).To(BeFalse())
		names.Insert(name)
	}
}
