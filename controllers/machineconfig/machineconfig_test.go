package machineconfig

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func TestProfilingAsSystemdReadsIt(t *testing.T) {
	const on, off = "[Service]\nEnvironment=\"ENABLE_PROFILE_UNIX_SOCKET=true\"\n", "[Service]\nEnvironment=ENABLE_PROFILE_UNIX_SOCKET=false"
	crio := func(contents string, dropins ...unit) unit {
		return unit{Name: "crio.service", Contents: contents, Dropins: dropins}
	}
	for name, test := range map[string]struct {
		unit unit
		want bool
	}{
		"as OpenShift ships it":         {crio("", unit{Name: "10-mco-default-env.conf"}, unit{Name: "10-mco-profile-unix-socket.conf", Contents: on}), true},
		"in the unit itself":            {crio(on), true},
		"not mentioned":                 {crio("[Service]\nEnvironment=GODEBUG=madvdontneed=1"), false},
		"in another unit":               {unit{Name: "kubelet.service", Contents: on}, false},
		"overridden by a later name":    {crio("", unit{Name: "20.conf", Contents: off}, unit{Name: "10.conf", Contents: on}), false},
		"overriding the unit":           {crio(off, unit{Name: "10.conf", Contents: on}), true},
		"commented out":                 {crio("# Environment=ENABLE_PROFILE_UNIX_SOCKET=true"), false},
		"cleared":                       {crio(on + "Environment=\n"), false},
		"a longer name":                 {crio("Environment=NOT_ENABLE_PROFILE_UNIX_SOCKET=true"), false},
		"among others, on a split line": {crio("Environment = A=b \\\n  'ENABLE_PROFILE_UNIX_SOCKET=1'\r\n"), true},
	} {
		var config rendered
		config.Spec.Config.Systemd.Units = []unit{test.unit}
		NewWithT(t).Expect(config.profiling()).To(Equal(test.want), name)
	}
}

func newPool(name string) pool {
	p := pool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	p.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: labels.Set{name: ""}}
	p.Spec.Configuration.Name, p.Status.Configuration.Name = "rendered", "rendered"
	return p
}

func TestPoolOf(t *testing.T) {
	everything, unrendered := newPool("everything"), newPool("new")
	everything.Spec.NodeSelector, unrendered.Spec.Configuration.Name = &metav1.LabelSelector{}, ""
	pools := []pool{newPool("gpu"), newPool("infra"), newPool("master"), newPool("worker"), everything, unrendered}
	for roles, want := range map[string]string{
		"worker": "worker", "worker infra": "infra", "master worker": "master", "master infra": "master",
		"worker infra gpu": "", "worker new": "", "other": "",
	} {
		node, got := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels.Set{}}}, ""
		for role := range strings.FieldsSeq(roles) {
			node.Labels[role] = ""
		}
		if p := poolOf(node, pools); p != nil {
			got = p.Name
		}
		NewWithT(t).Expect(got).To(Equal(want), roles)
	}
}

func TestJudge(t *testing.T) {
	worker, infra := new(newPool("worker")), new(newPool("infra"))
	on := machine{pool: worker, on: true, willBeOn: true}
	for want, machines := range map[string][]machine{
		"Enabled: .* on for 2 of 2 nodes, in the pools infra, worker": {on, {pool: infra, on: true, willBeOn: true}},
		"Disabled: .* off on 1 of 3 nodes, in the pool infra":         {on, {pool: infra}, {node: "stray"}},
		"PoolUnknown: .* 2 of 3 nodes, such as a":                     {on, {node: "b"}, {node: "a"}},
		"Progressing: .* profiling on has yet to reach 1 of 2":        {on, {pool: worker, willBeOn: true}},
		"Progressing: .* profiling off has yet to reach 1 of 1":       {{pool: worker, on: true}},
	} {
		found := judge(machines, labels.Everything())
		NewWithT(t).Expect(string(found.reason) + ": " + found.message).To(MatchRegexp(want))
	}
}
