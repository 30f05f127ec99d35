package controllers_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/agent"
)

const whenBusy = "when: [{usage: {target: Kubelet, cpu: 1, memory: 2Gi}}], peers: 0"

var busyKubelet = protocol.Threshold{Target: v1alpha2.TargetKubelet, MilliCores: 1000}

// asRunner returns a connection with only the rights that config/rbac gives the nodes in the operator's namespace.
func asRunner(ctx context.Context) *rest.Config {
	GinkgoHelper()
	config := rest.CopyConfig(cluster)
	config.Impersonate.UserName = "a-node"
	for _, role := range manifests("../config/rbac/runner.yaml") {
		if role.GetKind() == "Role" {
			role.SetNamespace(namespace)
			Expect(client.IgnoreAlreadyExists(api.Create(ctx, role))).To(Succeed())
			Expect(client.IgnoreAlreadyExists(api.Create(ctx, &rbacv1.RoleBinding{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "a-node"}, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role.GetName()},
				Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: config.Impersonate.UserName}},
			}))).To(Succeed())
		}
	}
	return config
}

// addAgentPod plays the DaemonSet's controller and a kubelet.
func addAgentPod(ctx context.Context, node string, edit ...func(*corev1.Pod)) *testPod {
	GinkgoHelper()
	Eventually(ctx, daemonSet).Should(HaveField("Spec.Template.Spec.Containers", HaveLen(1)))
	agents, _ := daemonSet(ctx)
	pod := &testPod{corev1.Pod{ObjectMeta: agents.Spec.Template.ObjectMeta, Spec: agents.Spec.Template.Spec}}
	pod.Namespace, pod.Name, pod.Spec.NodeName = namespace, "agent-"+node, node
	for _, f := range edit {
		f(&pod.Pod)
	}
	Expect(api.Create(ctx, &pod.Pod)).To(Succeed())
	pod.report(ctx, "phase: Running")
	return pod
}

func publishedThresholds(ctx context.Context) ([]protocol.Threshold, error) {
	var stored corev1.ConfigMap
	if err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: protocol.ThresholdsConfigMap}, &stored); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return protocol.DecodeThresholds(stored.Data[protocol.ThresholdsKey])
}

// reportBusy creates the Event of an agent whose kubelet is busy, and that gives a pod's name and a UID.
func reportBusy(ctx context.Context, writer client.Client, pod string, uid types.UID, claimedNode string) {
	GinkgoHelper()
	text, err := json.Marshal(protocol.UsageReport{Number: 1, Met: []protocol.MetThreshold{{Threshold: busyKubelet}}})
	Expect(err).NotTo(HaveOccurred())
	Eventually(ctx, func() error { // A new role takes a moment to hold.
		return writer.Create(ctx, &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: namespace, GenerateName: "report-", Annotations: map[string]string{protocol.UsageAnnotation: string(text)}},
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: namespace, Name: pod, UID: uid},
			Reason:         protocol.UsageReason, Source: corev1.EventSource{Host: claimedNode},
		})
	}).Should(Succeed())
}

