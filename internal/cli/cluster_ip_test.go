package cli_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vishvananda/netlink"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

// A plugin that gets a ClusterIP wrong sends requests to a private address. So these specs
// exist only in a copy of the suite that runs in a network namespace of its own, where the
// one interface is loopback. The copy has its own API server and MinIO.
const (
	isolatedVariable = "NODEOBS_TEST_ISOLATED"
	clusterIPSpecs   = "An endpoint that is an IP address"
	storePort        = 9000
)

func isolated() bool { return os.Getenv(isolatedVariable) != "" }

// enterIsolation readies the copy's network, and refuses any that has a way out.
func enterIsolation() {
	links, err := netlink.LinkList()
	Expect(err).NotTo(HaveOccurred())
	for _, link := range links {
		// The kernel gives each namespace its tunnel devices, which are down, as loopback is at first.
		Expect(link.Attrs().Flags&net.FlagUp).To(BeZero(), "%s is up, so this is not a new network namespace.", link.Attrs().Name)
	}
	loopback, err := netlink.LinkByName("lo")
	Expect(err).NotTo(HaveOccurred())
	Expect(netlink.LinkSetUp(loopback)).To(Succeed())
}

// listenAt adds an address to the copy's loopback interface, and listens there on storePort.
func listenAt(address netip.Addr) net.Listener {
	GinkgoHelper()
	loopback, err := netlink.LinkByName("lo")
	Expect(err).NotTo(HaveOccurred())
	Expect(netlink.AddrReplace(loopback, &netlink.Addr{IPNet: netlink.NewIPNet(address.AsSlice())})).To(Succeed())
	listener, err := net.Listen("tcp", netip.AddrPortFrom(address, storePort).String())
	Expect(err).NotTo(HaveOccurred())
	return listener
}

// strangerAt gives this machine an address, as if the user's own network had it, and counts the requests that come to it.
func strangerAt(address netip.Addr) (endpoint string, requests *atomic.Int32) {
	GinkgoHelper()
	requests = &atomic.Int32{}
	stranger := &httptest.Server{Listener: listenAt(address), Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusForbidden)
	})}}
	stranger.Start()
	DeferCleanup(stranger.Close)
	return stranger.URL, requests
}

// storeBehindService returns a store's settings, but for the endpoint, and its Service's address.
func storeBehindService(ctx context.Context, operatorNamespace string) (*v1alpha2.S3Storage, netip.Addr) {
	GinkgoHelper()
	// The suite's store has a certificate for no ClusterIP, so this one serves plain HTTP.
	shared := server
	server = buckettest.Start(GinkgoT())
	DeferCleanup(func() { server = shared })
	create(ctx, &corev1.Secret{ObjectMeta: named(operatorNamespace, "plain"), StringData: map[string]string{
		"AWS_ACCESS_KEY_ID": server.AccessKey, "AWS_SECRET_ACCESS_KEY": server.SecretKey,
	}})

	startKubelet(ctx, "a")
	labels, target := map[string]string{"app": "store"}, int32(netip.MustParseAddrPort(server.Address).Port())
	service := create(ctx, &corev1.Service{ObjectMeta: named("storage", "store"), Spec: corev1.ServiceSpec{
		Selector: labels, Ports: []corev1.ServicePort{{Port: storePort, TargetPort: intstr.FromInt32(target)}},
	}})
	pod := create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "storage", Name: "store", Labels: labels},
		Spec:       corev1.PodSpec{NodeName: "a", Containers: []corev1.Container{{Name: "store", Image: "example.test/store"}}},
	})
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	Expect(api.Status().Update(ctx, pod)).To(Succeed())
	return &v1alpha2.S3Storage{Bucket: server.Bucket, Prefix: "p", CredentialsSecret: "plain"}, netip.MustParseAddr(service.Spec.ClusterIP)
}

