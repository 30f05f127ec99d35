package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

// storeNamespace is that of the dev cluster's MinIO.
const storeNamespace = "minio"

// readOnlyKey has MinIO issue a key with the policy of docs/teammates.md.
func (b testBucket) readOnlyKey() credentials.Value {
	GinkgoHelper()
	store := dev.ObjectStore()
	policy, err := buckettest.DocumentedReadPolicy(checkout, store.Bucket, string(b))
	Expect(err).NotTo(HaveOccurred())
	role, err := credentials.NewSTSAssumeRole(store.LoopbackEndpoint, credentials.STSAssumeRoleOptions{
		AccessKey: store.AccessKey, SecretKey: store.SecretKey, Policy: policy,
	})
	Expect(err).NotTo(HaveOccurred())
	key, err := role.GetWithContext(storeClient().CredContext())
	Expect(err).NotTo(HaveOccurred())
	return key
}

// kubeconfigWith returns a file for the suite's cluster whose only credential is a token.
func kubeconfigWith(token string) string {
	GinkgoHelper()
	config, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	Expect(err).NotTo(HaveOccurred())
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: token}
	}
	file := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(clientcmd.WriteToFile(*config, file)).To(Succeed())
	return file
}

var _ = Describe("A teammate with the shipped roles", devClusterOnly, func() {
	It("runs, diagnoses and fetches, and can neither write to the bucket nor get onto a node", func(ctx context.Context) {
		bucket, home, dir := newBucket(ctx), createNamespace(ctx, "team"), GinkgoT().TempDir()
		applySettings(ctx, "{storage: {s3: %s}}", bucket)
		kubectl(ctx, "--namespace="+home, "create", "serviceaccount", "alex")
		kubeconfig := kubeconfigWith(strings.TrimSpace(kubectl(ctx, "--namespace="+home, "create", "token", "alex")))
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		config.QPS = -1
		clients := kubernetes.NewForConfigOrDie(config)
		request := func(method, path string) *rest.Request {
			return clients.CoreV1().RESTClient().Verb(method).RequestURI(path)
		}
		awaitRight := func(path string) {
			GinkgoHelper()
			Eventually(ctx, func() error { return request(http.MethodGet, path).Do(ctx).Error() }).WithTimeout(20 * time.Second).Should(Succeed())
		}
		// The plugin has no AWS credentials of its own.
		plugin := func(args ...string) *gexec.Session {
			cmd := pluginProgram(program("kubectl-nodeobs")).command(ctx, args...)
			cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + cmd.Dir, "TMPDIR=" + os.TempDir()}
			return startPlugin(cmd)
		}
		bind := func(in, kind, role string) {
			DeferCleanup(kubectlLater("--namespace="+in, "delete", kind, home, "--ignore-not-found"))
			kubectl(ctx, "--namespace="+in, "create", kind, home, role, "--serviceaccount="+home+":alex")
		}
		const (
			inOurs  = "/api/v1/namespaces/" + namespace
			inStore = "/api/v1/namespaces/" + storeNamespace
			proxy   = inStore + "/services/http:" + v1alpha2.StoreService + ":/proxy/"
			ourAPI  = "/apis/" + v1alpha2.Group + "/v1alpha2"
		)

		By("being told before a Run starts that the profiler role alone fetches nothing")
		bind(namespace, "clusterrolebinding", "--clusterrole=node-observability-profiler")
		awaitRight("/api/v1/nodes")
		Expect(expectExit(plugin("run", node3, "--name", home), 1)).To(And(ContainSubstring("nothing was created"), ContainSubstring(v1alpha2.AllRunsReaderRole)))
		Expect(kubectl(ctx, "get", "nobr", "--output=name")).NotTo(ContainSubstring(home))

		By("having the administrator do what docs/teammates.md says")
		key := bucket.readOnlyKey()
		DeferCleanup(kubectlLater("delete", "secret", v1alpha2.ReadKeySecret, "--ignore-not-found"))
		kubectl(ctx, "create", "secret", "generic", v1alpha2.ReadKeySecret, "--from-literal=AWS_ACCESS_KEY_ID="+key.AccessKeyID,
			"--from-literal=AWS_SECRET_ACCESS_KEY="+key.SecretAccessKey, "--from-literal=AWS_SESSION_TOKEN="+key.SessionToken)
		DeferCleanup(kubectlLater("--namespace="+storeNamespace, "delete", "service", v1alpha2.StoreService, "--ignore-not-found"))
		kubectl(ctx, "--namespace="+storeNamespace, "expose", "service", "minio", "--name="+v1alpha2.StoreService, "--type=ClusterIP", "--port=9000", "--target-port=9000")
		bind(namespace, "rolebinding", "--role="+v1alpha2.AllRunsReaderRole)
		bind(storeNamespace, "rolebinding", "--clusterrole="+v1alpha2.StoreProxyRole)
		awaitRight(inOurs + "/secrets/" + v1alpha2.ReadKeySecret)
		awaitRight(proxy + "minio/health/live")

		By("running")
		said := expectExit(plugin("run", node3, "--name", home, "--duration", "2s", "-d", dir), 0)
		Expect(said).To(And(ContainSubstring("verified, from the bucket"), Not(ContainSubstring("be able to fetch"))))
		run := adoptRun(ctx, namespace, home)
		want := run.expectDownloaded(ctx, dir, node3).verify()

		By("diagnosing, beside a peer")
		session := plugin("diagnose", node3, "--peers=1", "--duration=6s", "--output=json", "-d", dir)
		Expect(expectExit(session, 0)).To(And(ContainSubstring("Comparing "+node3+" with node-"), Not(ContainSubstring("not downloaded"))))
		var report diagnosis.Report
		Expect(json.Unmarshal(session.Out.Contents(), &report)).To(Succeed())
		Expect(adoptRun(ctx, namespace, report.Run.Name).Spec.Nodes.Names).To(HaveLen(2))
		Expect(report.Checked).To(ContainElements(diagnosis.LogFlood, diagnosis.Zombies))
		nodeFolder(artifact.NodeFolder(report.Dir, node3)).verify()

		By("fetching a Run that is gone")
		kubectl(ctx, "delete", "nobr", home)
		later := GinkgoT().TempDir()
		expectExit(plugin("get", home, "-d", later), 0)
		Expect(nodeFolder(filepath.Join(later, artifact.NodeFolder(run.Status.Plan.Folder, node3))).verify()).To(Equal(want))

		By("being refused by the API server")
		// It asks who may before it looks at a body or for the object.
		for _, refused := range []struct{ method, path string }{
			{http.MethodGet, inOurs + "/secrets/" + string(bucket)},
			{http.MethodGet, inOurs + "/secrets"},
			{http.MethodPatch, inOurs + "/secrets/" + v1alpha2.ReadKeySecret},
			{http.MethodPost, inOurs + "/configmaps"},
			{http.MethodPost, inOurs + "/pods"},
			{http.MethodPost, inOurs + "/pods/" + managerPods(ctx)[0].Name + "/exec"},
			{http.MethodPost, inOurs + "/serviceaccounts/" + v1alpha2.RunnerServiceAccount + "/token"},
			{http.MethodGet, "/api/v1/nodes/" + node3 + "/proxy/healthz"},
			{http.MethodPatch, "/api/v1/nodes/" + node3},
			{http.MethodPatch, ourAPI + "/nodeobservabilities/" + v1alpha2.ConfigName},
			{http.MethodPost, ourAPI + "/namespaces/" + namespace + "/nodeobservabilitytasks"},
			{http.MethodGet, inStore + "/secrets/minio"},
			{http.MethodGet, inStore + "/pods/minio/portforward"},
			{http.MethodPost, inStore + "/pods/minio/portforward"},
			{http.MethodGet, inStore + "/services/minio:http/proxy/minio/health/live"},
			{http.MethodPut, proxy + dev.ObjectStore().Bucket + "/" + bucket.key("", "mine")},
			{http.MethodDelete, proxy + dev.ObjectStore().Bucket + "/" + bucket.key("", "mine")},
		} {
			err := request(refused.method, refused.path).Do(ctx).Error()
			Expect(err).To(And(Satisfy(apierrors.IsForbidden), MatchError(ContainSubstring(`:alex" cannot `))), "%v", refused)
		}

		By("being refused by the store, with the key taken straight to it")
		store, err := minio.New(strings.TrimPrefix(dev.ObjectStore().LoopbackEndpoint, "http://"), &minio.Options{
			Creds: credentials.NewStaticV4(key.AccessKeyID, key.SecretAccessKey, key.SessionToken),
		})
		Expect(err).NotTo(HaveOccurred())
		manifest := bucket.key(artifact.NodeFolder(run.Status.Plan.Folder, node3), artifact.ManifestFile)
		denied := WithTransform(func(err error) string { return minio.ToErrorResponse(err).Code }, Equal(minio.AccessDenied))
		Expect(store.StatObject(ctx, dev.ObjectStore().Bucket, manifest, minio.StatObjectOptions{})).Error().To(Succeed())
		_, err = store.PutObject(ctx, dev.ObjectStore().Bucket, manifest, strings.NewReader("{}"), 2, minio.PutObjectOptions{})
		Expect(err).To(denied)
		Expect(store.RemoveObject(ctx, dev.ObjectStore().Bucket, manifest, minio.RemoveObjectOptions{})).To(denied)

		By("having the administrator's doctor agree")
		rows, _ := doctor(ctx, 0)
		Expect(rows).To(And(ContainSubstring("lists and reads runs"), ContainSubstring("teammates ok The store lets that key neither write nor delete."),
			ContainSubstring(fmt.Sprintf("exposes every run to: ServiceAccount %s/alex.", home))))
	})
})
