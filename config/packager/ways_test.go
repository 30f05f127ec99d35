package main

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/config/olm/olmtest"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/testtools"
)

// installation is what matters of the objects that one way installs.
type installation struct {
	Grants     []grant
	Accounts   []string
	CRDs       map[string]apiextensionsv1.CustomResourceDefinitionSpec
	Deployment appsv1.DeploymentSpec
	Services   map[string]corev1.ServiceSpec
	OtherKinds []string
}

// grant is one verb on one resource.
type grant struct {
	// To is a ServiceAccount, or a role that is left for an administrator to bind.
	To                    string
	Everywhere            bool
	Verb, Group, Resource string
	Names                 string
}

func TestWaysToInstall(t *testing.T) {
	byOLM, err := olmtest.Objects(filepath.Join(packaged(t, testImage, "bundle"), "bundle"), elsewhere)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	h := fetchHelm(t, testtools.Helm4)
	manifests := summarize(t, decode(t, read(t, packaged(t, testImage, "manifests"), "install.yaml")), v1alpha2.DefaultNamespace)
	ways := map[string]installation{
		"install.yaml":         manifests,
		"the packaged chart":   summarize(t, h.mustTemplate(t, packagedChart(t, testImage), "manageSettings: false"), elsewhere),
		"the checkout's chart": summarize(t, h.mustTemplate(t, "../helm", `{manageSettings: false, image: {repository: "example.test:5000/operator", tag: "1.10"}}`), elsewhere),
		"the bundle":           summarize(t, decode(t, byOLM), elsewhere),
	}
	for name, way := range ways {
		t.Run(name+" has not drifted", func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(way).To(BeComparableTo(manifests))
			g.Expect(way.Deployment.Template.Spec.Containers).To(ConsistOf(And(HaveField("Name", "manager"), HaveField("Image", testImage))))
			g.Expect(way.OtherKinds).To(BeEmpty(), "Teach the chart, the bundle and this test about these.")
		})
		t.Run(name+" has the least privilege", func(t *testing.T) { expectLeastPrivilege(t, way.Grants) })
	}
}

func expectLeastPrivilege(t *testing.T, grants []grant) {
	const viewer, profiler = "node-observability-viewer", "node-observability-profiler"
	for _, g := range grants {
		resource, _, _ := strings.Cut(g.Resource, "/")
		writes := !slices.Contains([]string{"get", "list", "watch"}, g.Verb)
		asProfiler := g
		asProfiler.To = profiler
		for fault, found := range map[string]bool{
			"is a wildcard":                 strings.Contains(g.Verb+g.Group+g.Resource+g.Names, "*"),
			"reaches other namespaces":      g.Everywhere && slices.Contains([]string{"secrets", "configmaps", "pods", "jobs", "daemonsets", "serviceaccounts"}, resource),
			"changes who may do what":       writes && g.Group == rbacv1.GroupName || g.Verb == "impersonate",
			"changes the cluster":           writes && slices.Contains([]string{"nodes", "namespaces", "customresourcedefinitions", "machineconfigs", "machineconfigpools"}, resource),
			"is for the runner alone":       g.To != v1alpha2.RunnerServiceAccount && (g.Resource == "nodes/proxy" || resource == "securitycontextconstraints"),
			"lets a viewer write":           g.To == viewer && writes,
			"is more than a profiler needs": g.To == profiler && writes && g.Resource != "nodeobservabilityruns",
			"is not the profiler's too":     g.To == viewer && !slices.Contains(grants, asProfiler),
		} {
			if found {
				t.Errorf("%+v %s", g, fault)
			}
		}
	}
	given := func(role string) []grant {
		return slices.DeleteFunc(slices.Clone(grants), func(g grant) bool { return g.To != role })
	}
	NewWithT(t).Expect(given(v1alpha2.AllRunsReaderRole)).To(ConsistOf(
		grant{To: v1alpha2.AllRunsReaderRole, Verb: "get", Resource: "secrets", Names: v1alpha2.ReadKeySecret},
		grant{To: v1alpha2.AllRunsReaderRole, Verb: "get", Resource: "configmaps", Names: "kube-root-ca.crt,openshift-service-ca.crt"},
	))
	NewWithT(t).Expect(given(v1alpha2.StoreProxyRole)).To(ConsistOf(
		grant{To: v1alpha2.StoreProxyRole, Everywhere: true, Verb: "get", Resource: "services/proxy", Names: fmt.Sprintf("http:%s:,https:%[1]s:", v1alpha2.StoreService)},
	))
	NewWithT(t).Expect(grants).To(ContainElements(
		grant{To: operatorName, Verb: "get", Resource: "secrets"},
		grant{To: v1alpha2.RunnerServiceAccount, Everywhere: true, Verb: "get", Resource: "nodes/proxy"},
		grant{To: v1alpha2.RunnerServiceAccount, Verb: "use", Group: "security.openshift.io", Resource: "securitycontextconstraints", Names: "privileged"},
		grant{To: "node-observability-metrics-reader", Everywhere: true, Verb: "get", Resource: "/metrics"},
	))
}