var _ = Describe("A Trigger's usage source", func() {
	BeforeEach(func(ctx context.Context) {
		sweep()
		addNodes(ctx, "a", "b", "c")
		DeferCleanup(func(ctx context.Context) {
			Expect(client.IgnoreNotFound(api.Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: protocol.ThresholdsConfigMap}}))).To(Succeed())
		})
	})

	It("fires on the real agent's report, which outlives the manager and costs no other request", func(ctx context.Context) {
		create(ctx, typedConfig("{agent: {enabled: true}}"))
		stop := startManager()
		pod := addAgentPod(ctx, "a")
		var busy atomic.Bool
		var readings, reads, writes atomic.Int32
		config := asRunner(ctx)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				if r.Method == http.MethodGet {
					reads.Add(1)
				} else {
					writes.Add(1)
				}
				return next.RoundTrip(r)
			})
		})
		resident := &agent.Agent{
			// It is given another node's name, which keeps the Run's Task from it, and which its reports cannot make use of.
			Namespace: namespace, Node: "b", Pod: pod.Name, PodUID: pod.UID, Log: slog.New(slog.NewTextHandler(GinkgoWriter, nil)),
			Meter: func(v1alpha2.Target) (cores float64, residentBytes int64) {
				if readings.Add(1); busy.Load() {
					cores = 1.5
				}
				return cores, 1 << 30
			},
		}
		serving, terminate := context.WithCancel(context.Background())
		ended := make(chan error, 1)
		go func() { ended <- resident.Serve(serving, config) }()
		DeferCleanup(func() {
			terminate()
			Eventually(ended).Should(Receive(Succeed()))
		})

		t := createTrigger(ctx, whenBusy)
		t.is(ctx, "True/Ready", "No agent reports the usage of b, c.")
		Eventually(ctx, readings.Load).Should(BeNumerically(">", 0))
		stop()
		watches := reads.Load()
		busy.Store(true)
		Eventually(ctx, writes.Load).Should(BeEquivalentTo(1))
		startManager()
		t.counts(ctx, 1, 0)
		Expect(t.runs(ctx)[0].Firing()).To(And(HaveField("Node", "a"), HaveField("Source", v1alpha2.SourceUsage), HaveField("Reason", "The kubelet uses 1 core or more")))
		Eventually(ctx, readings.Load).Should(BeNumerically(">", readings.Load()))
		Expect([]int32{reads.Load(), writes.Load()}).To(Equal([]int32{watches, 1}))
	})

	It("takes a report only for the node whose agent's UID it has, which no node may read", func(ctx context.Context) {
		create(ctx, typedConfig("{agent: {enabled: true}}"))
		startManager()
		a, b := addAgentPod(ctx, "a"), addAgentPod(ctx, "b")
		old := addAgentPod(ctx, "c", func(pod *corev1.Pod) { delete(pod.Annotations, protocol.ReportsUsageAnnotation) })
		t := createTrigger(ctx, whenBusy)
		t.is(ctx, "True/Ready", "No agent reports the usage of c.")
		node, err := client.New(asRunner(ctx), client.Options{})
		Expect(err).NotTo(HaveOccurred())

		reportBusy(ctx, node, b.Name, a.UID, "b")
		reportBusy(ctx, node, b.Name, "", "b")
		reportBusy(ctx, node, old.Name, old.UID, "c")
		reportBusy(ctx, node, a.Name, a.UID, "b")
		t.counts(ctx, 1, 0)
		Expect(t.firedFor(ctx)).To(ConsistOf("a"))

		beRefused := MatchError(apierrors.IsForbidden, "Forbidden")
		thresholds := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: protocol.ThresholdsConfigMap}}
		Expect(node.Get(ctx, client.ObjectKeyFromObject(&b.Pod), &corev1.Pod{})).To(beRefused)
		Expect(node.List(ctx, &corev1.EventList{}, client.InNamespace(namespace))).To(beRefused)
		Expect(node.List(ctx, &corev1.ConfigMapList{}, client.InNamespace(namespace))).To(beRefused)
		Expect(node.Delete(ctx, thresholds)).To(beRefused)
		Expect(node.Create(ctx, t.get(ctx).NewRun("mine", "b"))).To(beRefused)
		Expect(managerMay(ctx, "create", "configmaps", namespace)).To(BeFalse(), "but for that one")
	})

	It("says what it lacks, and keeps the agents' thresholds only while they are asked for", func(ctx context.Context) {
		var refusing atomic.Bool
		startManager(answering(http.StatusForbidden, func(r *http.Request) bool {
			return refusing.Load() && r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/configmaps/")
		}))
		t := createTrigger(ctx, whenBusy)
		t.is(ctx, "False/AgentUnavailable", "the agent, which is off")
		Expect(publishedThresholds(ctx)).To(BeEmpty())
		create(ctx, typedConfig("{agent: {enabled: true}}"))
		t.is(ctx, "False/AgentUnavailable", "none of this release runs")
		addAgentPod(ctx, "a")
		t.is(ctx, "True/Ready")

		both := ConsistOf(busyKubelet, protocol.Threshold{Target: v1alpha2.TargetKubelet, Bytes: 2 << 30})
		Eventually(ctx, publishedThresholds).Should(both)
		Expect(api.Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: protocol.ThresholdsConfigMap}})).To(Succeed())
		Eventually(ctx, publishedThresholds).Should(both)

		refusing.Store(true)
		t.patch(ctx, "when: [{usage: {target: Runtime, cpu: 2}}]")
		t.is(ctx, "False/AgentUnavailable", "cannot be told the usage thresholds")
		t.patch(ctx, "suspend: true")
		Eventually(ctx, publishedThresholds).Should(BeEmpty())
	})
})
