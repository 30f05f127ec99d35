package controllers_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// typed returns an object as a user would type it, with body after its metadata.
func typed(kind, name, body string) *unstructured.Unstructured {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte("apiVersion: "+v1alpha2.GroupVersion.String()+"\nkind: "+kind+"\n"+body), object)).To(Succeed())
	object.SetName(name)
	if kind != "NodeObservability" {
		object.SetNamespace(namespace)
	}
	return object
}

func typedRun(spec string) *unstructured.Unstructured {
	return typed("NodeObservabilityRun", "typed", "spec: "+spec)
}

func typedConfig(spec string) *unstructured.Unstructured {
	return typed("NodeObservability", "cluster", "spec: "+spec)
}

// create makes an object that lasts until the spec ends.
func create[T client.Object](ctx context.Context, object T) T {
	GinkgoHelper()
	Expect(api.Create(ctx, object)).To(Succeed())
	DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(api.Delete(ctx, object)) })
	return object
}

func mergePatch(text string) client.Patch {
	GinkgoHelper()
	patch, err := yaml.YAMLToJSON([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	return client.RawPatch(types.MergePatchType, patch)
}

var _ = Describe("The Run's schema", func() {
	DescribeTable("fills in an empty spec", func(ctx context.Context, body string) {
		var run v1alpha2.NodeObservabilityRun
		Expect(api.Get(ctx, client.ObjectKeyFromObject(create(ctx, typed("NodeObservabilityRun", "empty", body))), &run)).To(Succeed())
		Expect(run.Spec).To(Equal(v1alpha2.RunSpec{
			Duration: duration(30 * time.Second), Executor: v1alpha2.ExecutorAuto, Parallelism: 50,
			StartTimeout: duration(2 * time.Minute), QueueTimeout: duration(10 * time.Minute),
		}))
	}, Entry("with braces", "spec: {}"), Entry("with nothing after the colon", "spec:"), Entry("left out", ""))

	DescribeTable("accepts a duration of whole seconds", func(ctx context.Context, text string) {
		Expect(api.Create(ctx, typedRun("{duration: "+text+"}"), client.DryRunAll)).To(Succeed())
	}, Entry(nil, "1s"), Entry(nil, "90s"), Entry(nil, "1.5m"), Entry(nil, "1h30m"), Entry(nil, "2000ms"), Entry(nil, "4h"))

	DescribeTable("names the field that is wrong", func(ctx context.Context, spec, field string) {
		Expect(api.Create(ctx, typedRun(spec), client.DryRunAll)).To(MatchError(ContainSubstring(field)))
	},
		Entry(nil, "{duration: 30}", "spec.duration"),
		Entry(nil, `{duration: "30"}`, "with a unit"),
		Entry(nil, "{duration: 0s}", "spec.duration"),
		Entry(nil, "{duration: -5s}", "spec.duration"),
		Entry(nil, "{duration: 1.5s}", "whole seconds"),
		Entry(nil, "{duration: 1.0001s}", "whole seconds"),
		Entry(nil, "{duration: 5h}", "spec.duration"),
		Entry(nil, "{duration: 1d}", "spec.duration"),
		Entry(nil, "{duration: 1..2s}", "spec.duration"),
		Entry(nil, "{duration: 99999999999h}", "spec.duration"),
		Entry(nil, `{duration: ""}`, "spec.duration"),
		Entry(nil, "{startTimeout: soon}", "spec.startTimeout"),
		Entry(nil, "{queueTimeout: 25h}", "spec.queueTimeout"),
		Entry(nil, "{profiles: [CPU, Flame]}", "spec.profiles[1]"),
		Entry(nil, "{targets: [Docker]}", "spec.targets[0]"),
		Entry(nil, "{parallelism: 0}", "spec.parallelism"),
		Entry(nil, "{parallelism: 4294967296}", "spec.parallelism"),
		Entry(nil, "{nodes: {sample: 4294967296}}", "spec.nodes.sample"),
		Entry(nil, "{ttlSecondsAfterFinished: 4294967296}", "spec.ttlSecondsAfterFinished"),
	)

	It("limits the name to what fits in a label", func(ctx context.Context) {
		Expect(api.Create(ctx, typed("NodeObservabilityRun", strings.Repeat("a", 63), ""), client.DryRunAll)).To(Succeed())
		Expect(api.Create(ctx, typed("NodeObservabilityRun", strings.Repeat("a", 64), ""), client.DryRunAll)).
			To(MatchError(ContainSubstring("metadata.name must be at most 63")))
	})

	DescribeTable("refuses a change", func(ctx context.Context, change, field string) {
		run := create(ctx, typedRun("{cancel: true, targets: [Kubelet]}"))
		Expect(api.Patch(ctx, run, mergePatch("spec: "+change))).To(MatchError(ContainSubstring("spec." + field + ":")))
	},
		Entry(nil, "{nodeObservabilityRef: {name: cluster}}", "nodeObservabilityRef"),
		Entry(nil, "{nodes: {names: [a]}}", "nodes.names"),
		Entry(nil, "{nodes: {sample: 1}}", "nodes.sample"),
		Entry(nil, "{nodes: {selector: {matchLabels: {a: b}}}}", "nodes.selector"),
		Entry(nil, "{nodes: {selector: {matchExpressions: [{key: a, operator: Exists}]}}}", "nodes.selector"),
		Entry(nil, "{duration: 31s}", "duration"),
		Entry(nil, "{targets: null}", "targets"),
		Entry(nil, "{profiles: [Heap]}", "profiles"),
		Entry(nil, "{executor: Job}", "executor"),
		Entry(nil, "{parallelism: 1}", "parallelism"),
		Entry(nil, "{startTimeout: 1m}", "startTimeout"),
		Entry(nil, "{queueTimeout: 1m}", "queueTimeout"),
		Entry(nil, "{preserveJobs: true}", "preserveJobs"),
		Entry(nil, "{cancel: false}", "cancel"),
		Entry(nil, "null", "cancel"),
	)

	It("lets a Go client cancel, though it respells the spec", func(ctx context.Context) {
		stored := create(ctx, typedRun(`{duration: 60s, startTimeout: 120s, targets: [], preserveJobs: false,
			nodes: {names: [], selector: {matchLabels: {}, matchExpressions: [{key: a, operator: Exists}]}}}`))
		var run v1alpha2.NodeObservabilityRun
		Expect(api.Get(ctx, client.ObjectKeyFromObject(stored), &run)).To(Succeed())
		run.Spec.Cancel, run.Spec.TTLSecondsAfterFinished = true, new(int32(60))
		Expect(api.Update(ctx, &run)).To(Succeed())
	})

	It("still lists when a status holds what Go cannot decode", func(ctx context.Context) {
		run := create(ctx, typedRun("{}"))
		Expect(api.Status().Patch(ctx, run, mergePatch(`status: {startTimestamp: "2026-01-01t00:00:00z", output: kept,
			finishedTimestamp: "2026-01-01T00:00:30Z", plan: {startTimeout: soon}}`))).To(Succeed())
		var runs v1alpha2.NodeObservabilityRunList
		Expect(api.List(ctx, &runs)).To(Succeed())
		Expect(runs.Items).To(HaveLen(1))
		Expect(runs.Items[0].Status.Output).To(Equal("kept"))
		Expect(runs.Items[0].Finished()).To(BeTrue())
	})
})

var _ = Describe("The NodeObservability's schema", func() {
	stored := func(ctx context.Context, spec string) (config v1alpha2.NodeObservability) {
		GinkgoHelper()
		Expect(api.Get(ctx, client.ObjectKeyFromObject(create(ctx, typedConfig(spec))), &config)).To(Succeed())
		return config
	}

	It("has the defaults that hold without one", func(ctx context.Context) {
		Expect(stored(ctx, "{}").Spec).To(Satisfy(func(spec v1alpha2.NodeObservabilitySpec) bool {
			return equality.Semantic.DeepEqual(spec, v1alpha2.DefaultSettings())
		}))
	})

	It("has one name", func(ctx context.Context) {
		Expect(api.Create(ctx, typed("NodeObservability", "mine", ""), client.DryRunAll)).To(MatchError(ContainSubstring("must be cluster")))
	})

	DescribeTable("accepts a size, and again as Go respells it", func(ctx context.Context, size string, bytes int) {
		config := stored(ctx, "{storage: {hostPath: {maxSize: "+size+"}}}")
		Expect(config.Spec.Storage.HostPath.MaxSize.Value()).To(BeEquivalentTo(bytes))
		Expect(api.Update(ctx, &config)).To(Succeed())
	}, Entry(nil, "1Mi", 1<<20), Entry(nil, "2097152", 2<<20), Entry(nil, "1.1Gi", 1181116007), Entry(nil, "1000T", int(1e15)))

	DescribeTable("names the field that is wrong", func(ctx context.Context, spec, field string) {
		Expect(api.Create(ctx, typedConfig(spec), client.DryRunAll)).To(MatchError(ContainSubstring(field)))
	},
		Entry(nil, "{storage: {hostPath: {maxSize: 2GB}}}", "spec.storage.hostPath.maxSize"),
		Entry(nil, "{storage: {hostPath: {maxSize: 500m}}}", "from 1Mi"),
		Entry(nil, "{storage: {hostPath: {maxSize: 99999E}}}", "to 1Pi"),
		Entry(nil, "{storage: {hostPath: {maxSize: 100}}}", "from 1Mi"),
		Entry(nil, `{storage: {hostPath: {maxSize: "1e1.5"}}}`, "spec.storage.hostPath.maxSize"),
		Entry(nil, "{storage: {hostPath: {maxAge: 7d}}}", "write 7 days as 168h"),
		Entry(nil, "{storage: {hostPath: {path: /}}}", "spec.storage.hostPath.path"),
		Entry(nil, "{storage: {hostPath: {path: profiles}}}", "spec.storage.hostPath.path"),
		Entry(nil, "{storage: {hostPath: {path: /var/..}}}", "spec.storage.hostPath.path"),
		Entry(nil, `{pod: {resources: {limits: {memory: "1e1.5"}}}}`, "spec.pod.resources.limits.memory"),
		Entry(nil, "{limits: {maxDuration: 1y}}", "spec.limits.maxDuration"),
		Entry(nil, "{limits: {maxActiveNodes: 4294967296}}", "spec.limits.maxActiveNodes"),
		Entry(nil, "{runtime: {socket: crio.sock}}", "spec.runtime.socket"),
		Entry(nil, "{allowedNamespaces: [Team A]}", "spec.allowedNamespaces[0]"),
	)
})
