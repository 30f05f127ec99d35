package main

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/kube/triage"
)

func managerOf(t *testing.T, all objects) *appsv1.Deployment {
	t.Helper()
	return ofKind[appsv1.Deployment](t, all, "Deployment")[operatorName]
}

func TestChartValues(t *testing.T) {
	withEachHelm(t, func(t *testing.T, h helm) {
		g := NewWithT(t)
		// As Notepad saves it.
		all := h.mustTemplate(t, "../helm", "\ufeff"+strings.ReplaceAll(read(t, "testdata/values.yaml"), "\n", "\r\n"))

		settings := ofKind[v1alpha2.NodeObservability](t, all, "NodeObservability")[v1alpha2.ConfigName].Spec
		g.Expect(settings.Storage.S3).To(Equal(&v1alpha2.S3Storage{
			Endpoint: "https://s3.example.test:9000", Bucket: "123", Prefix: "{{ .Release.Name }}: #1 é\n---\nkind: Secret", Region: "no", CredentialsSecret: "1e3",
		}))
		g.Expect(settings.Storage.HostPath.MaxSize.Value()).To(BeEquivalentTo(5_000_000_000))
		g.Expect(settings.Agent.Enabled).To(BeTrue())
		g.Expect(settings.NodeSelector).To(Equal(map[string]string{"node-role.kubernetes.io/worker": ""}))

		pullSecrets := []corev1.LocalObjectReference{{Name: "007"}}
		g.Expect(settings.Pod.ImagePullSecrets).To(Equal(pullSecrets))

		accounts := ofKind[corev1.ServiceAccount](t, all, "ServiceAccount")
		for name, role := range map[string]string{operatorName: "manager", v1alpha2.RunnerServiceAccount: "runner"} {
			g.Expect(accounts[name].Annotations).To(Equal(map[string]string{"eks.amazonaws.com/role-arn": "arn:aws:iam::012345678901:role/" + role}))
		}

		deployment := managerOf(t, all)
		pod, manager := deployment.Spec.Template, deployment.Spec.Template.Spec.Containers[0]
		g.Expect(deployment.Spec.Replicas).To(HaveValue(BeEquivalentTo(2)))
		g.Expect(pod.Annotations).To(HaveKeyWithValue("sidecar.istio.io/inject", "false"))
		g.Expect(pod.Spec.NodeSelector).To(Equal(map[string]string{corev1.LabelOSStable: "linux", "infra": ""}))
		g.Expect(pod.Spec.Tolerations).To(Equal([]corev1.Toleration{{Key: "infra", Operator: corev1.TolerationOpExists}}))
		g.Expect(pod.Spec.PriorityClassName).To(Equal("high"))
		g.Expect(pod.Spec.ImagePullSecrets).To(Equal(pullSecrets))
		g.Expect(manager.Image).To(Equal(testImage))
		g.Expect(manager.ImagePullPolicy).To(Equal(corev1.PullAlways))
		g.Expect(manager.Args).To(ContainElement("--log-level=debug"))
		g.Expect(manager.Resources).To(BeComparableTo(corev1.ResourceRequirements{
			Requests: corev1.ResourceList{"cpu": resource.MustParse("500m"), "memory": resource.MustParse("64Mi")},
			Limits:   corev1.ResourceList{"memory": resource.MustParse("1Gi")},
		}))
		g.Expect(manager.Env).To(ContainElements(
			corev1.EnvVar{Name: "RELATED_IMAGE_AGENT", Value: "example.test/tools:2"},
			corev1.EnvVar{Name: "HTTPS_PROXY", Value: "http://me:pa$$$$word@proxy.example.test:3128"},
			corev1.EnvVar{Name: "NO_PROXY", Value: "*.example.test,.svc"},
		))
		g.Expect(manager.Env).NotTo(ContainElement(HaveField("Name", "HTTP_PROXY")))
	})
}

func TestChartMonitoring(t *testing.T) {
	withEachHelm(t, func(t *testing.T, h helm) {
		g := NewWithT(t)
		kustomized, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), "../monitoring")
		g.Expect(err).NotTo(HaveOccurred())
		all := h.mustTemplate(t, "../helm", `
monitoring: {serviceMonitor: true, prometheusRule: true, labels: {release: "1"}}
serviceAccounts: {manager: {annotations: {role: manager}}}`)
		for _, want := range kustomized.Resources() {
			g.Expect(ofKind[metav1.PartialObjectMetadata](t, all, want.GetKind())).To(HaveKey(want.GetName()))
		}
		for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
			g.Expect(ofKind[metav1.PartialObjectMetadata](t, all, kind)[operatorName].Labels).To(HaveKeyWithValue("release", "1"))
		}
		const scraper = "node-observability-scraper"
		g.Expect(ofKind[corev1.ServiceAccount](t, all, "ServiceAccount")[scraper].Annotations).To(BeEmpty())
		g.Expect(grantsIn(t, all, elsewhere)).To(ContainElement(grant{To: scraper, Everywhere: true, Verb: "get", Resource: "/metrics"}))
	})
}

