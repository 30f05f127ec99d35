package cluster

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestNodeSpec(t *testing.T) {
	for name, tc := range map[string]struct {
		spec              NodeSpec
		hostname, problem string
	}{
		"a name alone":         {spec: NodeSpec{Name: "a"}, hostname: "a"},
		"a dotted name":        {spec: NodeSpec{Name: "a.example.com"}, hostname: "a"},
		"the longest name":     {spec: NodeSpec{Name: strings.Repeat("a", 253)}, hostname: strings.Repeat("a", 63)},
		"a cut at a hyphen":    {spec: NodeSpec{Name: strings.Repeat("a", 62) + "-b"}, hostname: strings.Repeat("a", 62)},
		"a hostname":           {spec: NodeSpec{Name: "a", Hostname: "b"}, hostname: "b"},
		"no name":              {problem: "node name"},
		"a path for a name":    {spec: NodeSpec{Name: "../a"}, problem: "node name"},
		"an unknown runtime":   {spec: NodeSpec{Name: "a", Runtime: "docker"}, problem: "must be containerd or cri-o"},
		"CRI-O where k3s runs": {spec: NodeSpec{Name: "a", Runtime: CRIO, K3sPaths: true}, problem: "only containerd"},
	} {
		t.Run(name, func(t *testing.T) {
			g, spec := NewWithT(t), tc.spec.withDefaults()
			if tc.problem != "" {
				g.Expect(spec.validate()).To(MatchError(ContainSubstring(tc.problem)))
				return
			}
			g.Expect(spec.validate()).To(Succeed())
			g.Expect(spec.Hostname).To(Equal(tc.hostname))
		})
	}
}
