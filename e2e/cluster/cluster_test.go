//go:build devcluster

package cluster_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nodeobs/node-observability-operator/e2e/cluster"
)

// These tests check the running cluster itself, and break it as they go. The
// build tag keeps them from running beside the operator's tests.

type fixture struct {
	*WithT
	*cluster.Cluster
	t      *testing.T
	client kubernetes.Interface
}

func open(t *testing.T) fixture {
	t.Helper()
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	g.SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	c, err := cluster.Open("../..")
	g.Expect(err).NotTo(HaveOccurred())
	return fixture{g, c, t, kubernetes.NewForConfigOrDie(c.RESTConfig())}
}

func (f fixture) kubectl(args ...string) *exec.Cmd {
	return exec.CommandContext(f.t.Context(), f.Kubectl(), append([]string{"--kubeconfig", f.Kubeconfig()}, args...)...)
}

func (f fixture) output(cmd *exec.Cmd) string {
	f.t.Helper()
	output, err := cmd.CombinedOutput()
	f.Expect(err).NotTo(HaveOccurred(), "%s", output)
	return strings.TrimSpace(string(output))
}

func (f fixture) shell(pod, script string) string {
	f.t.Helper()
	return f.output(f.kubectl("exec", pod, "--", "sh", "-c", script))
}

func asOrdinaryPod(*corev1.PodSpec) {}

func asHostPod(spec *corev1.PodSpec) {
	spec.HostNetwork, spec.HostPID = true, true
	spec.Volumes = []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}}}
	spec.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	spec.Containers[0].VolumeMounts = []corev1.VolumeMount{
		{Name: "host", MountPath: "/host", MountPropagation: new(corev1.MountPropagationHostToContainer)},
	}
}

func (f fixture) runPod(node *cluster.Node, shape func(*corev1.PodSpec)) (name string) {
	f.t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"},
		Spec: corev1.PodSpec{
			NodeName:                      node.Name(),
			RestartPolicy:                 corev1.RestartPolicyNever,
			TerminationGracePeriodSeconds: new(int64(0)),
			Containers: []corev1.Container{
				{Name: "probe", Image: cluster.BusyboxImage, Command: []string{"sh", "-c", "echo started; sleep inf"}},
			},
		},
	}
	shape(&pod.Spec)
	pods := f.client.CoreV1().Pods(metav1.NamespaceDefault)
	pod, err := pods.Create(f.t.Context(), pod, metav1.CreateOptions{})
	f.Expect(err).NotTo(HaveOccurred())
	f.t.Cleanup(func() { f.Expect(pods.Delete(context.Background(), pod.Name, metav1.DeleteOptions{})).To(Succeed()) })
	f.Eventually(func() (corev1.PodStatus, error) {
		pod, err := pods.Get(f.t.Context(), pod.Name, metav1.GetOptions{})
		return pod.Status, err
	}).Should(HaveField("Phase", corev1.PodRunning))
	return pod.Name
}

func (f fixture) kubeletProfile(node *cluster.Node) error {
	path := "/api/v1/nodes/" + node.Name() + "/proxy/debug/pprof/heap"
	return f.client.CoreV1().RESTClient().Get().AbsPath(path).Do(f.t.Context()).Error()
}

