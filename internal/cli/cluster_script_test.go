package cli_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

var _ = Describe("run --script FILE", func() {
	var (
		t    = GinkgoT()
		file string
	)
	write := func(text string) { Expect(os.WriteFile(file, []byte(text), 0o600)).To(Succeed()) }
	detach := func(more ...string) []string {
		return append([]string{"run", "--all-nodes", "--detach", "--script", file}, more...)
	}
	configMaps := func(ctx context.Context) (ours []corev1.ConfigMap) {
		var list corev1.ConfigMapList
		Expect(api.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
		for _, configMap := range list.Items {
			if strings.HasPrefix(configMap.Name, "script-") {
				ours = append(ours, configMap)
			}
		}
		return ours
	}
	// registered returns the text that a node would run under each name.
	registered := func(ctx context.Context) map[string]string {
		GinkgoHelper()
		var config v1alpha2.NodeObservability
		Expect(client.IgnoreNotFound(api.Get(ctx, client.ObjectKey{Name: v1alpha2.ConfigName}, &config))).To(Succeed())
		texts := map[string]string{}
		for _, script := range config.Spec.Scripts {
			var configMap corev1.ConfigMap
			Expect(api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: string(script.ConfigMap.Name)}, &configMap)).To(Succeed())
			texts[string(script.Name)] = configMap.Data[script.ConfigMap.Key] + string(configMap.BinaryData[script.ConfigMap.Key])
		}
		return texts
	}
	runs := func(ctx context.Context) []v1alpha2.NodeObservabilityRun {
		var list v1alpha2.NodeObservabilityRunList
		Expect(api.List(ctx, &list)).To(Succeed())
		return list.Items
	}
	registerByHand := func(ctx context.Context, name v1alpha2.ScriptName, text string) {
		create(ctx, &corev1.ConfigMap{ObjectMeta: named(namespace, "by-hand"), Data: map[string]string{"a.sh": text}})
		create(ctx, &v1alpha2.NodeObservability{ObjectMeta: named("", v1alpha2.ConfigName), Spec: v1alpha2.NodeObservabilitySpec{
			Scripts: []v1alpha2.Script{{Name: name, ConfigMap: v1alpha2.ConfigMapKey{Name: "by-hand", Key: "a.sh"}}},
		}})
	}
	// administer runs the commands at the end of a message with the real kubectl.
	administer := func(ctx context.Context, message string) (string, error) {
		_, commands, _ := strings.Cut(message, "repeat yours:\n")
		shell := exec.CommandContext(ctx, "sh", "-ec", commands)
		shell.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + t.TempDir(), "PATH=" + filepath.Dir(env.ControlPlane.KubectlPath)}
		output, err := shell.CombinedOutput()
		return string(output), err
	}

	BeforeEach(func(ctx context.Context) {
		create(ctx, &corev1.Node{ObjectMeta: named("", "a")})
		file = filepath.Join(t.TempDir(), "My $cript's.sh")
		write("echo one\n")
		DeferCleanup(func(ctx context.Context) {
			Expect(api.DeleteAllOf(ctx, &v1alpha2.NodeObservabilityRun{}, client.InNamespace(namespace))).To(Succeed())
			Expect(api.DeleteAllOf(ctx, &v1alpha2.NodeObservabilitySchedule{}, client.InNamespace(namespace))).To(Succeed())
			Expect(api.DeleteAllOf(ctx, &v1alpha2.NodeObservability{})).To(Succeed())
			for _, configMap := range configMaps(ctx) {
				Expect(api.Delete(ctx, &configMap)).To(Succeed())
			}
		})
	})
	const name = "my-cript-s"

	It("registers it once, and replaces it only when told to", func(ctx context.Context) {
		kubectl(ctx, detach("--quiet")...).exits(t, 0, "as the script "+name, "as root on the nodes")
		Expect(registered(ctx)).To(Equal(map[string]string{name: "echo one\n"}))
		Expect(runs(ctx)).To(ConsistOf(HaveField("Spec.Scripts", ConsistOf(BeEquivalentTo(name)))))
		again := kubectl(ctx, detach("--quiet")...)
		again.exits(t, 0)
		Expect(again.stderr()).To(BeEmpty())

		const inUTF16 = "\xff\xfel\x00s\x00"
		write(inUTF16)
		kubectl(ctx, detach()...).exits(t, 1, "its text is not that of", "--script "+name, "--replace-script")
		Expect(registered(ctx)).To(Equal(map[string]string{name: "echo one\n"}))
		Expect(runs(ctx)).To(HaveLen(2))
		kubectl(ctx, detach("--replace-script")...).exits(t, 0, "It replaces the script in the ConfigMap script-"+name)
		Expect(registered(ctx)).To(Equal(map[string]string{name: inUTF16}))
		Expect(configMaps(ctx)).To(And(HaveLen(2), HaveEach(HaveField("Immutable", HaveValue(BeTrue())))))
	})

	It("keeps the other settings and scripts, and serves a Schedule", func(ctx context.Context) {
		registerByHand(ctx, "theirs", "echo theirs")
		kubectl(ctx, "run", "--all-nodes", "--script", file, "--schedule", "@daily", "--name", "daily").exits(t, 0, "Registered")
		Expect(registered(ctx)).To(Equal(map[string]string{name: "echo one\n", "theirs": "echo theirs"}))
		Expect(start(ctx, "__complete", "run", "--kubeconfig", kubeconfig, "--script", "").exits(t, 0)).To(HavePrefix("metrics\nnetwork-metrics\ntheirs\n" + name + "\n"))
	})

	It("takes the administrator's script of the same text as it is", func(ctx context.Context) {
		registerByHand(ctx, name, "echo one\n")
		kubectl(ctx, detach()...).exits(t, 0)
		Expect(configMaps(ctx)).To(BeEmpty())
		userWith(ctx, "node-observability-profiler")(detach()...).exits(t, 1, "you may not read it", "--script "+name)
	})

	It("registers nothing for a dry run, a bad file, or a Run that is refused", func(ctx context.Context) {
		Expect(kubectl(ctx, detach("--dry-run")...).exits(t, 0, "does not register")).To(ContainSubstring("- " + name))
		kubectl(ctx, detach("--dry-run=server")...).exits(t, 0, "Without --dry-run, this registers")
		kubectl(ctx, detach("--name", "Not_A_Name")...).exits(t, 1, "metadata.name")
		kubectl(ctx, detach("--script", filepath.Dir(file)+"/./"+filepath.Base(file))...).exits(t, 1, "would both be the script")
		kubectl(ctx, "run", "--all-nodes", "--detach", "--script", "script.go").exits(t, 1, "write --script ./script.go")
		write(" \n")
		kubectl(ctx, detach()...).exits(t, 1, "is empty")
		write(strings.Repeat("#", 1<<20+1))
		kubectl(ctx, detach()...).exits(t, 1, "over the limit of 1 MiB")
		write(strings.Repeat("#", 1<<20))
		kubectl(ctx, detach("--dry-run=server")...).exits(t, 0)
		Expect(registered(ctx)).To(BeEmpty())
		Expect(configMaps(ctx)).To(BeEmpty())
		Expect(runs(ctx)).To(BeEmpty())
	})

	It("registers nothing for a Run that the manager would fail", func(ctx context.Context) {
		kubectl(ctx, "run", "aa", "--script", file, "-d", t.TempDir()).exits(t, 1, "nothing was created or registered", "NodeNotFound")
		kubectl(ctx, "run", "-l", "pool=none", "--script", file, "--detach").exits(t, 1, "NoMatchingNodes")
		kubectl(ctx, detach("-n", "storage")...).exits(t, 1, "NamespaceNotAllowed")
		kubectl(ctx, detach("--script", "unknown")...).exits(t, 1, "There is no script called unknown")
		create(ctx, objectOf("{apiVersion: %s, kind: NodeObservability, metadata: {name: cluster}, spec: {limits: {maxDuration: 1m}}}", v1alpha2.GroupVersion))
		kubectl(ctx, detach("--duration", "2m")...).exits(t, 1, "limits.maxDuration of 1m")
		kubectl(ctx, "run", "a", "--script", file, "--duration", "2m", "--schedule", "@daily", "--name", "daily").exits(t, 1, "limits.maxDuration of 1m")
		Expect(registered(ctx)).To(BeEmpty())
		Expect(configMaps(ctx)).To(BeEmpty())
		Expect(runs(ctx)).To(BeEmpty())
	})

	It("restarts the agents only when told to", func(ctx context.Context) {
		create(ctx, objectOf("{apiVersion: %s, kind: NodeObservability, metadata: {name: cluster}, spec: {agent: {enabled: true}}}", v1alpha2.GroupVersion))
		kubectl(ctx, detach()...).exits(t, 1, "loses the 15 minutes", "add --restart-agents")
		userWith(ctx, "node-observability-profiler")(detach()...).exits(t, 1, "you may not register one", "loses the 15 minutes")
		Expect(configMaps(ctx)).To(BeEmpty())
		Expect(runs(ctx)).To(BeEmpty())
		kubectl(ctx, detach("--restart-agents")...).exits(t, 0, "Registered")

		By("putting back a lost ConfigMap, which leaves the list as it is")
		Expect(api.Delete(ctx, &configMaps(ctx)[0])).To(Succeed())
		kubectl(ctx, detach()...).exits(t, 0, "Registered")

		write("echo two\n")
		kubectl(ctx, detach("--replace-script")...).exits(t, 1, "add --restart-agents")
		Expect(registered(ctx)).To(Equal(map[string]string{name: "echo one\n"}))
	})

	DescribeTable("gives a profiler commands that work for an administrator", func(ctx context.Context, prepare func(context.Context)) {
		prepare(ctx)
		want := registered(ctx)
		plugin := userWith(ctx, "node-observability-profiler")
		refused := plugin(detach()...)
		refused.exits(t, 1, "nothing was created", "you may not register one")
		Expect(runs(ctx)).To(BeEmpty())

		output, err := administer(ctx, refused.stderr())
		Expect(err).NotTo(HaveOccurred(), output)
		want[name] = "echo one\n"
		Expect(registered(ctx)).To(Equal(want))
		plugin(detach()...).exits(t, 0)
	},
		Entry("with no NodeObservability", func(context.Context) {}),
		Entry("with no scripts", func(ctx context.Context) { configure(ctx, nil) }),
		Entry("with another script", func(ctx context.Context) { registerByHand(ctx, "theirs", "echo theirs") }),
	)

	It("leaves no ConfigMap behind for a user who may create only that", func(ctx context.Context) {
		const user = "half-an-administrator"
		create(ctx, &rbacv1.ClusterRole{ObjectMeta: named("", user), Rules: []rbacv1.PolicyRule{
			may("create", "configmaps"),
			{APIGroups: []string{v1alpha2.Group}, Resources: []string{"*"}, Verbs: []string{"get", "create"}},
		}})
		create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: named("", user), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: user}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
		})
		configure(ctx, nil)
		Eventually(func() string {
			plugin := kubectl(ctx, detach("--as", user, "--operator-namespace", namespace)...)
			plugin.exits(t, 1)
			return plugin.stderr()
		}).Should(ContainSubstring(`cannot patch resource "nodeobservabilities"`))
		Expect(configMaps(ctx)).To(BeEmpty())
	})

	It("gives commands that overwrite nothing that was registered since", func(ctx context.Context) {
		configure(ctx, nil)
		refused := userWith(ctx, "node-observability-profiler")(detach()...)
		refused.exits(t, 1, "you may not register one")
		other := filepath.Join(t.TempDir(), "other.sh")
		Expect(os.WriteFile(other, []byte("ls"), 0o600)).To(Succeed())
		kubectl(ctx, "run", "--all-nodes", "--detach", "--script", other).exits(t, 0)
		output, err := administer(ctx, refused.stderr())
		Expect(err).To(HaveOccurred(), output)
		Expect(output).To(ContainSubstring("created"))
		Expect(registered(ctx)).To(Equal(map[string]string{"other": "ls"}))
	})
})
