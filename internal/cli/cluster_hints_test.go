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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// userWho returns the flags of a new user who may do anything with our kinds, and has these rights beside.
func userWho(ctx context.Context, rules ...rbacv1.PolicyRule) []string {
	GinkgoHelper()
	user := "user-" + rand.String(5)
	ours := rbacv1.PolicyRule{APIGroups: []string{v1alpha2.Group}, Resources: []string{"*"}, Verbs: []string{"*"}}
	create(ctx, &rbacv1.ClusterRole{ObjectMeta: named("", user), Rules: append(rules, ours)})
	create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: named("", user), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: user},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	})
	flags := []string{"--as", user, "--operator-namespace", namespace}
	Eventually(func() int {
		list := kubectl(ctx, append(flags, "list")...)
		<-list.ended
		return list.code
	}).Should(BeZero())
	return flags
}

func may(verb string, resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{""}, Resources: resources, Verbs: []string{verb}}
}

var _ = Describe("A node that does not exist", func() {
	t := GinkgoT()
	BeforeEach(func(ctx context.Context) {
		for _, name := range []string{"worker-1", "worker-2", "ip-10-0-1-5.example.test"} {
			create(ctx, &corev1.Node{ObjectMeta: named("", name)})
		}
		DeferCleanup(func(ctx context.Context) {
			Expect(api.DeleteAllOf(ctx, &v1alpha2.NodeObservabilityRun{}, client.InNamespace(namespace))).To(Succeed())
			Expect(api.DeleteAllOf(ctx, &v1alpha2.NodeObservabilitySchedule{}, client.InNamespace(namespace))).To(Succeed())
		})
	})
	expectNothingCreated := func(ctx context.Context) {
		GinkgoHelper()
		var runs v1alpha2.NodeObservabilityRunList
		var schedules v1alpha2.NodeObservabilityScheduleList
		Expect(api.List(ctx, &runs)).To(Succeed())
		Expect(api.List(ctx, &schedules)).To(Succeed())
		Expect(runs.Items).To(BeEmpty())
		Expect(schedules.Items).To(BeEmpty())
	}

	DescribeTable("is refused where nobody would see it fail", func(ctx context.Context, args, says string) {
		Expect(kubectl(ctx, strings.Fields(args)...).exits(t, 1, says)).To(BeEmpty())
		expectNothingCreated(ctx)
	},
		Entry(nil, "run wroker-2 --detach", `node "wroker-2" not found (did you mean worker-2?)`),
		Entry(nil, "run worker-1 worker-3 --detach", `node "worker-3" not found (did you mean worker-1 or worker-2?)`),
		Entry(nil, "run ip-10-0-1-5 --schedule @daily --name n", "did you mean ip-10-0-1-5.example.test?"),
		Entry(nil, "run worker1 --detach --dry-run=server", "did you mean worker-1?"),
		Entry(nil, "run worker/1 --detach", `node "worker/1" not found`),
		Entry(nil, "run worker1 --direct", "did you mean worker-1?"),
	)

	It("is a warning for a Run that is followed, and unknown to a client's dry run", func(ctx context.Context) {
		plugin := kubectl(ctx, "run", "worker1", "-d", t.TempDir())
		run := begin(ctx, awaitRun(ctx), configure(ctx, nil), "worker1")
		run.failNode(ctx, "worker1", v1alpha2.ReasonNodeNotFound)
		run.finish(ctx, v1alpha2.OutcomeFailed)
		plugin.exits(t, 1, "Warning: node \"worker1\" not found (did you mean worker-1?)")
		Expect(plugin.stderr()).NotTo(Or(ContainSubstring("nodeobs report"), ContainSubstring("nodeobs get")))

		kubectl(ctx, "run", "worker1", "--detach", "--dry-run").exits(t, 0)
	})

	It("is checked as far as the user's rights go", func(ctx context.Context) {
		detach := []string{"run", "worker1", "--detach"}
		kubectl(ctx, append(userWho(ctx, may("list", "nodes")), detach...)...).exits(t, 1, "did you mean worker-1?")
		kubectl(ctx, append(userWho(ctx, may("get", "nodes")), detach...)...).exits(t, 1, `node "worker1" not found; see`)
		expectNothingCreated(ctx)
		kubectl(ctx, append(userWho(ctx), detach...)...).exits(t, 0)
	})

	It("stops a Schedule's Run only if it has no node left", func(ctx context.Context) {
		kubectl(ctx, "run", "worker-1", "worker-2", "--schedule", "@daily", "--name", "daily").exits(t, 0)
		Expect(api.Delete(ctx, &corev1.Node{ObjectMeta: named("", "worker-1")})).To(Succeed())
		kubectl(ctx, "run", "--from-schedule", "daily", "--detach").exits(t, 0, `Warning: node "worker-1" not found`)
		Expect(api.Delete(ctx, &corev1.Node{ObjectMeta: named("", "worker-2")})).To(Succeed())
		kubectl(ctx, "run", "--from-schedule", "daily", "--detach").exits(t, 1, "nothing was created")
	})
})

