package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/http/pprof"
	"net/url"
	"os"
	"path"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// withNodeProxy returns a kubeconfig for the API server, in which this process is one
// node's kubelet and no other answers. The real node proxy refuses a loopback address.
func withNodeProxy(node string) string {
	upstream, err := url.Parse(env.Config.Host)
	Expect(err).NotTo(HaveOccurred())
	apiServer := httputil.NewSingleHostReverseProxy(upstream)
	apiServer.Transport, err = rest.TransportFor(env.Config)
	Expect(err).NotTo(HaveOccurred())

	daemon := http.NewServeMux()
	daemon.HandleFunc("/debug/pprof/", pprof.Index)
	daemon.HandleFunc("/debug/pprof/cmdline", pprof.Cmdline)
	daemon.HandleFunc("/debug/pprof/profile", pprof.Profile)
	daemon.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "go_goroutines 1") })

	routes, prefix := http.NewServeMux(), "/api/v1/nodes/"+node+"/proxy"
	routes.Handle("/", apiServer)
	routes.Handle(prefix+"/", http.StripPrefix(prefix, daemon))
	routes.HandleFunc("/api/v1/nodes/{other}/proxy/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "error trying to reach service: connection refused", http.StatusServiceUnavailable)
	})
	front := httptest.NewServer(routes)
	DeferCleanup(front.Close)
	return saveKubeconfig(fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c,
contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, front.URL))
}

var _ = Describe("run --direct", func() {
	var (
		t    = GinkgoT()
		dir  string
		args []string
	)
	BeforeEach(func(ctx context.Context) {
		create(ctx, &corev1.Node{ObjectMeta: named("", "a")})
		create(ctx, &corev1.Node{ObjectMeta: named("", "b")})
		dir = GinkgoT().TempDir()
		args = []string{"run", "--direct", "-d", dir, "--kubeconfig", withNodeProxy("a")}
	})
	AfterEach(func(ctx context.Context) {
		var runs v1alpha2.NodeObservabilityRunList
		Expect(api.List(ctx, &runs)).To(Succeed())
		Expect(runs.Items).To(BeEmpty())
		expectNoPods(ctx)
	})
	saved := func(name string) []string {
		names, err := filepath.Glob(filepath.Join(dir, "direct", "*", name))
		Expect(err).NotTo(HaveOccurred())
		return names
	}

	It("writes the files of a Run, with a manifest that vouches for them", func(ctx context.Context) {
		start(ctx, append(args, "a", "--duration", "1s")...).exits(t, 0, "from the kubelet")
		Expect(saved("run.json")).To(HaveLen(1))
		Expect(saved("nodes/a")).To(HaveLen(1))
		files := readTree(t, saved("nodes/a")[0])
		var manifest artifact.Manifest
		Expect(json.Unmarshal([]byte(files[artifact.ManifestFile]), &manifest)).To(Succeed())
		for _, name := range []string{"kubelet-cpu.pprof", "kubelet-heap.pprof", "kubelet-goroutine.pprof"} {
			want := listed(name, files[name])
			Expect(manifest.Files).To(ContainElement(And(HaveField("Path", name), HaveField("Size", want.Size), HaveField("SHA256", want.SHA256))))
		}
	})

	It("stops at --timeout, and keeps what it has", func(ctx context.Context) {
		folder := start(ctx, append(args, "a", "--duration", "1m", "--timeout", "2s")...).exits(t, 124, "timed out after 2s")
		Expect(folder).To(ContainSubstring(filepath.Join(dir, "direct")))
		Expect(saved("nodes/a/kubelet-heap.pprof")).To(HaveLen(1))
	})

	It("goes on past a kubelet that does not answer", func(ctx context.Context) {
		start(ctx, append(args, "--all-nodes", "--profile", "heap", "--duration", "1s")...).exits(t, 2, "TargetUnreachable")
		Expect(saved("nodes/*/kubelet-heap.pprof")).To(ConsistOf(ContainSubstring("/nodes/a/")))
	})

	It("refuses a node that does not exist", func(ctx context.Context) {
		start(ctx, append(args, "c")...).exits(t, 1, `"c" not found`, "kubectl get nodes")
		Expect(os.ReadDir(dir)).To(BeEmpty())
	})
})

var _ = Describe("get, of a relayed node whose Run is gone", func() {
	It("finds the files on the relay", func(ctx context.Context) {
		t, dir := GinkgoT(), GinkgoT().TempDir()
		startKubelet(ctx, "a").keepWaiting("CreateContainerError")
		relay := startKubelet(ctx, "b")
		configure(ctx, nil)
		run := &played{NodeObservabilityRun: newRun(ctx, "stuck")}
		Expect(api.Delete(ctx, run.NodeObservabilityRun)).To(Succeed())

		files := collected(run.identity(), "a")
		name := path.Join(artifact.NodeFolder(run.identity().Folder(), "a"), artifact.ManifestFile)
		var manifest artifact.Manifest
		Expect(json.Unmarshal([]byte(files[name]), &manifest)).To(Succeed())
		manifest.Outcome = string(v1alpha2.OutcomePartial)
		manifest.Relay = &artifact.Relay{Cause: &artifact.Problem{Reason: string(v1alpha2.ReasonPodNotStarted), Message: "Its runtime is stuck."}}
		files[name] = asJSON(manifest)
		files.writeTo(t, relay.dir)

		kubectl(ctx, "get", "stuck", "-d", dir, "--from-nodes", "--node", "a").exits(t, 1, "files are on its relay")
		kubectl(ctx, "get", "stuck", "-d", dir, "--from-nodes").exits(t, 2, "a was not searched", "a: 4 files", "PodNotStarted: Its runtime is stuck.")
		wantTree(t, readTree(t, dir).without("run.json"), files)
		expectNoPods(ctx)
	})
})
