package controllers_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

const whenNotReady = "when: [{nodeCondition: {type: Ready}}]"

func typedTrigger(name, spec string) *unstructured.Unstructured {
	return typed("NodeObservabilityTrigger", name, "spec: {"+spec+"}")
}

var _ = Describe("The Trigger's schema", func() {
	stored := func(ctx context.Context, spec string) (trigger v1alpha2.NodeObservabilityTrigger) {
		GinkgoHelper()
		Expect(api.Get(ctx, client.ObjectKeyFromObject(create(ctx, typedTrigger("typed", spec))), &trigger)).To(Succeed())
		return trigger
	}

	DescribeTable("collects what diagnose does, within limits", func(ctx context.Context, template string) {
		trigger := stored(ctx, "when: [{event: {reasons: [SystemOOM]}}, {alert: {names: [Slow]}}]"+template)
		Expect(trigger.Spec).To(And(
			HaveField("Peers", HaveValue(BeEquivalentTo(2))), HaveField("Cooldown", duration(time.Hour)),
			HaveField("MaxRunsPerHour", BeEquivalentTo(10)), HaveField("RunsHistoryLimit", HaveValue(BeEquivalentTo(20))),
		))
		Expect(trigger.Spec.When).To(Equal([]v1alpha2.TriggerSource{
			{Event: &v1alpha2.EventSource{Reasons: []string{"SystemOOM"}, Count: 1, Within: duration(5 * time.Minute)}},
			{Alert: &v1alpha2.AlertSource{Names: []string{"Slow"}, NodeLabel: "node"}},
		}))
		Expect(trigger.NewRun("run", "a").Spec).To(And(
			HaveField("Duration", duration(v1alpha2.DiagnosisDuration)), HaveField("Profiles", v1alpha2.DiagnosisProfiles()), HaveField("Nodes.Names", []string{"a"}),
		))
	}, Entry("with no template", ""), Entry("with an empty one", ", runTemplate: {}"))

	DescribeTable("accepts a source, and again as Go respells it", func(ctx context.Context, source string) {
		Expect(api.Update(ctx, new(stored(ctx, "when: [{"+source+"}]")))).To(Succeed())
	},
		Entry(nil, `nodeCondition: {type: example.com/KernelReady, status: "False", for: 90s}`),
		Entry(nil, "nodeCondition: {type: Ready, for: 0s}"),
		Entry(nil, `usage: {target: Kubelet, cpu: "1", memory: 2Gi, for: 20s}`),
		Entry(nil, `usage: {target: Runtime, cpu: "0.0015"}`),
		Entry(nil, "usage: {target: Runtime, cpu: 1000, memory: 1.1Gi}"),
	)

	DescribeTable("names the field that is wrong", func(ctx context.Context, spec, field string) {
		Expect(api.Create(ctx, typedTrigger("typed", spec), client.DryRunAll)).To(MatchError(ContainSubstring(field)))
	},
		Entry(nil, "", "spec.when"),
		Entry(nil, "when: []", "spec.when"),
		Entry(nil, "when: [{}]", "exactly one of"),
		Entry(nil, "when: [{nodeCondition: {type: Ready}, alert: {names: [a]}}]", "exactly one of"),
		Entry(nil, `when: [{nodeCondition: {type: ""}}]`, "spec.when[0].nodeCondition.type"),
		Entry(nil, "when: [{nodeCondition: {type: Ready, status: Bad}}]", "spec.when[0].nodeCondition.status"),
		Entry(nil, "when: [{nodeCondition: {type: Ready, for: -1s}}]", "spec.when[0].nodeCondition.for"),
		Entry(nil, "when: [{event: {reasons: []}}]", "spec.when[0].event.reasons"),
		Entry(nil, `when: [{event: {reasons: ["a,type=Normal"]}}]`, "spec.when[0].event.reasons[0]"),
		Entry(nil, "when: [{event: {reasons: [a], count: 0}}]", "spec.when[0].event.count"),
		Entry(nil, "when: [{event: {reasons: [a], within: 2h}}]", "spec.when[0].event.within"),
		Entry(nil, "when: [{alert: {nodeLabel: instance}}]", "spec.when[0].alert.names"),
		Entry(nil, "when: [{usage: {target: Kubelet}}]", "must have cpu, memory or both"),
		Entry(nil, "when: [{usage: {cpu: 1}}]", "spec.when[0].usage.target"),
		Entry(nil, "when: [{usage: {target: Kubelet, cpu: 0}}]", "from 1m"),
		Entry(nil, "when: [{usage: {target: Kubelet, cpu: 2Gi}}]", "spec.when[0].usage.cpu"),
		Entry(nil, "when: [{usage: {target: Kubelet, memory: 500m}}]", "from 1Mi"),
		Entry(nil, whenNotReady+", cooldown: 1d", "spec.cooldown"),
		Entry(nil, whenNotReady+", cooldown: 0s", "spec.cooldown"),
		Entry(nil, whenNotReady+", maxRunsPerHour: 0", "spec.maxRunsPerHour"),
		Entry(nil, whenNotReady+", peers: -1", "spec.peers"),
		Entry(nil, whenNotReady+", runTemplate: {spec: {cancel: true}}", "spec.suspend instead"),
		Entry(nil, whenNotReady+", runTemplate: {spec: {nodes: {sample: 1}}}", "chosen by the Trigger"),
	)

	It("leaves room in the name for its Runs' numbers", func(ctx context.Context) {
		Expect(api.Create(ctx, typedTrigger(strings.Repeat("a", 49), whenNotReady), client.DryRunAll)).To(MatchError(ContainSubstring("at most 48")))
	})

	It("carries a firing from a Run through its Task to the files, as one short line", func(ctx context.Context) {
		at := time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)
		run := &v1alpha2.NodeObservabilityRun{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "fired"}}
		run.SetFiring(v1alpha2.Firing{
			Name: "sick", Source: v1alpha2.SourceAlert, Reason: "two\nlines" + strings.Repeat(".", 999), Node: "a", Time: metav1.NewMicroTime(at),
		}, 7)
		Expect(create(ctx, run).FiringNumber()).To(BeEquivalentTo(7))
		task := create(ctx, &v1alpha2.NodeObservabilityTask{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "fired"}, Spec: v1alpha2.TaskSpec{Run: run.Reference()},
		})
		want := artifact.Trigger{Name: "sick", Source: "Alert", Reason: "two lines" + strings.Repeat(".", 244), Node: "a", Time: at}
		Expect(protocol.RunOf(&task.Spec.Run).Trigger).To(Equal(want))
		Expect(protocol.RecordOf(run, nil).Run.Trigger).To(Equal(want))
	})
})