// frontWithCertificateFor returns a kubeconfig for a proxy to the API server, whose certificate
// names these addresses as a real cluster's does. The suite's own names only loopback.
func frontWithCertificateFor(addresses ...string) (kubeconfig string) {
	GinkgoHelper()
	var ips []net.IP
	for _, address := range addresses {
		ips = append(ips, net.ParseIP(address))
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", ips, nil)
	Expect(err).NotTo(HaveOccurred())
	pair, err := tls.X509KeyPair(certificate, key)
	Expect(err).NotTo(HaveOccurred())
	apiServer, err := url.Parse(env.Config.Host)
	Expect(err).NotTo(HaveOccurred())
	proxy := httputil.NewSingleHostReverseProxy(apiServer)
	proxy.Transport, err = rest.TransportFor(env.Config)
	Expect(err).NotTo(HaveOccurred())
	front := httptest.NewUnstartedServer(proxy)
	front.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	front.StartTLS()
	DeferCleanup(front.Close)

	config, err := clientcmd.Load(env.KubeConfig)
	Expect(err).NotTo(HaveOccurred())
	for _, cluster := range config.Clusters {
		cluster.Server, cluster.CertificateAuthorityData = front.URL, certificate
	}
	content, err := clientcmd.Write(*config)
	Expect(err).NotTo(HaveOccurred())
	return saveKubeconfig(content)
}

var _ = Describe(clusterIPSpecs, func() {
	if !isolated() {
		It("passes its specs in a network namespace", func(ctx context.Context) {
			cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=TestWithACluster", "-ginkgo.focus="+clusterIPSpecs, "-ginkgo.focus="+storeProxySpecs,
				"-ginkgo.fail-on-empty", "-ginkgo.no-color")
			cmd.Env = append(os.Environ(), isolatedVariable+"=1")
			cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
			if os.Getuid() != 0 {
				cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
				cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
				cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
			}
			output, err := cmd.CombinedOutput()
			Expect(err).NotTo(HaveOccurred(), "%s", output)
		})
		return
	}

	var (
		t         = GinkgoT()
		s3        *v1alpha2.S3Storage
		clusterIP netip.Addr
		strays    *atomic.Int32
	)
	BeforeEach(func(ctx context.Context) { s3, clusterIP = storeBehindService(ctx, namespace) })
	endpointAt := func(ctx context.Context, address netip.Addr) v1alpha2.Plan {
		s3.Endpoint, strays = strangerAt(address)
		return configure(ctx, s3)
	}

	It("goes through a port-forward if a Service has it", func(ctx context.Context) {
		run := begin(ctx, newRun(ctx, "slow"), endpointAt(ctx, clusterIP), "a").finish(ctx, v1alpha2.OutcomeSucceeded)
		uploaded(run.identity(), "a").putIn(server, s3.Prefix)
		kubectl(ctx, "get", "slow", "-d", t.TempDir()).exits(t, 0, "verified, from the bucket")
		Expect(kubectl(ctx, "list", "s3://profiles/p").exits(t, 0)).To(ContainSubstring("slow"))
		Expect(strays.Load()).To(BeZero())
	})

	Context("for a user who may list neither Services nor their ranges", func() {
		// Each returns the flags of a user who has one way to learn the API server's ClusterIP, or none.
		byService := func(ctx context.Context) []string {
			return append(userWho(ctx, may("get", "secrets", "services")), "--kubeconfig", kubeconfig)
		}
		byCertificate := func(ctx context.Context) []string {
			return append(userWho(ctx, may("get", "secrets")), "--kubeconfig", frontWithCertificateFor("10.0.0.1", "192.168.7.5"))
		}
		byNothing := func(ctx context.Context) []string {
			return append(userWho(ctx, may("get", "secrets")), "--kubeconfig", kubeconfig)
		}

		DescribeTable("gets nothing if it may share a range with the API server's ClusterIP", func(ctx context.Context, user func(context.Context) []string) {
			endpointAt(ctx, clusterIP)
			start(ctx, append(user(ctx), "list", "--from-bucket")...).
				exits(t, 1, "may be a Service's ClusterIP", `cannot list resource "services"`, "--endpoint")
			Expect(strays.Load()).To(BeZero())
		},
			Entry("by the Service default/kubernetes", byService),
			Entry("by the certificate", byCertificate),
		)

		It("is reached directly if the read key's Secret has it", func(ctx context.Context) {
			endpointAt(ctx, netip.MustParseAddr("10.1.0.7"))
			key := readOnlyKey()
			key["AWS_ENDPOINT_URL"] = []byte(s3.Endpoint)
			putReadKey(ctx, key)
			start(ctx, append(byCertificate(ctx), "list", "--from-bucket")...).exits(t, 1, v1alpha2.ReadKeySecret+", at "+s3.Endpoint)
			Expect(strays.Load()).NotTo(BeZero())
		})

		DescribeTable("is otherwise reached directly, though private", func(ctx context.Context, user func(context.Context) []string, address string) {
			endpointAt(ctx, netip.MustParseAddr(address))
			start(ctx, append(user(ctx), "list", "--from-bucket")...).exits(t, 1)
			Expect(strays.Load()).NotTo(BeZero())
		},
			Entry("just beyond the largest range, by the Service", byService, "10.16.0.7"),
			Entry("just beyond the largest range, by the certificate", byCertificate, "10.16.0.7"),
			Entry("next to a machine that the certificate names", byCertificate, "192.168.7.6"),
			Entry("with no sign of the range", byNothing, "10.1.0.7"),
		)
	})

	It("gets nothing if it is in the Services' range and no Service has it, where the cluster tells its range", func(ctx context.Context) {
		endpointAt(ctx, clusterIP)
		Expect(api.Delete(ctx, &corev1.Service{ObjectMeta: named("storage", "store")})).To(Succeed())
		// Before Kubernetes 1.33 nothing tells the range, and a guess would shut out real stores near it.
		if meta.IsNoMatchError(api.List(ctx, &networkingv1.ServiceCIDRList{})) {
			kubectl(ctx, "list", "--from-bucket").exits(t, 1, "Access Denied")
			Expect(strays.Load()).NotTo(BeZero())
			return
		}
		kubectl(ctx, "list", "--from-bucket").exits(t, 1, "no Service has it")
		Expect(strays.Load()).To(BeZero())
	})

	It("is reached directly if it is outside the cluster", func(ctx context.Context) {
		endpointAt(ctx, netip.MustParseAddr("192.168.7.7"))
		kubectl(ctx, "list", "--from-bucket").exits(t, 1)
		Expect(strays.Load()).NotTo(BeZero())
	})

	It("is reached directly by any user if it is public", func(ctx context.Context) {
		endpointAt(ctx, netip.MustParseAddr("203.0.113.7"))
		kubectl(ctx, append(userWho(ctx, may("get", "secrets")), "list", "--from-bucket")...).exits(t, 1)
		Expect(strays.Load()).NotTo(BeZero())
	})
})
