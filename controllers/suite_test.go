package controllers_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers"
)

const (
	namespace = v1alpha2.DefaultNamespace
	image     = "example.test/operator:1"
)

// The suite has a real API server, and no kubelet or controller manager: specs play those.
var (
	cluster *rest.Config
	api     client.Client
	// kubeconfig is the path of an administrator's.
	kubeconfig string
)

func TestControllers(t *testing.T) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		t.Fatal("These tests need an API server. Run them with `make test-unit`, which fetches one.")
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, "Controllers")
}

var _ = BeforeSuite(func(ctx context.Context) {
	ctrl.SetLogger(zap.New(zap.WriteTo(GinkgoWriter)))
	env := &envtest.Environment{
		CRDDirectoryPaths:        []string{"../config/crd"},
		ErrorIfCRDPathMissing:    true,
		ControlPlaneStartTimeout: 2 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
		UseExistingCluster:       new(false),
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: time.Minute},
	}
	// Without this the API server wants a default route to pick an address from.
	env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	// OpenShift polices owner references, and adds node selectors as PodNodeSelector does.
	env.ControlPlane.GetAPIServer().Configure().Disable("disable-admission-plugins").
		Append("enable-admission-plugins", "OwnerReferencesPermissionEnforcement", "PodNodeSelector")
	DeferCleanup(env.Stop) // A start that fails can leave etcd running.
	var err error
	cluster, err = env.Start()
	Expect(err).NotTo(HaveOccurred())

	Expect(v1alpha2.AddToScheme(scheme.Scheme)).To(Succeed())
	api, err = client.New(cluster, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	Expect(api.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})).To(Succeed())
	installIn(ctx, namespace)
	kubeconfig = filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(os.WriteFile(kubeconfig, env.KubeConfig, 0o600)).To(Succeed())
})

// startManager runs a manager, with only its own rights, until the spec ends, or until stop is called.
func startManager(adjust ...func(*controllers.Options, *rest.Config)) (stop func()) {
	GinkgoHelper()
	options, config := controllers.Options{Namespace: namespace, Image: image}, rest.CopyConfig(cluster)
	config.Impersonate.UserName = managerUser
	for _, f := range adjust {
		f(&options, config)
	}
	ctx, cancel := context.WithCancel(context.Background())
	mgr, err := controllers.NewManager(ctx, config, options)
	Expect(err).NotTo(HaveOccurred())
	done := make(chan struct{})
	go func() {
		defer GinkgoRecover()
		defer close(done)
		Expect(mgr.Start(ctx)).To(Succeed())
	}()
	stop = func() {
		cancel()
		<-done
	}
	DeferCleanup(stop)
	return stop
}
