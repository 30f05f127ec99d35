package cli_test

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/cli/doctor"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

// clinic has an installation of its own, whose roles have other names, as under OLM.
const clinic = "clinic"

func objectOf(format string, args ...any) *unstructured.Unstructured {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal(fmt.Appendf(nil, format, args...), object)).To(Succeed())
	return object
}

// amend patches an object, or its status, until the spec ends.
func amend(ctx context.Context, object client.Object, patch string) {
	GinkgoHelper()
	send := func(ctx context.Context, change client.Patch) error {
		if strings.HasPrefix(patch, "status:") {
			return api.Status().Patch(ctx, object, change)
		}
		return api.Patch(ctx, object, change)
	}
	Expect(api.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
	before := object.DeepCopyObject().(client.Object)
	encoded, err := yaml.YAMLToJSON([]byte(patch))
	Expect(err).NotTo(HaveOccurred())
	Expect(send(ctx, client.RawPatch(types.MergePatchType, encoded))).To(Succeed())
	before.SetResourceVersion(object.GetResourceVersion())
	undo, err := client.MergeFrom(object).Data(before)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx context.Context) error {
		return client.IgnoreNotFound(send(ctx, client.RawPatch(types.MergePatchType, undo)))
	})
}

// standIns serves kinds of another project, with any fields, until the spec ends.
func standIns(group, version, scope string, kinds ...string) {
	GinkgoHelper()
	if os.Getenv("NODEOBS_TEST_FULL") != "true" {
		Skip("A new kind takes seconds. `make test-full` runs this.")
	}
	files := tree{}
	for _, kind := range kinds {
		files[kind+".yaml"] = fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.%[2]s}, spec: {
  group: %[2]s, scope: %[3]s, names: {kind: %[4]s, plural: %[1]ss},
  versions: [{name: %[5]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
			strings.ToLower(kind), group, scope, kind, version)
	}
	options := envtest.CRDInstallOptions{Paths: []string{GinkgoT().TempDir()}}
	files.writeTo(GinkgoT(), options.Paths[0])
	_, err := envtest.InstallCRDs(env.Config, options)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(envtest.UninstallCRDs, env.Config, options)
}

// paste runs a fix in a shell that knows no cluster but from the command itself.
func paste(ctx context.Context, commands []string, variables ...string) {
	GinkgoHelper()
	Expect(commands).NotTo(BeEmpty())
	shell := exec.CommandContext(ctx, "sh", "-ec", strings.Join(commands, "\n"))
	shell.Env = append([]string{"PATH=" + os.Getenv("KUBEBUILDER_ASSETS"), "KUBECONFIG=" + os.DevNull, "KUBECACHEDIR=" + GinkgoT().TempDir()}, variables...)
	output, err := shell.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s\n%s", commands, output)
}

var _ = Describe("doctor", Ordered, ContinueOnFailure, func() {
	const manager = "node-observability-operator"
	t := GinkgoT()
	deployment := &appsv1.Deployment{ObjectMeta: named(clinic, manager)}
	pod := &corev1.Pod{ObjectMeta: named(clinic, manager+"-a")}

	startDoctor := func(ctx context.Context, args ...string) *invocation {
		return kubectl(ctx, append([]string{"doctor", "--operator-namespace", clinic}, args...)...)
	}
	// examine waits for the API server's caches to give a report in which a link has a status.
	examine := func(ctx context.Context, name doctor.Name, status doctor.Status, args ...string) (report doctor.Report, link *doctor.Link) {
		GinkgoHelper()
		Eventually(func(g Gomega) {
			i := startDoctor(ctx, append(args, "-o", "json")...)
			<-i.ended
			report = doctor.Report{}
			g.Expect(yaml.UnmarshalStrict(i.out.Contents(), &report)).To(Succeed())
			g.Expect(report.Links).To(ContainElement(And(HaveField("Name", name), HaveField("Status", status)), &link), asJSON(report))
			g.Expect(i.code).To(Equal(map[doctor.Status]int{doctor.Broken: 1, doctor.NotChecked: 2}[status]), asJSON(report))
		}).WithTimeout(20 * time.Second).Should(Succeed())
		return report, link
	}
	// finds returns the link's gravest finding.
	finds := func(ctx context.Context, name doctor.Name, status doctor.Status, says string, args ...string) *doctor.Finding {
		GinkgoHelper()
		_, link := examine(ctx, name, status, args...)
		gravest := link.Findings[len(link.Findings)-1]
		Expect(gravest.Message).To(ContainSubstring(says))
		return gravest
	}
	// settle plays the manager, and approves of the settings.
	settle := func(ctx context.Context, s3 *v1alpha2.S3Storage) {
		configure(ctx, s3)
		const condition = "{type: %s, status: 'True', reason: Ready, message: Fine., observedGeneration: 1, lastTransitionTime: '2026-01-01T00:00:00Z'}"
		amend(ctx, &v1alpha2.NodeObservability{ObjectMeta: named("", v1alpha2.ConfigName)},
			fmt.Sprintf("status: {conditions: ["+condition+", "+condition+"]}", v1alpha2.ConditionReady, v1alpha2.ConditionStorageReady))
	}
	withBucket := func(ctx context.Context) *v1alpha2.S3Storage {
		s3 := newBucket()
		create(ctx, &corev1.Secret{ObjectMeta: named(clinic, "keys"), Data: server.Secret()})
		create(ctx, &corev1.ConfigMap{ObjectMeta: named(clinic, "ca"), Data: map[string]string{"ca.crt": string(server.CA)}})
		return s3
	}

	BeforeAll(func(ctx context.Context) {
		Expect(api.Create(ctx, &corev1.Namespace{ObjectMeta: named("", clinic)})).To(Succeed())
		for _, text := range strings.Split(startDoctor(ctx, "--print-rbac").exits(t, 0), "---\n")[1:] {
			object := objectOf("%s", text)
			if object.SetName(object.GetName() + "-olm"); object.Object["roleRef"] != nil {
				Expect(unstructured.SetNestedField(object.Object, object.GetName(), "roleRef", "name")).To(Succeed())
			}
			create(ctx, object)
		}
		create(ctx, &corev1.ServiceAccount{ObjectMeta: named(clinic, manager)})
		create(ctx, &corev1.ServiceAccount{ObjectMeta: named(clinic, v1alpha2.RunnerServiceAccount)})
		const podSpec = "{serviceAccountName: " + manager + ", containers: [{name: manager, image: example.test/manager}]}"
		create(ctx, objectOf("{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s}, spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: %s}}}",
			clinic, manager, podSpec))
		create(ctx, objectOf("{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s, labels: {a: b}}, spec: %s}", clinic, pod.Name, podSpec))
		create(ctx, objectOf("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: %s, name: %s}, spec: {holderIdentity: %s_1, leaseDurationSeconds: 3600, renewTime: '%s'}}",
			clinic, manager, pod.Name, metav1.NowMicro().UTC().Format(metav1.RFC3339Micro)))
		amend(ctx, deployment, "status: {observedGeneration: 1000}")
		amend(ctx, pod, "status: {containerStatuses: [{name: manager, ready: true, state: {running: {}}}]}")
	})

	It("warns of a Trigger that is not ready", func(ctx context.Context) {
		examine(ctx, doctor.Triggers, doctor.Skipped)
		trigger := create(ctx, objectOf("{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: sick}, spec: {when: [{alert: {names: [Slow]}}]}}",
			v1alpha2.GroupVersion, v1alpha2.TriggerKind, clinic))
		Expect(api.Status().Patch(ctx, trigger, readyPatch(metav1.ConditionFalse, v1alpha2.ReasonAlertsDisabled))).To(Succeed())
		Expect(finds(ctx, doctor.Triggers, doctor.Warning, "The Trigger sick is not ready. Mend it.").Reason).To(Equal(v1alpha2.ReasonAlertsDisabled))
		Expect(api.Status().Patch(ctx, trigger, readyPatch(metav1.ConditionTrue, v1alpha2.ReasonReady))).To(Succeed())
		finds(ctx, doctor.Triggers, doctor.OK, "The Trigger sick is ready")
	})

	It("passes a sound installation, and leaves nothing in the bucket", func(ctx context.Context) {
		s3 := withBucket(ctx)
		s3.NodeCredentialsSecret = "write-only"
		create(ctx, &corev1.Secret{ObjectMeta: named(clinic, "write-only"), Data: server.SecretFor("s3:PutObject", "s3:GetBucketLocation")})
		settle(ctx, s3)
		finds(ctx, doctor.RBAC, doctor.OK, "have all")
		Expect(startDoctor(ctx).exits(t, 0)).To(And(
			MatchRegexp(`(?m)^admission  ok  `), MatchRegexp(`(?m)^bucket     ok         Wrote, read and deleted`), HaveSuffix("\n\nNothing is broken.\n")))
		Expect(server.Keys(s3.Prefix)).To(BeEmpty())
	})

	It("tries the teammates' key, and breaks at one that can change the bucket", func(ctx context.Context) {
		s3 := withBucket(ctx)
		settle(ctx, s3)
		finds(ctx, doctor.Teammates, doctor.Skipped, "There is no Secret clinic/"+v1alpha2.ReadKeySecret)
		secret := create(ctx, &corev1.Secret{ObjectMeta: named(clinic, v1alpha2.ReadKeySecret), Data: readOnlyKey()})
		setKey := func(key buckettest.Secret) {
			secret.Data = withCA(key)
			Expect(api.Update(ctx, secret)).To(Succeed())
		}
		create(ctx, &rbacv1.Role{ObjectMeta: named(clinic, v1alpha2.AllRunsReaderRole)})
		create(ctx, bindingOf(clinic, "Role", v1alpha2.AllRunsReaderRole, "alex"))
		_, link := examine(ctx, doctor.Teammates, doctor.NotChecked, "--as", "somebody")
		Expect(link.Findings).To(HaveLen(1))
		finds(ctx, doctor.Teammates, doctor.Warning, "Teammates cannot verify the store")

		uploaded(artifact.Run{Namespace: clinic, Name: "old", UID: "0123456789"}, "a").putIn(server, s3.Prefix)
		stored := server.Keys(s3.Prefix)
		setKey(server.SecretFor("s3:ListBucket"))
		finds(ctx, doctor.Teammates, doctor.Warning, "cannot read the runs")
		setKey(server.SecretFor("s3:ListBucket", "s3:GetObject", "s3:DeleteObject"))
		finds(ctx, doctor.Teammates, doctor.Broken, "can delete in s3://")
		setKey(server.Secret())
		found := finds(ctx, doctor.Teammates, doctor.Broken, "can write and delete in s3://")

		key := readOnlyKey()
		paste(ctx, found.Commands, "BUCKET_KEY_ID="+string(key["AWS_ACCESS_KEY_ID"]), "BUCKET_SECRET="+string(key["AWS_SECRET_ACCESS_KEY"]), "BUCKET_TOKEN="+string(key["AWS_SESSION_TOKEN"]))
		_, link = examine(ctx, doctor.Teammates, doctor.OK)
		Expect(link.Findings).To(HaveExactElements(
			HaveField("Message", ContainSubstring("lists and reads runs")), HaveField("Message", ContainSubstring("neither write nor delete")),
			HaveField("Message", HaveSuffix("exposes every run to: User alex."))))
		Expect(server.Keys(s3.Prefix)).To(Equal(stored))
	})

	It("breaks at settings that upload with the teammates' Secret", func(ctx context.Context) {
		s3 := withBucket(ctx)
		s3.NodeCredentialsSecret = v1alpha2.ReadKeySecret
		create(ctx, &corev1.Secret{ObjectMeta: named(clinic, v1alpha2.ReadKeySecret), Data: server.Secret()})
		settle(ctx, s3)
		finds(ctx, doctor.Teammates, doctor.Broken, "The settings upload with the Secret")
	})

	if isolated() {
		It(storeProxySpecs+" gets its Service from doctor's command", func(ctx context.Context) {
			s3, _ := storeBehindService(ctx, clinic)
			s3.Endpoint = fmt.Sprintf("http://%s:%d", buckettest.ServiceHost, storePort)
			settle(ctx, s3)
			create(ctx, &corev1.Secret{ObjectMeta: named(clinic, v1alpha2.ReadKeySecret), Data: documentedKey(s3)})
			create(ctx, &rbacv1.Role{ObjectMeta: named(clinic, v1alpha2.AllRunsReaderRole)})
			create(ctx, bindingOf(clinic, "Role", v1alpha2.AllRunsReaderRole, "alex"))

			paste(ctx, finds(ctx, doctor.Teammates, doctor.Warning, "teammates have no way to it").Commands)
			service := &corev1.Service{ObjectMeta: named("storage", v1alpha2.StoreService)}
			Expect(api.Get(ctx, client.ObjectKeyFromObject(service), service)).To(Succeed())
			DeferCleanup(func(ctx context.Context) error { return api.Delete(ctx, service) })
			Expect(service.Spec).To(And(HaveField("Selector", HaveKeyWithValue("app", "store")), HaveField("Ports", HaveExactElements(And(
				HaveField("Name", ""), HaveField("TargetPort.IntVal", BeEquivalentTo(netip.MustParseAddrPort(server.Address).Port())))))))
			serveStoreService(ctx)
			finds(ctx, doctor.Teammates, doctor.Warning, "nobody has the ClusterRole node-observability-store-proxy in the namespace storage")
			create(ctx, bindingOf("storage", "ClusterRole", v1alpha2.StoreProxyRole, "alex"))
			_, link := examine(ctx, doctor.Teammates, doctor.OK)
			Expect(link.Findings).To(ContainElement(HaveField("Message", ContainSubstring("neither write nor delete"))))
		})

		It(clusterIPSpecs+" is tried through a port-forward if a Service has it", func(ctx context.Context) {
			s3, clusterIP := storeBehindService(ctx, clinic)
			endpoint, strays := strangerAt(clusterIP)
			s3.Endpoint = endpoint
			settle(ctx, s3)
			finds(ctx, doctor.Bucket, doctor.OK, "Wrote, read and deleted")
			create(ctx, &corev1.Secret{ObjectMeta: named(clinic, v1alpha2.ReadKeySecret), Data: readOnlyKey()})
			_, link := examine(ctx, doctor.Teammates, doctor.Warning)
			Expect(link.Findings).To(ContainElement(HaveField("Message", ContainSubstring("it is a Service's ClusterIP"))))
			Expect(strays.Load()).To(BeZero())
		})
	}

	It("says not checked of what the caller may not see", func(ctx context.Context) {
		report, link := examine(ctx, doctor.RBAC, doctor.NotChecked, "--as", "somebody", "--nodes")
		Expect(report.Links[2:]).To(HaveEach(HaveField("Status", doctor.NotChecked)), asJSON(report))
		Expect(link.Findings).To(ConsistOf(HaveField("Message", "You may not create subjectaccessreviews.")))
	})

	It("blames a crashing manager on its rights, and prints its words as text", func(ctx context.Context) {
		amend(ctx, pod, `status: {containerStatuses: [{name: manager, state: {terminated: {exitCode: 1, message: "\e[2Jvia http://me:hunter2@proxy\n    rm -r x"}}}]}`)
		finds(ctx, doctor.Manager, doctor.Broken, "keeps exiting, with code 1: [2Jvia http://***@proxy rm -r x.")

		amend(ctx, &rbacv1.RoleBinding{ObjectMeta: named(clinic, manager+"-olm")}, "subjects: null")
		finds(ctx, doctor.RBAC, doctor.Broken, "The manager may not")
		Expect(startDoctor(ctx).exits(t, 1)).To(And(
			ContainSubstring("The likely cause is under rbac"), ContainSubstring("The manager may not create, delete, patch configmaps node-observability-usage; get, list, watch configmaps;"),
			MatchRegexp(`--print-rbac .* \| kubectl auth reconcile .*\n +kubectl -n clinic delete pod/`), ContainSubstring("Not reached: admission, settings")))
	})

	It("mends Pod Security", func(ctx context.Context) {
		amend(ctx, &corev1.Namespace{ObjectMeta: named("", clinic)}, "metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}")
		paste(ctx, finds(ctx, doctor.Admission, doctor.Broken, `violates PodSecurity "baseline:latest"`).Commands)
		finds(ctx, doctor.Admission, doctor.OK, "passes a dry run")
	})

	It("allows the caller's namespace", func(ctx context.Context) {
		settle(ctx, nil)
		paste(ctx, finds(ctx, doctor.Settings, doctor.Broken, "not allowed in the namespace sre", "-n", "sre").Commands)
		config := &v1alpha2.NodeObservability{}
		Expect(api.Get(ctx, client.ObjectKey{Name: v1alpha2.ConfigName}, config)).To(Succeed())
		Expect(config.Spec.AllowedNamespaces).To(ConsistOf("sre"))
	})

	It("replaces a wrong key, and prints none", func(ctx context.Context) {
		settle(ctx, withBucket(ctx))
		amend(ctx, &corev1.Secret{ObjectMeta: named(clinic, "keys")}, "stringData: {AWS_SECRET_ACCESS_KEY: hunter2, AWS_SESSION_TOKEN: hunter3}")
		found := finds(ctx, doctor.Bucket, doctor.Broken, "refuses the key in the Secret clinic/keys")
		Expect(asJSON(found)).NotTo(Or(ContainSubstring("hunter"), ContainSubstring(server.AccessKey)))
		paste(ctx, found.Commands, "BUCKET_KEY_ID="+server.AccessKey, "BUCKET_SECRET="+server.SecretKey)
		finds(ctx, doctor.Bucket, doctor.OK, "Wrote, read and deleted")
	})

	DescribeTable("does not take the manager's stale word for the bucket", func(ctx context.Context, change func(*v1alpha2.S3Storage), says string) {
		s3 := withBucket(ctx)
		change(s3)
		settle(ctx, s3)
		finds(ctx, doctor.Bucket, doctor.Broken, says)
	},
		Entry("with no Secret", func(s3 *v1alpha2.S3Storage) { s3.NodeCredentialsSecret = "lost" }, "The Secret clinic/lost cannot be used"),
		Entry("with no CA", func(s3 *v1alpha2.S3Storage) { s3.CAConfigMap = "lost" }, "The ConfigMap clinic/lost cannot be used"),
		Entry("with no bucket", func(s3 *v1alpha2.S3Storage) { s3.Bucket = "lost" }, "no such bucket"),
		Entry("with no Service", func(s3 *v1alpha2.S3Storage) { s3.Endpoint = "lost.storage.svc" }, "Nothing serves lost.storage.svc"),
	)

	It("follows OLM from a Subscription to the cause of a failure", func(ctx context.Context) {
		standIns("operators.coreos.com", "v1", "Namespaced", "OperatorGroup")
		standIns("operators.coreos.com", "v1alpha1", "Namespaced", "Subscription", "InstallPlan", "ClusterServiceVersion")
		olm := func(kind, name, rest string) *unstructured.Unstructured {
			return create(ctx, objectOf("{apiVersion: operators.coreos.com/v1alpha1, kind: %s, metadata: {namespace: %s, name: %s}, %s}", kind, clinic, name, rest))
		}
		const oldImage = "{name: RELATED_IMAGE_AGENT, value: quay.io/node-observability-operator/node-observability-agent}"
		olm("Subscription", "another", "spec: {name: another}")
		subscription := olm("Subscription", "ours", "spec: {name: "+manager+", config: {env: [{name: A}, "+oldImage+"]}}, status: {currentCSV: v1, installPlanRef: {name: install-a}}")
		paste(ctx, finds(ctx, doctor.OLM, doctor.Broken, "has 0 OperatorGroups").Commands)
		finds(ctx, doctor.OLM, doctor.Broken, "installed nothing yet")
		plan := olm("InstallPlan", "install-a", "spec: {approved: false, clusterServiceVersionNames: [v1]}, status: {phase: RequiresApproval}")
		paste(ctx, finds(ctx, doctor.OLM, doctor.Broken, "install-a for v1 awaits approval").Commands)
		Expect(api.Get(ctx, client.ObjectKeyFromObject(plan), plan)).To(Succeed())
		Expect(plan.Object).To(HaveKeyWithValue("spec", HaveKeyWithValue("approved", true)))
		amend(ctx, plan, "{status: {phase: Complete}}")
		csv := olm("ClusterServiceVersion", "v1", "status: {phase: Succeeded}")

		By("taking the old image out of the Subscription")
		amend(ctx, deployment, "metadata: {labels: {olm.owner: v1}}")
		amend(ctx, deployment, "spec: {template: {spec: {containers: [{name: manager, image: example.test/manager, env: ["+oldImage+"]}]}}}")
		paste(ctx, finds(ctx, doctor.Leftovers, doctor.Broken, "the OpenShift operator's agent").Commands)
		Expect(api.Get(ctx, client.ObjectKeyFromObject(subscription), subscription)).To(Succeed())
		Expect(asJSON(subscription.Object["spec"])).To(And(ContainSubstring(`"A"`), Not(ContainSubstring("RELATED_IMAGE_AGENT"))))

		By("adding a namespace and memory to the Subscription, and keeping its other settings")
		amend(ctx, deployment, "spec: {template: {spec: {containers: [{name: manager, image: example.test/manager, "+
			"env: [{name: WATCH_NAMESPACE, value: a}], resources: {requests: {cpu: 10m}, limits: {memory: 512Mi}}}]}}}")
		amend(ctx, pod, "status: {containerStatuses: [{name: manager, ready: true, state: {running: {}}, lastState: {terminated: {reason: OOMKilled, exitCode: 137}}}]}")
		paste(ctx, finds(ctx, doctor.Settings, doctor.Broken, "does not watch the namespace b", "-n", "b").Commands)
		paste(ctx, finds(ctx, doctor.Manager, doctor.Warning, "ran out of memory").Commands)
		Expect(api.Get(ctx, client.ObjectKeyFromObject(subscription), subscription)).To(Succeed())
		Expect(asJSON(subscription.Object["spec"])).To(MatchYAML("{name: " + manager + ", config: {env: [{name: A}, {name: WATCH_NAMESPACE, value: 'a,b'}], " +
			"resources: {requests: {cpu: 10m}, limits: {memory: 1Gi}}}}"))

		By("looking past a failed ClusterServiceVersion")
		amend(ctx, csv, "{status: {phase: Failed, reason: ComponentUnhealthy}}")
		amend(ctx, deployment, "spec: {replicas: 0}")
		report, link := examine(ctx, doctor.OLM, doctor.Broken)
		Expect(link.CausedBy).To(Equal(doctor.Manager))
		Expect(report.BrokenAt).To(Equal(doctor.Manager))
	})

	It("removes the old pool only once its nodes have left it", func(ctx context.Context) {
		const group = "machineconfiguration.openshift.io"
		standIns(group, "v1", "Cluster", "MachineConfig", "MachineConfigPool")
		create(ctx, objectOf("{apiVersion: %s/v1, kind: MachineConfigPool, metadata: {name: nodeobservability}}", group))
		create(ctx, objectOf("{apiVersion: %s/v1, kind: MachineConfig, metadata: {name: 10-crio-nodeobservability}}", group))
		node := create(ctx, objectOf("{apiVersion: v1, kind: Node, metadata: {name: pooled, labels: {node-role.kubernetes.io/nodeobservability: ''}, annotations: {%s/currentConfig: rendered-nodeobservability-1}}}", group))
		next := func() *doctor.Finding {
			return finds(ctx, doctor.Leftovers, doctor.Warning, "left machineconfigpools/nodeobservability and machineconfigs/")
		}

		first := next()
		Expect(first.Fix).To(ContainSubstring("REBOOTS 1 node"))
		paste(ctx, first.Commands)
		Expect(next().Commands).To(BeEmpty())
		amend(ctx, node, "metadata: {annotations: {"+group+"/currentConfig: rendered-worker-1}}")
		paste(ctx, next().Commands)
		finds(ctx, doctor.Leftovers, doctor.OK, "Nothing is left")
	})

	It("finds the old manager, its agents and its finalizer", func(ctx context.Context) {
		const workload = "{apiVersion: apps/v1, kind: %s, metadata: {namespace: clinic, name: %s}, spec: {selector: {matchLabels: {c: d}}, " +
			"template: {metadata: {labels: {c: d}}, spec: {containers: [{name: manager, image: old, args: [--agent-image=old]}]}}}}"
		create(ctx, objectOf(workload, "Deployment", manager+"-controller-manager"))
		create(ctx, objectOf(workload, "DaemonSet", v1alpha2.AgentName))
		settle(ctx, nil)
		amend(ctx, &v1alpha2.NodeObservability{ObjectMeta: named("", v1alpha2.ConfigName)}, "metadata: {finalizers: [example.test/other, NodeObservability]}")
		_, link := examine(ctx, doctor.Leftovers, doctor.Broken)
		Expect(link.Findings).To(HaveLen(3))
		for _, found := range link.Findings {
			paste(ctx, found.Commands)
		}
		finds(ctx, doctor.Leftovers, doctor.OK, "Nothing is left")
	})

	It("stops and removes its Run on Ctrl-C, and the files in the bucket", func(ctx context.Context) {
		s3 := withBucket(ctx)
		settle(ctx, s3)
		interrupted := startDoctor(ctx, "--nodes", "a")
		run := begin(ctx, awaitRun(ctx), v1alpha2.Plan{})
		Expect(new(run.Spec.Collection("")).Exclusive()).To(BeFalse())
		Expect(run.Spec.Nodes.Names).To(ConsistOf("a"))
		run.update(ctx, func(status *v1alpha2.RunStatus) { status.Recorded = "digest" })

		interrupted.signals <- os.Interrupt
		Eventually(ctx, run.liveSpec).Should(HaveField("Cancel", true))
		uploaded(run.identity(), "a").putIn(server, s3.Prefix)
		run.finish(ctx, v1alpha2.OutcomeCancelled)
		interrupted.exits(t, 1, "interrupted")
		Expect(api.Get(ctx, client.ObjectKeyFromObject(run), run.NodeObservabilityRun)).To(MatchError(ContainSubstring("not found")))
		Expect(server.Keys(s3.Prefix)).To(BeEmpty())
	})
})
