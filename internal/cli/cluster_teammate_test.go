package cli_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

// storeProxySpecs run in the isolated copy of the suite, as the API server proxies to no loopback address.
const storeProxySpecs = "A teammate's store inside the cluster"

func readOnlyKey() buckettest.Secret { return server.SecretFor("s3:GetObject", "s3:ListBucket") }

// documentedKey has the policy of docs/teammates.md.
func documentedKey(s3 *v1alpha2.S3Storage) buckettest.Secret {
	GinkgoHelper()
	policy, err := buckettest.DocumentedReadPolicy("../..", s3.Bucket, s3.Prefix)
	Expect(err).NotTo(HaveOccurred())
	return server.SecretWith(policy)
}

func withCA(key buckettest.Secret) buckettest.Secret {
	key["ca.crt"] = server.CA
	return key
}

func bindingOf(in, roleKind, role, user string) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: named(in, user+"-"+role), RoleRef: rbacv1.RoleRef{Kind: roleKind, Name: role},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	}
}

// teammate is a user who has the profiler role, and is given the other shipped roles one by one.
type teammate string

func newTeammate(ctx context.Context) teammate {
	GinkgoHelper()
	m := teammate("teammate-" + rand.String(5))
	role := create(ctx, shippedRole("users.yaml", "node-observability-profiler"))
	binding := bindingOf("", "ClusterRole", role.Name, string(m))
	create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: binding.ObjectMeta, RoleRef: binding.RoleRef, Subjects: binding.Subjects})
	Eventually(ctx, m.may).WithArguments("", "list nodes").Should(BeTrue())
	return m
}

func (m teammate) giveReaderRole(ctx context.Context) teammate {
	GinkgoHelper()
	create(ctx, &rbacv1.Role{ObjectMeta: named(namespace, v1alpha2.AllRunsReaderRole), Rules: shippedRole("readers.yaml", v1alpha2.AllRunsReaderRole).Rules})
	create(ctx, bindingOf(namespace, "Role", v1alpha2.AllRunsReaderRole, string(m)))
	Eventually(ctx, m.may).WithArguments(namespace, "get secrets "+v1alpha2.ReadKeySecret).Should(BeTrue())
	return m
}

func (m teammate) giveProxyRole(ctx context.Context) teammate {
	GinkgoHelper()
	create(ctx, shippedRole("readers.yaml", v1alpha2.StoreProxyRole))
	create(ctx, bindingOf("storage", "ClusterRole", v1alpha2.StoreProxyRole, string(m)))
	Eventually(ctx, m.may).WithArguments("storage", "get services/proxy https:"+v1alpha2.StoreService+":").Should(BeTrue())
	return m
}

// may takes a right as "VERB RESOURCE[.GROUP][/SUBRESOURCE] [NAME]".
func (m teammate) may(ctx context.Context, in, right string) bool {
	GinkgoHelper()
	words := append(strings.Fields(right), "")
	asked := &authorizationv1.ResourceAttributes{Namespace: in, Verb: words[0], Name: words[2]}
	asked.Resource, asked.Subresource, _ = strings.Cut(words[1], "/")
	asked.Resource, asked.Group, _ = strings.Cut(asked.Resource, ".")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: string(m), Groups: []string{"system:authenticated"}, ResourceAttributes: asked}}
	Expect(api.Create(ctx, review)).To(Succeed())
	return review.Status.Allowed
}

func (m teammate) plugin(ctx context.Context, args ...string) *invocation {
	return kubectl(ctx, append(args, "--as", string(m))...)
}

// expectRefused checks that run ends before it creates anything.
func (m teammate) expectRefused(ctx context.Context, says ...string) {
	GinkgoHelper()
	m.plugin(ctx, "run", "--all-nodes", "-d", GinkgoT().TempDir()).exits(GinkgoT(), 1, append(says, "nothing was created", "add --detach")...)
	kubectl(ctx, "list").exits(GinkgoT(), 0, "There is no Run")
}

// expectWarned checks that run warns, and creates its Run all the same.
func (m teammate) expectWarned(ctx context.Context, says ...string) {
	GinkgoHelper()
	plugin := m.plugin(ctx, "run", "--all-nodes", "-d", GinkgoT().TempDir())
	Expect(api.Delete(ctx, awaitRun(ctx))).To(Succeed())
	plugin.exits(GinkgoT(), 1, append(says, "Warning: you may not be able to fetch the files", "was deleted")...)
}

// expectRuns has run go from nothing to verified files.
func (m teammate) expectRuns(ctx context.Context, plan v1alpha2.Plan) *played {
	GinkgoHelper()
	t, dir := GinkgoT(), GinkgoT().TempDir()
	plugin := m.plugin(ctx, "run", "--all-nodes", "-d", dir)
	Eventually(plugin.err).Should(gbytes.Say("Created the Run"))
	run := begin(ctx, awaitRun(ctx), plan, "a")
	files := collected(run.identity(), "a").putIn(server, plan.Storage.S3.Prefix)
	run.finish(ctx, v1alpha2.OutcomeSucceeded)
	plugin.exits(t, 0, "verified, from the bucket")
	Expect(plugin.stderr()).NotTo(ContainSubstring("be able to fetch"))
	wantTree(t, readTree(t, dir).without("run.json"), files)
	return run
}