func TestChartTriggerAndAlerts(t *testing.T) {
	sample, err := readYAML[v1alpha2.NodeObservabilityTrigger]("../samples/nodeobservability_v1alpha2_nodeobservabilitytrigger.yaml")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	NewWithT(t).Expect(sample.Spec.When).To(Equal(triage.UsualSources()))
	withEachHelm(t, func(t *testing.T, h helm) {
		g, all := NewWithT(t), h.mustTemplate(t, "../helm", "{trigger: {enabled: true, spec: {cooldown: 2h}}, podEvents: {enabled: true}, alerts: {enabled: true, tlsSecret: cert}}")
		g.Expect(ofKind[v1alpha2.NodeObservabilityTrigger](t, all, v1alpha2.TriggerKind)).To(HaveKeyWithValue(sample.Name, And(
			HaveField("Namespace", elsewhere), HaveField("Spec.When", sample.Spec.When), HaveField("Spec.Cooldown.Duration", 2*time.Hour))))

		g.Expect(grantsIn(t, all, elsewhere)).To(ContainElement(grant{To: operatorName, Everywhere: true, Verb: "get", Resource: "pods"}))

		pod := managerOf(t, all).Spec.Template.Spec
		port := ofKind[corev1.Service](t, all, "Service")[operatorName+"-alerts"].Spec.Ports[0].TargetPort
		g.Expect(pod.Containers[0].Args).To(ContainElements("--alerts-bind-address=:"+port.String(), "--alerts-cert-dir="+pod.Containers[0].VolumeMounts[0].MountPath))
		g.Expect(pod.Volumes).To(HaveExactElements(HaveField("Secret.SecretName", "cert")))
	})
}

func TestChartTeammates(t *testing.T) {
	withEachHelm(t, func(t *testing.T, h helm) {
		g := NewWithT(t)
		all := h.mustTemplate(t, "../helm", `teammates: {storeNamespace: minio, subjects: [{kind: Group, name: "on-call: #1"}, {kind: ServiceAccount, namespace: ci, name: "007"}]}`)
		subjects := []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: "Group", Name: "on-call: #1"}, {Kind: "ServiceAccount", Namespace: "ci", Name: "007"}}
		for _, want := range []struct{ kind, namespace, roleKind, role string }{
			{"ClusterRoleBinding", "", "ClusterRole", "node-observability-profiler"},
			{"RoleBinding", elsewhere, "Role", v1alpha2.AllRunsReaderRole},
			{"RoleBinding", "minio", "ClusterRole", v1alpha2.StoreProxyRole},
		} {
			g.Expect(ofKind[rbacv1.ClusterRole](t, all, want.roleKind)).To(HaveKey(want.role))
			g.Expect(ofKind[rbacv1.RoleBinding](t, all, want.kind)).To(HaveKeyWithValue(want.role+"-teammates", And(
				HaveField("Namespace", want.namespace), HaveField("Subjects", subjects),
				HaveField("RoleRef", rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: want.roleKind, Name: want.role}))))
		}
	})
}

func TestChartWithEmptySections(t *testing.T) {
	withEachHelm(t, func(t *testing.T, h helm) {
		emptied := h.mustTemplate(t, "../helm", "settings:\nmanager:\nserviceAccounts:\nproxy:\nmonitoring:\ntrigger:\nteammates:\npodEvents:\nalerts:\nimagePullSecrets:\nnodeImage:\n")
		NewWithT(t).Expect(emptied).To(BeComparableTo(h.mustTemplate(t, "../helm", "")))
	})
}

func TestChartRemovesTheMemoryLimit(t *testing.T) {
	withEachHelm(t, func(t *testing.T, h helm) {
		for _, limits := range []string{"null", "{memory: null}"} {
			g, all := NewWithT(t), h.mustTemplate(t, "../helm", "manager: {resources: {limits: "+limits+"}}")
			resources := managerOf(t, all).Spec.Template.Spec.Containers[0].Resources
			g.Expect(resources.Limits).To(BeEmpty(), limits)
			g.Expect(resources.Requests).To(HaveLen(2), limits)
		}
	})
}

func TestChartImage(t *testing.T) {
	other := strings.Replace(digest, "0123", "3210", 1)
	pinned := packagedChart(t, "example.test/operator:v1@"+digest)
	withEachHelm(t, func(t *testing.T, h helm) {
		for values, want := range map[string]string{
			"{}":                                 "example.test/operator:v1@" + digest,
			"{repository: mirror.test/operator}": "mirror.test/operator:v1@" + digest,
			"{tag: v2}":                          "example.test/operator:v2",
			`{digest: "` + other + `"}`:          "example.test/operator@" + other,
			`{tag: v2, digest: "` + other + `"}`: "example.test/operator:v2@" + other,
		} {
			NewWithT(t).Expect(managerOf(t, h.mustTemplate(t, pinned, "image: "+values)).Spec.Template.Spec.Containers[0].Image).To(Equal(want))
		}
	})
}

func TestChartRefuses(t *testing.T) {
	withEachHelm(t, func(t *testing.T, h helm) {
		for values, names := range map[string]string{
			"teammates: {storeNamespace: minio}":                       "subjects",
			"teammates: {subjects: [{kind: Team, name: a}]}":           "kind",
			"teammates: {subjects: [{kind: ServiceAccount, name: a}]}": "namespace",
			"imagePullSecret: []":                                      "imagePullSecret",
			"image: {tag: 1.10}":                                       "tag",
			"image: {repository: example.test/operator:v1}":            "repository",
			"manager: {resources: {limit: {cpu: 1}}}":                  "limit",
			"serviceAccounts: {runner: {annotation: {}}}":              "annotation",
			"settings: {agent: {enable: true}}":                        "enable",
			"settings: {storage: {s3: {bucket: 0123}}}":                "bucket",
			"settings: {scripts: [{name: a, configmap: {}}]}":          "configmap",
			"{manageSettings: false, settings: {agent: {}}}":           "manageSettings",
		} {
			_, err := h.template(t, "../helm", values)
			NewWithT(t).Expect(err).To(MatchError(MatchRegexp(`\b%s\b`, names)), values)
		}
	})
}
