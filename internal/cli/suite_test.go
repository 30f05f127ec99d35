package cli_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

const (
	// namespace is not the default one, so that each spec shows it being found.
	namespace = "profiling"
	hostPath  = "/var/lib/runs"
)

// The suite has a real API server and MinIO. Specs play the manager, and kubelet_test.go
// plays the kubelets.
var (
	env        *envtest.Environment
	api        client.Client
	kubeconfig string
	server     *buckettest.Server
)

func TestWithACluster(t *testing.T) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		t.Fatal("These tests need an API server. Run them with `make test-unit`, which fetches one.")
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	RunSpecs(t, "Plugin")
}

var _ = BeforeSuite(func(ctx context.Context) {
	log.SetLogger(logr.Discard())
	if isolated() {
		enterIsolation()
	}
	env = &envtest.Environment{
		CRDDirectoryPaths:        []string{"../../config/crd"},
		ErrorIfCRDPathMissing:    true,
		ControlPlaneStartTimeout: 2 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
		UseExistingCluster:       new(false),
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: time.Minute},
	}
	// Without this the API server wants a default route to pick an address from.
	env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	config, err := env.Start()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(env.Stop)
	Expect(v1alpha2.AddToScheme(scheme.Scheme)).To(Succeed())
	api, err = client.New(config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	kubeconfig = saveKubeconfig(env.KubeConfig)
	server = buckettest.Start(GinkgoT(), buckettest.TLS)

	labels := map[string]string{"app": "manager"}
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: named("", namespace)},
		&corev1.Namespace{ObjectMeta: named("", "storage")},
		&corev1.Secret{ObjectMeta: named(namespace, "keys"), StringData: map[string]string{
			"AWS_ACCESS_KEY_ID": server.AccessKey + "\n", "AWS_SECRET_ACCESS_KEY": server.SecretKey + "\r\n",
		}},
		&corev1.ConfigMap{ObjectMeta: named(namespace, "ca"), Data: map[string]string{"service-ca.crt": string(server.CA)}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: named("", v1alpha2.RunnerServiceAccount),
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: v1alpha2.RunnerServiceAccount},
			Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: namespace, Name: v1alpha2.RunnerServiceAccount}},
		},
		&appsv1.Deployment{ObjectMeta: named(namespace, "node-observability-operator"), Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name: "manager", Image: "example.test/manager:2", Env: []corev1.EnvVar{{Name: "RELATED_IMAGE_AGENT", Value: "example.test/agent:2"}},
			}}}},
		}},
	} {
		Expect(api.Create(ctx, object)).To(Succeed())
	}
})

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func saveKubeconfig(content []byte) string {
	dir := GinkgoT().TempDir()
	tree{"kubeconfig": string(content)}.writeTo(GinkgoT(), dir)
	return filepath.Join(dir, "kubeconfig")
}

// create makes an object that lasts as long as the spec.
func create[T client.Object](ctx context.Context, object T) T {
	GinkgoHelper()
	Expect(api.Create(ctx, object)).To(Succeed())
	DeferCleanup(func(ctx context.Context) error {
		return client.IgnoreNotFound(api.Delete(ctx, object, client.GracePeriodSeconds(0)))
	})
	return object
}

// kubectl runs the plugin as the administrator.
func kubectl(ctx context.Context, args ...string) *invocation {
	return start(ctx, append(args, "--kubeconfig", kubeconfig)...)
}

// configure creates the NodeObservability, and returns the plan that Runs would get.
func configure(ctx context.Context, s3 *v1alpha2.S3Storage) v1alpha2.Plan {
	config := create(ctx, &v1alpha2.NodeObservability{
		ObjectMeta: named("", v1alpha2.ConfigName),
		Spec:       v1alpha2.NodeObservabilitySpec{Storage: v1alpha2.Storage{HostPath: v1alpha2.HostPathStorage{Path: hostPath}, S3: s3}},
	})
	return v1alpha2.Plan{Image: "example.test/agent:1", Storage: config.Spec.Storage}
}

// newBucket returns settings with a prefix of their own.
func newBucket() *v1alpha2.S3Storage {
	return &v1alpha2.S3Storage{Endpoint: server.Address, Bucket: server.Bucket, Prefix: rand.String(8), CredentialsSecret: "keys", CAConfigMap: "ca"}
}

