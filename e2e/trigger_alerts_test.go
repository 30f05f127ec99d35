package e2e_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/testtools"
)

const podsFailAlert = "KubeletPodsFailToStart"

func freeAddress() string {
	GinkgoHelper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	return listener.Addr().String()
}

func writeFileIn(dir, name, content string) string {
	GinkgoHelper()
	Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)).To(Succeed())
	return filepath.Join(dir, name)
}

// openAlertEndpoint does what docs/triggers.md says, and forwards an address on this machine to the Service.
func openAlertEndpoint(ctx context.Context) (address, token string) {
	GinkgoHelper()
	setVariable := func(ctx context.Context, change string) {
		kubectl(ctx, "set", "env", "deployment/"+managerName, change)
		awaitOnlyManager(ctx, namespace)
		awaitLeader(ctx)
	}
	DeferCleanup(setVariable, "ALERTS_BIND_ADDRESS-")
	setVariable(ctx, "ALERTS_BIND_ADDRESS=:9443")
	DeferCleanup(kubectlLater("delete", "--ignore-not-found", "--kustomize="+checkout+"/config/alerts"))
	kubectl(ctx, "apply", "--kustomize="+checkout+"/config/alerts")

	monitoring := createNamespace(ctx, "monitoring")
	kubectl(ctx, "--namespace="+monitoring, "create", "serviceaccount", "alerts")
	DeferCleanup(kubectlLater("delete", "rolebinding", "alertmanager", "--ignore-not-found"))
	kubectl(ctx, "create", "rolebinding", "alertmanager", "--clusterrole=node-observability-alert-sender", "--serviceaccount="+monitoring+":alerts")

	address = freeAddress()
	_, port, _ := strings.Cut(address, ":")
	repeat(100*time.Millisecond, func(ctx context.Context) error { // A connection that is reset can end a port-forward.
		return kubectlCommand(ctx, "port-forward", "--address=127.0.0.1", "service/"+managerName+"-alerts", port+":alerts").Run()
	})
	return address, strings.TrimSpace(kubectl(ctx, "--namespace="+monitoring, "create", "token", "alerts"))
}

// startAlertmanager runs it with the configuration that the operator ships, changed only where a user would.
func startAlertmanager(ctx context.Context, endpoint, token string) (address string) {
	GinkgoHelper()
	path, err := testtools.Alertmanager(ctx)
	Expect(err).NotTo(HaveOccurred())
	shipped, err := os.ReadFile(checkout + "/config/alerts/alertmanager.yaml")
	Expect(err).NotTo(HaveOccurred())
	dir, config := GinkgoT().TempDir(), string(shipped)
	for old, replacement := range map[string]string{
		managerName + "-alerts." + namespace + ".svc:9443":          endpoint,
		"/etc/alertmanager/secrets/node-observability-alerts/token": writeFileIn(dir, "token", token),
		"KubeletPlegDurationHigh":                                   podsFailAlert,
	} {
		Expect(config).To(ContainSubstring(old))
		config = strings.ReplaceAll(config, old, replacement)
	}
	address = freeAddress()
	// Debian's build reads its templates from /usr/share, so it gets its package's in a mount namespace of its own.
	startInBackground(exec.Command("unshare", "--mount", "sh", "-c", `mount --bind "${0%/bin/*}/share" /usr/share && exec "$0" "$@"`,
		path, "--config.file="+writeFileIn(dir, "config.yaml", config), "--storage.path="+dir,
		"--web.listen-address="+address, "--cluster.listen-address="))
	return address
}

// startPrometheus has it scrape a node's kubelet, under the kubelet's own address. It returns after the first scrape.
func startPrometheus(ctx context.Context, node, alertmanager string) {
	GinkgoHelper()
	path, err := testtools.Prometheus(ctx)
	Expect(err).NotTo(HaveOccurred())
	clients, err := kubernetes.NewForConfig(restConfig())
	Expect(err).NotTo(HaveOccurred())
	scraped := make(chan struct{}, 1)
	// This machine has no route to the nodes.
	kubelet := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		metrics, err := clients.CoreV1().RESTClient().Get().RequestURI("/api/v1/nodes/" + node + "/proxy/metrics").DoRaw(r.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = w.Write(metrics)
		select {
		case scraped <- struct{}{}:
		default:
		}
	}))
	DeferCleanup(kubelet.Close)

	dir := GinkgoT().TempDir()
	instance := net.JoinHostPort(kubectl(ctx, "get", "node", node, `--output=jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`), "10250")
	rules := writeFileIn(dir, "rules.yaml", fmt.Sprintf(
		`{groups: [{name: kubelet, rules: [{alert: %s, expr: "increase(kubelet_started_pods_errors_total[1m]) > 0"}]}]}`, podsFailAlert))
	config := writeFileIn(dir, "config.yaml", fmt.Sprintf(`
global: {scrape_interval: 3s, evaluation_interval: 3s}
rule_files: [%q]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs: [{job_name: kubelet, static_configs: [{targets: [%q], labels: {instance: %q}}]}]
`, rules, alertmanager, kubelet.Listener.Addr(), instance))
	startInBackground(exec.Command(path, "--config.file="+config, "--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address=127.0.0.1:0"))
	Eventually(ctx, scraped).Should(Receive())
}

var _ = Describe("A Trigger", devClusterOnly, slow, func() {
	It("catches pods that fail to start for a minute, by an alert from Prometheus and Alertmanager", func(ctx context.Context) {
		endpoint, token := openAlertEndpoint(ctx)
		applyTrigger(ctx, "sick-nodes", "{when: [{alert: {names: [%s], nodeLabel: instance}}]}", podsFailAlert)
		startPrometheus(ctx, node2, startAlertmanager(ctx, endpoint, token))
		Expect(expectCaught(ctx, "sick-nodes", "cni-fails", node2).Firing()).To(And(
			HaveField("Source", v1alpha2.SourceAlert), HaveField("Reason", "The alert "+podsFailAlert+" is firing")))
	})
})