func putReadKey(ctx context.Context, key buckettest.Secret) *corev1.Secret {
	return create(ctx, &corev1.Secret{ObjectMeta: named(namespace, v1alpha2.ReadKeySecret), Data: key})
}

// serveStoreService plays the kubelet and the endpoints' controllers for the teammates' Service. Its pod leads to the suite's store.
func serveStoreService(ctx context.Context) {
	GinkgoHelper()
	const podIP = "10.244.0.5"
	listener, store := listenAt(netip.MustParseAddr(podIP)), server.Address
	DeferCleanup(listener.Close)
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer front.Close()
				if back, err := net.Dial("tcp", store); err == nil {
					go func() {
						_, _ = io.Copy(back, front) // Either side may hang up.
						back.Close()
					}()
					_, _ = io.Copy(front, back)
				}
			}()
		}
	}()
	pod := create(ctx, objectOf("{apiVersion: v1, kind: Pod, metadata: {namespace: storage, name: served}, spec: {containers: [{name: store, image: example.test/store}]}}"))
	amend(ctx, pod, "status: {podIP: "+podIP+", podIPs: [{ip: "+podIP+"}]}")
	const target = "targetRef: {kind: Pod, namespace: storage, name: served}"
	create(ctx, objectOf("{apiVersion: v1, kind: Endpoints, metadata: {namespace: storage, name: %s}, subsets: [{addresses: [{ip: %s, %s}], ports: [{port: %d}]}]}",
		v1alpha2.StoreService, podIP, target, storePort))
	create(ctx, objectOf("{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {namespace: storage, name: %s, labels: {kubernetes.io/service-name: %[1]s}}, "+
		"addressType: IPv4, endpoints: [{addresses: [%s], %s}], ports: [{port: %d}]}", v1alpha2.StoreService, podIP, target, storePort))
}