func runtimeProfile(socket string) (status int, err error) {
	client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, "http://localhost/debug/pprof/heap", nil)
	if err != nil {
		return 0, err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

const fetchMinIOHealth = "wget -q -O /dev/null http://minio.minio.svc:9000/minio/health/live"

func TestPodsReachServices(t *testing.T) {
	f := open(t)
	for _, node := range f.Nodes() {
		for _, shape := range []func(*corev1.PodSpec){asOrdinaryPod, asHostPod} {
			pod := f.runPod(node, shape)
			f.Expect(f.output(f.kubectl("logs", pod))).To(Equal("started"))
			f.shell(pod, fetchMinIOHealth)
			f.Expect(f.shell(pod, `printf 'GET / HTTP/1.0\r\n\r\n' | nc $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT`)).
				To(ContainSubstring("HTTP request to an HTTPS server"))
		}
	}
}

func TestHostPodSeesOnlyItsNode(t *testing.T) {
	f := open(t)
	for _, node := range f.Nodes() {
		pod := f.runPod(node, asHostPod)
		for _, proc := range []string{"/proc", "/host/proc"} {
			names := strings.Fields(f.shell(pod, "cat "+proc+"/[0-9]*/comm 2>/dev/null; true"))
			daemons := regexp.MustCompile(`^(kubelet|containerd|crio|kube-apiserver)$`)
			f.Expect(slices.DeleteFunc(names, func(name string) bool { return !daemons.MatchString(name) })).
				To(ConsistOf("kubelet", strings.ReplaceAll(string(node.Runtime()), "-", "")))
		}
		f.shell(pod, "test -s /host/var/lib/kubelet/pki/kubelet.crt")

		f.output(node.Command(t.Context(), "sh", "-c", "mkdir -p /var/lib/later && mount -t tmpfs tmpfs /var/lib/later"))
		f.Expect(os.WriteFile(node.Path("/var/lib/later/name"), []byte(node.Name()), 0o600)).To(Succeed())
		f.Expect(f.shell(pod, "cat /host/var/lib/later/name")).To(Equal(node.Name()))
		f.output(node.Command(t.Context(), "umount", "/var/lib/later"))
		f.Expect("/var/lib/later").NotTo(BeAnExistingFile())
	}
}

func TestCommandForwardsSignalsAndExitCodes(t *testing.T) {
	f := open(t)
	cmd := f.Node("node-3").Command(t.Context(), "sh", "-c", "trap 'exit 7' TERM; hostname; while :; do sleep 0.1; done")
	stdout, err := cmd.StdoutPipe()
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(cmd.Start()).To(Succeed())
	f.Expect(bufio.NewReader(stdout).ReadString('\n')).To(Equal("node-3\n"))
	f.Expect(cmd.Process.Signal(syscall.SIGTERM)).To(Succeed())
	f.Expect(cmd.Wait()).To(MatchError("exit status 7"))
}

func TestRuntimeFaults(t *testing.T) {
	f := open(t)
	sockets := map[string]string{"node-2": "/run/containerd/debug.sock", "node-3": "/run/k3s/containerd/debug.sock"}
	if f.Node("node-2").Runtime() == cluster.CRIO {
		sockets["node-2"] = "/var/run/crio/crio.sock"
	}
	for name, socket := range sockets {
		node := f.Node(name)
		socket = node.Path(socket)
		pod := f.runPod(node, asOrdinaryPod)
		f.Expect(runtimeProfile(socket)).To(Equal(http.StatusOK))

		f.Expect(node.FreezeRuntime()).To(Succeed())
		_, err := runtimeProfile(socket)
		f.Expect(err).To(MatchError(context.DeadlineExceeded))
		f.Expect(node.ThawRuntime()).To(Succeed())
		f.Expect(runtimeProfile(socket)).To(Equal(http.StatusOK))

		f.Expect(node.RestartRuntime(t.Context(), cluster.RuntimeOptions{DisableProfiling: true})).To(Succeed())
		status, _ := runtimeProfile(socket)
		f.Expect(status).NotTo(Equal(http.StatusOK))

		f.Expect(node.FreezeRuntime()).To(Succeed())
		f.Expect(node.RestartRuntime(t.Context(), cluster.RuntimeOptions{})).To(Succeed())
		f.Expect(runtimeProfile(socket)).To(Equal(http.StatusOK))
		f.Expect(f.shell(pod, "echo survived")).To(Equal("survived"))
	}
}

func TestKubeletFaults(t *testing.T) {
	f := open(t)
	node := f.Node("node-2")
	f.Expect(node.RestartKubelet(t.Context(), cluster.KubeletOptions{DisableProfiling: true})).To(Succeed())
	f.Expect(f.kubeletProfile(node)).NotTo(Succeed())
	f.Expect(node.RestartKubelet(t.Context(), cluster.KubeletOptions{})).To(Succeed())
	f.Expect(f.kubeletProfile(node)).To(Succeed())

	f.Expect(node.StopKubelet(t.Context())).To(Succeed())
	f.output(f.kubectl("wait", "node/node-2", "--for=condition=Ready=Unknown", "--timeout=30s"))
	f.Expect(node.StartKubelet(t.Context())).To(Succeed())
	f.runPod(node, asOrdinaryPod)
}

func TestAddAndRemoveNodes(t *testing.T) {
	f := open(t)
	longest := strings.Repeat(strings.Repeat("n", 63)+".", 3) + strings.Repeat("n", 61)
	// The second node takes over the first one's addresses.
	for hostname, spec := range map[string]cluster.NodeSpec{
		longest[:63]: {Name: longest},
		"other":      {Name: "extra", Hostname: "other", Runtime: f.Node("node-2").Runtime()},
	} {
		node, err := f.AddNode(t.Context(), spec)
		f.Expect(err).NotTo(HaveOccurred())
		f.Expect(f.client.CoreV1().Nodes().Get(t.Context(), spec.Name, metav1.GetOptions{})).To(HaveField("Labels", And(
			HaveKeyWithValue(corev1.LabelHostname, hostname), HaveKey("node-role.kubernetes.io/worker"))))
		f.shell(f.runPod(node, asOrdinaryPod), fetchMinIOHealth)

		f.Expect(node.Remove(t.Context())).To(Succeed())
		f.Expect(node.Remove(t.Context())).To(Succeed())
		f.Expect(f.Node(spec.Name)).To(BeNil())
		f.Expect(node.Path("/etc/hosts")).NotTo(BeAnExistingFile())
	}
}

func TestObjectStoreKeepsItsData(t *testing.T) {
	f := open(t)
	store := f.ObjectStore()
	client, err := store.Client()
	f.Expect(err).NotTo(HaveOccurred())
	_, err = client.PutObject(t.Context(), store.Bucket, "kept", strings.NewReader("data"), 4, minio.PutObjectOptions{})
	f.Expect(err).NotTo(HaveOccurred())

	f.output(f.kubectl("-n", "minio", "delete", "pods", "--all"))
	f.output(f.kubectl("-n", "minio", "rollout", "status", "deployment/minio"))
	forward := f.kubectl("-n", "minio", "port-forward", "service/minio", ":9000")
	stdout, err := forward.StdoutPipe()
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(forward.Start()).To(Succeed())
	t.Cleanup(func() { _ = forward.Wait() })
	banner, err := bufio.NewReader(stdout).ReadString('\n')
	f.Expect(err).NotTo(HaveOccurred())

	store.LoopbackEndpoint = "http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(banner)
	forwarded, err := store.Client()
	f.Expect(err).NotTo(HaveOccurred())
	object, err := forwarded.GetObject(t.Context(), store.Bucket, "kept", minio.GetObjectOptions{})
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(io.ReadAll(object)).To(BeEquivalentTo("data"))
	f.Expect(client.RemoveObject(t.Context(), store.Bucket, "kept", minio.RemoveObjectOptions{})).To(Succeed())
}

func TestAPIServerOutage(t *testing.T) {
	f := open(t)
	f.Expect(f.StopAPIServer(t.Context())).To(Succeed())
	f.Expect(f.kubectl("get", "--raw", "/readyz").Run()).NotTo(Succeed())
	f.Expect(f.StartAPIServer(t.Context())).To(Succeed())
	f.shell(f.runPod(f.Node("node-3"), asOrdinaryPod), fetchMinIOHealth+" && nc $KUBERNETES_SERVICE_HOST 443 </dev/null")
}