func summarize(t *testing.T, all objects, namespace string) installation {
	t.Helper()
	summary := installation{
		Grants:   grantsIn(t, all, namespace),
		CRDs:     map[string]apiextensionsv1.CustomResourceDefinitionSpec{},
		Services: map[string]corev1.ServiceSpec{},
	}
	for _, object := range all {
		switch kind := object.GetKind(); kind {
		case "Namespace", "CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding":
			NewWithT(t).Expect(object.GetNamespace()).To(BeEmpty(), "%s %s", kind, object.GetName())
		case "ServiceAccount", "Role", "RoleBinding", "Deployment", "Service":
			NewWithT(t).Expect(object.GetNamespace()).To(Equal(namespace), "%s %s", kind, object.GetName())
		default:
			summary.OtherKinds = append(summary.OtherKinds, kind)
		}
	}
	summary.Accounts = slices.Sorted(maps.Keys(ofKind[corev1.ServiceAccount](t, all, "ServiceAccount")))
	for name, crd := range ofKind[apiextensionsv1.CustomResourceDefinition](t, all, "CustomResourceDefinition") {
		summary.CRDs[name] = crd.Spec
	}
	for name, service := range ofKind[corev1.Service](t, all, "Service") {
		summary.Services[name] = service.Spec
	}
	summary.Deployment = ofKind[appsv1.Deployment](t, all, "Deployment")[operatorName].Spec
	// The bundle spells out what is otherwise the default.
	manager := &summary.Deployment.Template.Spec.Containers[0]
	manager.Env = slices.DeleteFunc(manager.Env, func(v corev1.EnvVar) bool {
		return v == corev1.EnvVar{Name: "RELATED_IMAGE_AGENT", Value: manager.Image}
	})
	return summary
}

// grantsIn follows the bindings, so that the names of bound roles do not matter.
func grantsIn(t *testing.T, all objects, namespace string) (grants []grant) {
	t.Helper()
	g := NewWithT(t)
	add := func(to string, everywhere bool, role *rbacv1.ClusterRole) {
		g.Expect(role.AggregationRule).To(BeNil())
		for _, rule := range role.Rules {
			for _, verb := range rule.Verbs {
				for _, url := range rule.NonResourceURLs {
					grants = append(grants, grant{To: to, Everywhere: everywhere, Verb: verb, Resource: url})
				}
				for _, group := range rule.APIGroups {
					for _, resource := range rule.Resources {
						grants = append(grants, grant{to, everywhere, verb, group, resource, strings.Join(rule.ResourceNames, ",")})
					}
				}
			}
		}
	}
	roles := map[string]map[string]*rbacv1.ClusterRole{
		"Role":        ofKind[rbacv1.ClusterRole](t, all, "Role"),
		"ClusterRole": ofKind[rbacv1.ClusterRole](t, all, "ClusterRole"),
	}
	unbound := map[string]map[string]*rbacv1.ClusterRole{"Role": maps.Clone(roles["Role"]), "ClusterRole": maps.Clone(roles["ClusterRole"])}
	for _, kind := range []string{"RoleBinding", "ClusterRoleBinding"} {
		for _, binding := range ofKind[rbacv1.RoleBinding](t, all, kind) {
			g.Expect(roles[binding.RoleRef.Kind]).To(HaveKey(binding.RoleRef.Name))
			delete(unbound[binding.RoleRef.Kind], binding.RoleRef.Name)
			for _, subject := range binding.Subjects {
				g.Expect(subject.Kind + " in " + cmp.Or(subject.Namespace, binding.Namespace)).To(Equal("ServiceAccount in " + namespace))
				add(subject.Name, kind == "ClusterRoleBinding", roles[binding.RoleRef.Kind][binding.RoleRef.Name])
			}
		}
	}
	for kind, byName := range unbound {
		for name, role := range byName {
			add(name, kind == "ClusterRole", role)
		}
	}
	slices.SortFunc(grants, func(a, b grant) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return grants
}