var _ = Describe("A teammate", func() {
	t := GinkgoT()

	It("is told each missing step before a Run starts, and then runs and fetches", func(ctx context.Context) {
		m := newTeammate(ctx)
		m.expectRefused(ctx, "there is no bucket", "set up a bucket")
		plan := configure(ctx, newBucket())
		m.expectRefused(ctx, "the Role node-observability-all-runs-reader in the namespace profiling, which exposes every run")
		m.giveReaderRole(ctx).expectRefused(ctx, "put a read-only key in the Secret profiling/node-observability-read-key")
		secret := putReadKey(ctx, documentedKey(plan.Storage.S3))
		m.expectRefused(ctx, "unknown authority", "kubectl nodeobs doctor")
		secret.Data = withCA(secret.Data)
		Expect(api.Update(ctx, secret)).To(Succeed())

		run := m.expectRuns(ctx, plan)
		Expect(api.Delete(ctx, run.NodeObservabilityRun)).To(Succeed())
		m.plugin(ctx, "get", run.Name, "-d", t.TempDir()).exits(t, 0, "verified, from the bucket")
		m.plugin(ctx, "list", "--from-bucket", "--endpoint", server.Endpoint).exits(t, 1, "cannot be read: without the CA", "neither AWS_ACCESS_KEY_ID nor an AWS profile")

		secret.Data = withCA(server.SecretFor("s3:ListBucket"))
		Expect(api.Update(ctx, secret)).To(Succeed())
		m.expectWarned(ctx, "AccessDenied", "also needs s3:GetObject")
	})

	It("is warned while the manager says that uploads fail", func(ctx context.Context) {
		m := newTeammate(ctx).giveReaderRole(ctx)
		configure(ctx, newBucket())
		config := &v1alpha2.NodeObservability{ObjectMeta: named("", v1alpha2.ConfigName)}
		amend(ctx, config, "status: {conditions: [{type: StorageReady, status: 'False', reason: UploadFailed, message: It is full., observedGeneration: 1, lastTransitionTime: '2026-01-01T00:00:00Z'}]}")
		m.expectRefused(ctx, "put a read-only key")
		putReadKey(ctx, withCA(readOnlyKey()))
		m.expectWarned(ctx, "the manager reports: It is full.")

		amend(ctx, config, "spec: {storage: {s3: {prefix: mended}}}")
		plugin := m.plugin(ctx, "run", "--all-nodes", "--detach", "-q")
		plugin.exits(t, 0)
		awaitRun(ctx)
		Expect(plugin.stderr()).To(BeEmpty())
	})

	It("is not refused with a key of their own, which a later get can mend", func(ctx context.Context) {
		configure(ctx, newBucket())
		for key, value := range readOnlyKey() {
			t.Setenv(key, string(value))
		}
		newTeammate(ctx).expectWarned(ctx, "unknown authority")
	})

	It("diagnoses a node beside its peers, where the operator has workload identity and people have another address", func(ctx context.Context) {
		for _, node := range []string{"a", "b"} {
			create(ctx, &corev1.Node{ObjectMeta: named("", node)})
			setReady(ctx, node, corev1.ConditionTrue)
		}
		s3, key := newBucket(), withCA(readOnlyKey())
		s3.Endpoint, s3.CredentialsSecret, s3.WorkloadIdentity = buckettest.ServiceHost, "", true
		key["AWS_ENDPOINT_URL"] = []byte(server.Address + "\n")
		putReadKey(ctx, key)
		plan := configure(ctx, s3)

		plugin := newTeammate(ctx).giveReaderRole(ctx).plugin(ctx, "diagnose", "a", "-d", t.TempDir(), "-o", "json")
		run := begin(ctx, awaitRun(ctx), plan, "a", "b")
		Expect(run.Spec.Nodes.Names).To(Equal([]string{"a", "b"}))
		uploaded(run.identity(), "a", "b").putIn(server, s3.Prefix)
		run.finish(ctx, v1alpha2.OutcomeSucceeded)
		report := decodeReport(plugin.exits(t, 0, "Comparing a with b."))
		Expect(filepath.Join(report.Dir, "nodes/b/kubelet-cpu.pprof")).To(BeARegularFile())
		Expect(plugin.stderr()).NotTo(ContainSubstring("be able to fetch"))
	})

	It("is only warned where the obstacle may pass, or someone else may fetch", func(ctx context.Context) {
		m := newTeammate(ctx).giveReaderRole(ctx)
		m.plugin(ctx, "run", "--all-nodes", "--detach").exits(t, 0, "Warning: you will not be able to fetch the files: there is no bucket")
		Expect(api.Delete(ctx, awaitRun(ctx))).To(Succeed())

		closed, err := net.Listen("tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		Expect(closed.Close()).To(Succeed())
		s3 := newBucket()
		s3.Endpoint, s3.Region = closed.Addr().String(), "us-east-1"
		configure(ctx, s3)
		putReadKey(ctx, readOnlyKey())
		m.expectWarned(ctx, "connection refused")
	})

	It("has no right that writes to the bucket or is root on a node", func(ctx context.Context) {
		m := newTeammate(ctx).giveReaderRole(ctx).giveProxyRole(ctx)
		const ours = "." + v1alpha2.Group
		for in, rights := range map[string][]string{
			"": {"get nodes/proxy a", "patch nodes a", "patch nodeobservabilities" + ours + " cluster", "create nodeobservabilities" + ours},
			namespace: {
				"get secrets keys", "list secrets", "watch secrets", "patch secrets " + v1alpha2.ReadKeySecret, "get configmaps scripts", "patch configmaps kube-root-ca.crt",
				"create pods", "get pods/exec", "create pods/exec", "get pods/log", "create jobs.batch", "create serviceaccounts/token",
				"create nodeobservabilitytasks" + ours, "patch nodeobservabilitytasks" + ours + "/status", "patch nodeobservabilityruns" + ours + "/status",
			},
			"storage": {
				"get pods/portforward", "create pods/portforward", "get pods/proxy", "get secrets", "patch services " + v1alpha2.StoreService,
				"get services/proxy store", "get services/proxy http:" + v1alpha2.StoreService + ":9001", "update services/proxy http:" + v1alpha2.StoreService + ":",
			},
		} {
			for _, right := range rights {
				Expect(m.may(ctx, in, right)).To(BeFalse(), "%s in %q", right, in)
			}
		}
	})
})

var _ = Describe(storeProxySpecs, func() {
	if !isolated() {
		return
	}

	It("is read through the API server's proxy, which takes no write", func(ctx context.Context) {
		s3 := newBucket()
		s3.Endpoint, s3.Prefix, s3.Addressing = buckettest.ServiceHost, "a b+é/"+s3.Prefix, v1alpha2.AddressingVirtualHost
		plan := configure(ctx, s3)
		putReadKey(ctx, documentedKey(s3))
		m := newTeammate(ctx).giveReaderRole(ctx)
		m.expectRefused(ctx, "the ClusterRole node-observability-store-proxy in the namespace storage")
		m.giveProxyRole(ctx).expectRefused(ctx, "create the Service storage/node-observability-store")
		create(ctx, &corev1.Service{ObjectMeta: named("storage", v1alpha2.StoreService), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 443}}}})
		serveStoreService(ctx)

		run := m.expectRuns(ctx, plan)
		Expect(m.plugin(ctx, "list", "--from-bucket").exits(GinkgoT(), 0)).To(ContainSubstring(run.Name))

		config := rest.CopyConfig(env.Config)
		config.Impersonate.UserName = string(m)
		for _, method := range []string{http.MethodPut, http.MethodPost, http.MethodDelete} {
			request := kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Verb(method).
				Namespace("storage").Resource("services").Name("https:"+v1alpha2.StoreService+":").SubResource("proxy").Suffix(server.Bucket, "mine")
			Expect(request.Do(ctx).Error()).To(And(Satisfy(apierrors.IsForbidden), MatchError(ContainSubstring(`resource "services/proxy"`))), method)
		}
	})
})
