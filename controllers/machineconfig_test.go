package controllers_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/nodeobs/node-observability-operator/api/v1alpha1"
	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

const machineConfiguration = "machineconfiguration.openshift.io/v1"

// pretendOpenShift adds its machine configuration until the spec ends. The schemas are OpenShift's
// own where a copy lies beside the checkout, and the API server is new enough for their CEL.
func pretendOpenShift() {
	GinkgoHelper()
	server := discovery.NewDiscoveryClientForConfigOrDie(cluster)
	info, err := server.ServerVersion()
	Expect(err).NotTo(HaveOccurred())
	dir := "../../shared/openshift-crds"
	if _, err := os.Stat(dir); err != nil || version.MustParse(info.GitVersion).LessThan(version.MajorMinor(1, 32)) {
		dir = "testdata/openshift-crds"
	}
	By("using the CRDs in " + dir)
	crds := envtest.CRDInstallOptions{
		Paths: []string{filepath.Join(dir, "machineconfigs.yaml"), filepath.Join(dir, "machineconfigpools.yaml")}, ErrorIfPathMissing: true, MaxTime: time.Minute,
	}
	Expect(envtest.InstallCRDs(cluster, crds)).To(HaveLen(2))
	DeferCleanup(func() {
		Expect(envtest.UninstallCRDs(cluster, crds)).To(Succeed())
		Eventually(func() error {
			_, err := server.ServerResourcesForGroupVersion(machineConfiguration)
			return err
		}).ShouldNot(Succeed())
	})
}

func machineObject(kind, name, body string) *unstructured.Unstructured {
	object := typed(kind, name, body)
	object.SetAPIVersion(machineConfiguration)
	object.SetNamespace("")
	return object
}

// createPool makes a pool whose nodes all run one rendered config.
func createPool(ctx context.Context, role, config string) *unstructured.Unstructured {
	GinkgoHelper()
	pool := create(ctx, machineObject("MachineConfigPool", role, fmt.Sprintf(
		`spec: {nodeSelector: {matchLabels: {node-role.kubernetes.io/%s: ""}}, configuration: {name: %s}}`, role, config)))
	Expect(api.Status().Patch(ctx, pool, mergePatch("status: {configuration: {name: "+config+"}}"))).To(Succeed())
	return pool
}

func patchNode(ctx context.Context, name, metadata string) {
	GinkgoHelper()
	Expect(api.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, mergePatch("metadata: "+metadata))).To(Succeed())
}

func typedReport(spec string) *unstructured.Unstructured {
	report := typed("NodeObservabilityMachineConfig", "cluster", "spec: "+spec)
	report.SetNamespace("")
	return report
}

func currentReport(ctx context.Context) (report v1alpha2.NodeObservabilityMachineConfig) {
	GinkgoHelper()
	Expect(api.Get(ctx, client.ObjectKey{Name: "cluster"}, &report)).To(Succeed())
	return report
}

var _ = Describe("A NodeObservabilityMachineConfig", func() {
	It("says so off OpenShift, whatever the OpenShift operator left in it", func(ctx context.Context) {
		report := typedReport("{debug: {enableCrioProfiling: true}}")
		report.SetFinalizers([]string{"NodeObservabilityMachineConfig"})
		storeAsUpstream(ctx, "nodeobservabilitymachineconfigs", create(ctx, report), `lastReconcile: "2026-01-01T00:00:00Z"`)
		startManager()
		Eventually(ctx, currentReport).Should(And(HaveField("Finalizers", BeEmpty()),
			haveCondition(v1alpha2.ConditionDebugEnabled, "Unknown/NotOpenShift"), haveCondition(v1alpha2.ConditionReady, "False/NotOpenShift")))
	})

	It("follows the pools from off to on, with the sample that it points to, and writes nothing else", func(ctx context.Context) {
		pretendOpenShift()
		create(ctx, machineObject("MachineConfig", "rendered-off", "spec: {config: {ignition: {version: 3.2.0}}}"))
		addNodes(ctx, "worker", "master")
		patchNode(ctx, "worker", `{labels: {node-role.kubernetes.io/worker: ""}}`)
		patchNode(ctx, "master", `{labels: {node-role.kubernetes.io/master: ""}}`)
		workers := createPool(ctx, "worker", "rendered-off")
		createPool(ctx, "master", "rendered-off")
		report := typedReport("{debug: {enableCrioProfiling: true}}")
		report.SetAPIVersion(v1alpha1.GroupVersion.String())
		create(ctx, report)

		var foreignWrites atomic.Int32
		startManager(onWrite(func(r *http.Request) bool {
			if !strings.HasSuffix(r.URL.Path, "/nodeobservabilitymachineconfigs/cluster/status") {
				foreignWrites.Add(1)
			}
			return true
		}))
		expect := func(parts ...string) {
			GinkgoHelper()
			Eventually(ctx, currentReport).Should(haveCondition(v1alpha2.ConditionDebugEnabled, parts...))
		}
		expect("False/Disabled", "1 of 1 nodes, in the pool worker")

		sample := manifests("../" + regexp.MustCompile(`config/\S+\.yaml`).FindString(currentReport(ctx).Status.Conditions[0].Message))[0]
		Expect(api.Create(ctx, sample, client.FieldValidation(metav1.FieldValidationStrict))).To(Succeed())
		Expect(api.Patch(ctx, workers, mergePatch("spec: {paused: true, configuration: {name: "+sample.GetName()+"}}"))).To(Succeed())
		expect("False/Progressing", "worker (paused)")
		patchNode(ctx, "worker", "{annotations: {machineconfiguration.openshift.io/currentConfig: "+sample.GetName()+"}}")
		expect("True/Enabled")
		Expect(currentReport(ctx)).To(haveCondition(v1alpha2.ConditionReady, "True/Ready"))

		By("turning nothing off")
		Expect(api.Patch(ctx, report, mergePatch("spec: {debug: {enableCrioProfiling: false}}"))).To(Succeed())
		Eventually(ctx, currentReport).Should(And(haveCondition(v1alpha2.ConditionReady, "False/Disabled"), haveCondition(v1alpha2.ConditionDebugEnabled, "True/")))

		By("naming what it cannot judge")
		for _, step := range [][2]string{
			{`{node-role.kubernetes.io/master: ""}`, "in the pool master"},
			{`{zone: none}`, "Unknown/NoMatchingNodes"},
			{`{"a b": c}`, "Unknown/Invalid"},
			{`null`, "True/Enabled"},
		} {
			Expect(api.Patch(ctx, report, mergePatch("spec: {nodeSelector: "+step[0]+"}"))).To(Succeed())
			expect(step[1])
		}
		Expect(api.Patch(ctx, workers, mergePatch("spec: {configuration: {name: rendered-gone}}"))).To(Succeed())
		expect("Unknown/PoolUnknown", "rendered-gone")
		Expect(foreignWrites.Load()).To(BeZero())
	})
})
