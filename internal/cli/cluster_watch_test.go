package cli_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/kube/triage"
)

// readyPatch plays the manager, for a Trigger's status.
func readyPatch(status metav1.ConditionStatus, reason v1alpha2.Reason) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"conditions":[
		{"type":"Ready","status":%q,"reason":%q,"message":"Mend it.","observedGeneration":1,"lastTransitionTime":"2026-01-01T00:00:00Z"}]}}`, status, reason))
}

var _ = Describe("watch", func() {
	t := GinkgoT()
	answer := func(ctx context.Context, name string, ready client.Patch) *v1alpha2.NodeObservabilityTrigger {
		GinkgoHelper()
		trigger := &v1alpha2.NodeObservabilityTrigger{ObjectMeta: named(namespace, name)}
		Eventually(func() error { return api.Status().Patch(ctx, trigger, ready) }).Should(Succeed())
		DeferCleanup(func(ctx context.Context) error { return api.Delete(ctx, trigger) })
		return trigger
	}
	printed := func(i *invocation, says ...string) (trigger v1alpha2.NodeObservabilityTrigger) {
		GinkgoHelper()
		Expect(yaml.UnmarshalStrict([]byte(i.exits(t, 0, says...)), &trigger)).To(Succeed())
		return trigger
	}

	It("takes the usual signs and the nodes' own conditions, and says what is lost", func(ctx context.Context) {
		create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "watched", Labels: map[string]string{"pool": "a"}}, Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{
				{Type: "Ready", Status: "True"}, {Type: "KernelDeadlock", Status: "False"}, {Type: "StorageReady", Status: "True"},
				{Type: "Registered", Status: "True"}, {Type: "not a type", Status: "False"},
			},
		}})
		plugin := kubectl(ctx, "watch", "-l", "pool=a")
		trigger := answer(ctx, "sick-nodes", readyPatch(metav1.ConditionTrue, v1alpha2.ReasonReady))
		Expect(plugin.exits(t, 0, "There is no agent", "There is no bucket", "--trigger sick-nodes")).To(And(
			ContainSubstring("Ready being not True for 10s\n"), ContainSubstring("FailedCreatePodSandBox, 3 times within 5m\n"), ContainSubstring("once in 1h")))
		Expect(trigger.Spec.NodeSelector).To(Equal(map[string]string{"pool": "a"}))
		Expect(trigger.Spec.When).To(Equal(append(triage.UsualSources(),
			v1alpha2.TriggerSource{NodeCondition: &v1alpha2.NodeConditionSource{Type: "KernelDeadlock"}},
			v1alpha2.TriggerSource{NodeCondition: &v1alpha2.NodeConditionSource{Type: "StorageReady", Status: metav1.ConditionFalse}})))
		kubectl(ctx, "watch").exits(t, 1, "choose another --name")
	})

	It("falls short if the Trigger cannot work", func(ctx context.Context) {
		plugin := kubectl(ctx, "watch", "--name", "pleg", "--alert", "Slow", "--alert-node-label", "instance", "--condition", "KernelReady=false", "--for", "30s")
		trigger := answer(ctx, "pleg", readyPatch(metav1.ConditionFalse, v1alpha2.ReasonAlertsDisabled))
		plugin.exits(t, 2, "not ready (AlertsDisabled). Mend it.")
		Expect(trigger.Spec.When).To(Equal([]v1alpha2.TriggerSource{
			{NodeCondition: &v1alpha2.NodeConditionSource{Type: "KernelReady", Status: metav1.ConditionFalse, For: metav1.Duration{Duration: 30 * time.Second}}},
			{Alert: &v1alpha2.AlertSource{Names: []string{"Slow"}, NodeLabel: "instance"}},
		}))
	})

	It("creates nothing in a dry run, or from bad flags", func(ctx context.Context) {
		create(ctx, &v1alpha2.NodeObservability{ObjectMeta: named("", v1alpha2.ConfigName), Spec: v1alpha2.NodeObservabilitySpec{Agent: v1alpha2.AgentSettings{Enabled: true}}})
		Expect(printed(kubectl(ctx, "watch", "--dry-run"), "No cluster was asked").Spec.When).To(Equal(triage.UsualSources()))
		Expect(printed(kubectl(ctx, "watch", "--dry-run=server"), "There is no bucket").Spec.When).To(ContainElement(HaveField("Usage", Not(BeNil()))))
		kubectl(ctx, "watch", "worker-1").exits(t, 1, "by their labels")
		kubectl(ctx, "watch", "-l", "").exits(t, 1, "--selector is empty")
		kubectl(ctx, "watch", "-l", "a in (b)").exits(t, 1, "a=b,c=d")
		kubectl(ctx, "watch", "--condition", "Ready=no").exits(t, 1, "--condition", "Unknown")
		kubectl(ctx, "watch", "--for", "5s").exits(t, 1, "needs --condition")
		kubectl(ctx, "watch", "--cooldown", "30d").exits(t, 1, "spec.cooldown")
		var triggers v1alpha2.NodeObservabilityTriggerList
		Expect(api.List(ctx, &triggers)).To(Succeed())
		Expect(triggers.Items).To(BeEmpty())
	})

	It("has its Runs found by list, and explained by status", func(ctx context.Context) {
		run := &v1alpha2.NodeObservabilityRun{ObjectMeta: named(namespace, "sick-1")}
		run.SetFiring(v1alpha2.Firing{Name: "sick", Node: "a", Reason: "Ready is False"}, 1)
		create(ctx, run)
		newRun(ctx, "by-hand")
		Expect(kubectl(ctx, "list", "--trigger", "sick").exits(t, 0)).To(MatchRegexp(`^NAME .* TRIGGER\nsick-1 .* sick, for a: Ready is False\n$`))
		Expect(kubectl(ctx, "status", "sick-1").exits(t, 0)).To(MatchRegexp(`Trigger: +sick, for a: Ready is False`))
	})
})
