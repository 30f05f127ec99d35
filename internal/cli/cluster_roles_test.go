package cli_test

import (
	"context"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// shippedRole returns a role of config/rbac. A Role has the same fields as a ClusterRole.
func shippedRole(fileName, roleName string) *rbacv1.ClusterRole {
	GinkgoHelper()
	file, err := os.Open("../../config/rbac/" + fileName)
	Expect(err).NotTo(HaveOccurred())
	defer file.Close()
	role := &rbacv1.ClusterRole{}
	for roles := yaml.NewYAMLToJSONDecoder(file); role.Name != roleName; {
		role = &rbacv1.ClusterRole{}
		Expect(roles.Decode(role)).To(Succeed())
	}
	return role
}

// userWith returns the plugin of a new user who has only one of the roles that we ship.
func userWith(ctx context.Context, roleName string) func(args ...string) *invocation {
	GinkgoHelper()
	role := shippedRole("users.yaml", roleName)
	user := "user-" + rand.String(5)
	role.Name = user
	create(ctx, role)
	create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: named("", user), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: user},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	})
	plugin := func(args ...string) *invocation { return kubectl(ctx, append(args, "--as", user)...) }
	Eventually(func() int {
		list := plugin("list")
		<-list.ended
		return list.code
	}).Should(BeZero())
	return plugin
}

var _ = Describe("The roles", func() {
	t := GinkgoT()

	It("let a profiler run, fetch with keys of their own, and cancel", func(ctx context.Context) {
		plugin, plan := userWith(ctx, "node-observability-profiler"), configure(ctx, newBucket())
		for key, value := range server.SecretFor("s3:GetObject", "s3:ListBucket") {
			t.Setenv(key, string(value))
		}
		home := t.TempDir()
		tree{"ca": string(server.CA)}.writeTo(t, home)
		t.Setenv("AWS_CA_BUNDLE", home+"/ca")

		create(ctx, &corev1.Node{ObjectMeta: named("", "a")})
		running := plugin("run", "a", "-d", t.TempDir())
		run := begin(ctx, awaitRun(ctx), plan, "a")
		collected(run.identity(), "a").putIn(server, plan.Storage.S3.Prefix)
		run.finish(ctx, v1alpha2.OutcomeSucceeded)
		running.exits(t, 0, "verified, from the bucket")
		Expect(plugin("list", "--from-bucket").exits(t, 0)).To(ContainSubstring(run.Name))
		plugin("get", run.Name, "-d", t.TempDir(), "--from-nodes").exits(t, 1, "ask an administrator")

		long := begin(ctx, newRun(ctx, "long"), plan, "a")
		plugin("cancel", "long").exits(t, 0)
		Expect(long.liveSpec(ctx)).To(HaveField("Cancel", true))
	})

	It("let a viewer look, and no more", func(ctx context.Context) {
		plugin := userWith(ctx, "node-observability-viewer")
		begin(ctx, newRun(ctx, "theirs"), configure(ctx, nil), "worker-7")
		Expect(plugin("status", "theirs").exits(t, 0)).To(ContainSubstring("worker-7"))
		plugin("cancel", "theirs").exits(t, 1, "forbidden")
		plugin("run", "worker-7", "--detach").exits(t, 1, "forbidden")
	})

	It("find the operator's namespace under OLM, which names bindings as it likes", func(ctx context.Context) {
		binding := &rbacv1.ClusterRoleBinding{}
		Expect(api.Get(ctx, client.ObjectKey{Name: v1alpha2.RunnerServiceAccount}, binding)).To(Succeed())
		Expect(api.Delete(ctx, binding)).To(Succeed())
		binding.ObjectMeta = named("", binding.Name)
		DeferCleanup(func(ctx context.Context) error { return api.Create(ctx, binding) })
		annotate := func(ctx context.Context, annotations string) error {
			crd := &metav1.PartialObjectMetadata{ObjectMeta: named("", "nodeobservabilitytasks."+v1alpha2.Group)}
			crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
			return api.Patch(ctx, crd, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": `+annotations+`}}`)))
		}
		DeferCleanup(annotate, "null")

		plugin := userWith(ctx, "node-observability-viewer")
		newRun(ctx, "found")
		plugin("status", "found").exits(t, 1, v1alpha2.DefaultNamespace)
		Expect(annotate(ctx, `{
			"operatorframework.io/installed-alongside-1": "storage/another-operator.v2.0.0",
			"operatorframework.io/installed-alongside-2": "profiling/node-observability-operator.v1.0.0"}`)).To(Succeed())
		plugin("status", "found").exits(t, 0)
	})
})