var _ = Describe("A hint", func() {
	t := GinkgoT()

	It("offers no download for a Run that never started", func(ctx context.Context) {
		plugin := kubectl(ctx, "run", "-l", "pool=gpu", "-d", t.TempDir())
		run := &played{NodeObservabilityRun: awaitRun(ctx)}
		run.finish(ctx, v1alpha2.OutcomeFailed)
		plugin.exits(t, 1, "did not start")
		Expect(plugin.stderr()).NotTo(ContainSubstring("kubectl nodeobs"))

		newRun(ctx, "waiting")
		Expect(kubectl(ctx, "cancel", "waiting").exits(t, 0)).NotTo(ContainSubstring("kubectl nodeobs"))
	})

	Context("for a cluster that flags chose", func() {
		const contextName, token = "it's prod", "hunter2"
		var flags []string
		BeforeEach(func() {
			config, err := clientcmd.LoadFromFile(kubeconfig)
			Expect(err).NotTo(HaveOccurred())
			config.Contexts[contextName], config.CurrentContext = config.Contexts[config.CurrentContext], ""
			file := filepath.Join(t.TempDir(), "my kubeconfig")
			Expect(clientcmd.WriteToFile(*config, file)).To(Succeed())
			flags = []string{"--kubeconfig", file, "--context", contextName, "--operator-namespace", namespace, "-n", "default", "--token", token}
		})
		// pasted returns the arguments that a shell makes of the plugin's command at the end of a line.
		pasted := func(text string) []string {
			GinkgoHelper()
			Expect(text).NotTo(ContainSubstring(token))
			_, rest, found := strings.Cut(text, "kubectl nodeobs ")
			Expect(found).To(BeTrue(), text)
			line, _, _ := strings.Cut(rest, "\n")
			words, err := exec.Command("sh", "-c", `printf '%s\n' `+line).Output()
			Expect(err).NotTo(HaveOccurred())
			return strings.Split(strings.TrimSpace(string(words)), "\n")
		}

		It("works when pasted", func(ctx context.Context) {
			dir := filepath.Join(t.TempDir(), "my profiles")
			detach := start(ctx, append(flags, "run", "--all-nodes", "--detach", "--name", "mine", "-d", dir)...)
			detach.exits(t, 0)
			plan := configure(ctx, newBucket())
			run := begin(ctx, awaitRun(ctx), plan, "a")
			files := collected(run.identity(), "a").putIn(server, plan.Storage.S3.Prefix)
			cancelled := start(ctx, append(flags, "cancel", "mine")...).exits(t, 0)
			run.finish(ctx, v1alpha2.OutcomeSucceeded)

			start(ctx, pasted(detach.stderr())...).exits(t, 0)
			wantTree(t, readTree(t, dir).without("run.json"), files)
			start(ctx, append(pasted(cancelled), "-d", t.TempDir())...).exits(t, 0)
		})

		It("is completed within the manager's remedies", func(ctx context.Context) {
			run := begin(ctx, create(ctx, &v1alpha2.NodeObservabilityRun{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "mine"}}), configure(ctx, nil), "a")
			run.setNode(ctx, "a", v1alpha2.OutcomeFailed, v1alpha2.Problem{
				Node: "a", Reason: v1alpha2.ReasonNodeNotFound, Message: "See kubectl get nodes, then kubectl nodeobs list",
			})
			run.finish(ctx, v1alpha2.OutcomeFailed)
			get := start(ctx, append(flags, "get", "mine", "-d", t.TempDir())...)
			get.exits(t, 1)
			for _, text := range []string{start(ctx, append(flags, "status", "mine")...).exits(t, 0), get.stderr()} {
				Expect(text).To(ContainSubstring(`my kubeconfig' '--context=it'\''s prod' get nodes`))
				Expect(start(ctx, pasted(text)...).exits(t, 0)).To(ContainSubstring("mine"))
			}
		})

		It("has no password of a URL", func(ctx context.Context) {
			status := start(ctx, "status", "--kubeconfig", os.DevNull, "--server", "https://admin:"+token+"@127.0.0.1:1", "--as", "alex")
			status.exits(t, 1, "--server=https://127.0.0.1:1 --as=alex")
			Expect(status.stderr()).NotTo(ContainSubstring(token))
		})
	})
})