// played is a Run whose manager is the spec.
type played struct {
	*v1alpha2.NodeObservabilityRun
	plan  v1alpha2.Plan
	tasks map[string]*v1alpha2.NodeObservabilityTask
}

func newRun(ctx context.Context, name string) *v1alpha2.NodeObservabilityRun {
	return create(ctx, &v1alpha2.NodeObservabilityRun{ObjectMeta: named(namespace, name)})
}

// awaitRun returns the one Run that the plugin creates.
func awaitRun(ctx context.Context) *v1alpha2.NodeObservabilityRun {
	GinkgoHelper()
	var list v1alpha2.NodeObservabilityRunList
	Eventually(func() ([]v1alpha2.NodeObservabilityRun, error) {
		err := api.List(ctx, &list)
		return list.Items, err
	}).Should(HaveLen(1))
	DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(api.Delete(ctx, &list.Items[0])) })
	return &list.Items[0]
}

// begin has a Run's nodes collecting.
func begin(ctx context.Context, run *v1alpha2.NodeObservabilityRun, plan v1alpha2.Plan, nodes ...string) *played {
	r := &played{run, plan, map[string]*v1alpha2.NodeObservabilityTask{}}
	for _, node := range nodes {
		r.tasks[node] = create(ctx, &v1alpha2.NodeObservabilityTask{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "task-", Labels: map[string]string{v1alpha2.LabelRunUID: string(run.UID)}},
			Spec:       v1alpha2.TaskSpec{NodeName: node, Run: run.Reference(), Plan: plan},
		})
		r.setNode(ctx, node, v1alpha2.OutcomeRunning)
	}
	r.update(ctx, func(status *v1alpha2.RunStatus) {
		status.StartTimestamp, status.Plan = new(metav1.Now()), plan.DeepCopy()
		status.Counts = &v1alpha2.NodeCounts{Total: int32(len(nodes)), Running: int32(len(nodes))}
		setOutcome(&status.Conditions, v1alpha2.OutcomeRunning)
	})
	return r
}

func (r *played) identity() artifact.Run { return protocol.RunOf(new(r.Reference())) }

func (r *played) setNode(ctx context.Context, node string, outcome v1alpha2.Outcome, failures ...v1alpha2.Problem) {
	GinkgoHelper()
	status := &r.tasks[node].Status
	status.StartTimestamp, status.Failures = new(metav1.Now()), failures
	if setOutcome(&status.Conditions, outcome); outcome.Final() {
		status.FinishedTimestamp = status.StartTimestamp
	}
	Expect(api.Status().Update(ctx, r.tasks[node])).To(Succeed())
}

// finish gives the outcome to the Run, and to the nodes that have none.
func (r *played) finish(ctx context.Context, outcome v1alpha2.Outcome) *played {
	counts := &v1alpha2.NodeCounts{Total: int32(len(r.tasks))}
	for node, task := range r.tasks {
		if !task.Finished() {
			r.setNode(ctx, node, outcome)
		}
		*map[v1alpha2.Outcome]*int32{
			v1alpha2.OutcomeSucceeded: &counts.Succeeded, v1alpha2.OutcomePartial: &counts.Partial,
			v1alpha2.OutcomeFailed: &counts.Failed, v1alpha2.OutcomeCancelled: &counts.Cancelled,
		}[task.Outcome()]++
	}
	r.update(ctx, func(status *v1alpha2.RunStatus) {
		status.FinishedTimestamp, status.Counts = new(metav1.Now()), counts
		setOutcome(&status.Conditions, outcome)
	})
	return r
}

func (r *played) update(ctx context.Context, change func(*v1alpha2.RunStatus)) {
	GinkgoHelper()
	before := r.DeepCopy()
	change(&r.Status)
	Expect(api.Status().Patch(ctx, r.NodeObservabilityRun, client.MergeFrom(before))).To(Succeed())
}

func (r *played) liveSpec(ctx context.Context) (v1alpha2.RunSpec, error) {
	err := api.Get(ctx, client.ObjectKeyFromObject(r.NodeObservabilityRun), r.NodeObservabilityRun)
	return r.Spec, err
}

func setOutcome(conditions *[]metav1.Condition, outcome v1alpha2.Outcome) {
	meta.SetStatusCondition(conditions, metav1.Condition{Type: v1alpha2.ConditionSucceeded, Status: metav1.ConditionUnknown, Reason: string(outcome)})
}
