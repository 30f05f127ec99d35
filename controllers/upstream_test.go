package controllers_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha1"
	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// storeAsUpstream gives an object a status that our schema refuses, as if our CRD had
// been applied over the OpenShift operator's.
func storeAsUpstream(ctx context.Context, plural string, object *unstructured.Unstructured, status string) {
	GinkgoHelper()
	crd := &unstructured.Unstructured{}
	crd.SetAPIVersion("apiextensions.k8s.io/v1")
	crd.SetKind("CustomResourceDefinition")
	Expect(api.Get(ctx, client.ObjectKey{Name: plural + "." + v1alpha2.Group}, crd)).To(Succeed())
	ours := crd.DeepCopy()
	nested := mergePatch("status: {conditions: {conditions: [{type: Ready, status: 'True', reason: Ready}]}, " + status + "}")

	Expect(api.Patch(ctx, crd, client.RawPatch(types.JSONPatchType, []byte(`[{"op": "replace",
		"path": "/spec/versions/0/schema/openAPIV3Schema/properties/status",
		"value": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}]`)))).To(Succeed())
	Eventually(ctx, func() error { return api.Status().Patch(ctx, object, nested) }).Should(Succeed())

	ours.SetResourceVersion(crd.GetResourceVersion())
	Expect(api.Patch(ctx, ours, client.MergeFrom(crd))).To(Succeed())
	Eventually(ctx, func() error {
		return api.Status().Patch(ctx, object.DeepCopy(), mergePatch("status: {conditions: 1}"), client.DryRunAll)
	}).ShouldNot(Succeed())
}

var _ = Describe("What the OpenShift operator's users have", func() {
	BeforeEach(func(ctx context.Context) {
		sweep()
		addNodes(ctx, "worker", "master")
	})

	It("works in v1alpha1", func(ctx context.Context) {
		scheme := runtime.NewScheme()
		Expect(v1alpha1.AddToScheme(scheme)).To(Succeed())
		old, err := client.New(cluster, client.Options{Scheme: scheme})
		Expect(err).NotTo(HaveOccurred())
		config := &v1alpha1.NodeObservability{Spec: v1alpha2.NodeObservabilitySpec{Labels: map[string]string{"pool": "none"}}}
		config.Name = v1alpha2.ConfigName
		Expect(old.Create(ctx, config)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return old.Delete(ctx, config) })

		startManager()
		run := typedRun("{nodeObservabilityRef: {name: cluster}}")
		run.SetAPIVersion(v1alpha1.GroupVersion.String())
		testRun(client.ObjectKeyFromObject(create(ctx, run))).ends(ctx, v1alpha2.OutcomeFailed, `nodeSelector "pool=none"`)
	})

	It("neither stops the manager nor runs again", func(ctx context.Context) {
		const began = `startTimestamp: "2026-01-01T00:00:00Z", agents: [{name: old, ip: 192.0.2.1, port: 8443}]`
		config := typedConfig("{type: crio-kubelet}")
		config.SetFinalizers([]string{"NodeObservability"})
		storeAsUpstream(ctx, "nodeobservabilities", create(ctx, config), "count: 2")
		finished, unfinished := create(ctx, typed("NodeObservabilityRun", "finished", "")), create(ctx, typed("NodeObservabilityRun", "unfinished", ""))
		storeAsUpstream(ctx, "nodeobservabilityruns", finished, began+`, finishedTimestamp: "2026-01-01T00:00:30Z"`)
		storeAsUpstream(ctx, "nodeobservabilityruns", unfinished, began)

		startManager()
		Eventually(ctx, currentConfig).Should(And(haveCondition(v1alpha2.ConditionReady, "True/"), HaveField("Finalizers", BeEmpty())))
		testRun(client.ObjectKeyFromObject(unfinished)).ends(ctx, v1alpha2.OutcomeFailed, "Another operator")
		createRun(ctx, "{}").startPod(ctx)
		kept := testRun(client.ObjectKeyFromObject(finished))
		Expect(kept.tasks(ctx)).To(BeEmpty())
		Expect(kept.get(ctx).Status.Agents).To(ConsistOf(HaveField("Name", "old")))
	})
})
