package answer

import (
	"testing"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

func TestCheck(t *testing.T) {
	type causes = []diagnosis.Cause
	pod := func(node, owner string, others ...string) diagnosis.Cause {
		return diagnosis.Cause{Node: node, OtherNodes: others, Culprit: v1alpha2.Culprit{Kind: v1alpha2.CulpritPod, Name: "cart-1", Owner: owner}}
	}
	plugin := func(kind v1alpha2.CulpritKind, name, says string) diagnosis.Cause {
		return diagnosis.Cause{Node: "b", Culprit: v1alpha2.Culprit{Kind: kind, Name: name}, Evidence: []diagnosis.Evidence{{Says: says}}}
	}
	cart := Fault{Node: "a", AnyOf: []Culprit{{Kind: v1alpha2.CulpritPod, Owner: "Deployment/cart"}}}
	cni := Fault{Node: "b", AnyOf: []Culprit{{Kind: v1alpha2.CulpritPlugin, Name: "host-*"}}, Calls: []string{"RunPodSandbox"}}
	rightPod, rightPlugin := pod("a", "Deployment/cart"), plugin(v1alpha2.CulpritPlugin, "/opt/bin/host-local", "RunPodSandbox waits")

	for name, test := range map[string]struct {
		faults         []Fault
		causes         causes
		named, counted bool
	}{
		"healthy":                  {nil, nil, true, true},
		"a cause on a healthy one": {nil, causes{rightPod}, false, false},
		"the culprit":              {[]Fault{cart}, causes{rightPod}, true, true},
		"no cause":                 {[]Fault{cart}, nil, false, false},
		"another owner":            {[]Fault{cart}, causes{pod("a", "Deployment/web")}, false, true},
		"another node":             {[]Fault{cart}, causes{pod("b", "Deployment/cart")}, false, true},
		"a healthy node too":       {[]Fault{cart}, causes{pod("a", "Deployment/cart", "b")}, false, true},
		"a symptom beside it":      {[]Fault{cart}, causes{rightPod, rightPlugin}, true, false},
		"the culprit comes second": {[]Fault{cart}, causes{rightPlugin, rightPod}, false, false},
		"two, in any order":        {[]Fault{cart, cni}, causes{rightPlugin, rightPod}, true, true},
		"another kind":             {[]Fault{cni}, causes{plugin(v1alpha2.CulpritProcess, "host-local", "RunPodSandbox")}, false, true},
		"no call":                  {[]Fault{cni}, causes{plugin(v1alpha2.CulpritPlugin, "host-local", "it waits")}, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			key := Key{Faults: test.faults}
			if err := key.Check(test.causes); (err == nil) != test.named {
				t.Errorf("Check gave %v", err)
			}
			if err := key.CheckCount(test.causes); (err == nil) != test.counted {
				t.Errorf("CheckCount gave %v", err)
			}
		})
	}
}
