package runner

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

func TestFindsContainerd(t *testing.T) {
	const stock, k3s = "/run/containerd/", "/run/k3s/containerd/"
	start := func(n *node, dir, debug string, args ...string) *standIn {
		return n.start("containerd", daemonConfig{Quiet: n.path(dir + "containerd.sock"), Socket: n.path(debug)}, args...)
	}
	for name, arrange := range map[string]func(*node) *standIn{
		"in the stock place": func(n *node) *standIn { return start(n, stock, stock+"debug.sock") },
		"of k3s, beside Docker's": func(n *node) *standIn {
			start(n, stock, stock+"debug.sock")
			return start(n, k3s, k3s+"debug.sock")
		},
		"past a dead CRI-O's socket": func(n *node) *standIn {
			n.startCRIO(daemonConfig{}).kill()
			return start(n, stock, stock+"debug.sock")
		},
		"by what it listens on": func(n *node) *standIn { return start(n, stock, "/run/pprof.sock") },
		"by the kubelet's configuration and its last drop-in": func(n *node) *standIn {
			n.write(n.path("/etc/kubelet.yaml"), "containerRuntimeEndpoint: unix://"+stock+"containerd.sock\n")
			n.write(n.path("/etc/kubelet.d/1.conf"), `{"containerRuntimeEndpoint": "unix:///run/own/containerd.sock"}`)
			n.write(n.path("/etc/kubelet.d/2.conf"), "maxPods: 5\n")
			n.startKubelet(daemonConfig{}, "--config=/etc/kubelet.yaml", "--config-dir", "/etc/kubelet.d")
			start(n, stock, stock+"debug.sock")
			return start(n, "/run/own/", "/run/own/debug.sock")
		},
		"by the kubelet's flag, through an absolute link": func(n *node) *standIn {
			n.link("/run", n.path("/var/run"))
			n.startKubelet(daemonConfig{}, "--container-runtime-endpoint=unix:///var/run/own/containerd.sock")
			return start(n, "/run/own/", "/run/own/debug.sock")
		},
		"by the administrator's setting": func(n *node) *standIn {
			n.assignment.Runtime.Socket = "unix:///run/pprof.sock"
			return start(n, "/run/own/", "/run/pprof.sock")
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: onlyHeap})
			containerd := arrange(n)
			n.expectFaults(n.run().Failures)
			n.Expect(n.profiles()).To(ConsistOf("containerd-heap.pprof"))
			n.awaitRequest(containerd, "/debug/pprof/heap")
			n.Expect(n.facts(artifact.Before).Daemons[artifact.Containerd].PID).To(Equal(containerd.Process.Pid))
		})
	}

	t.Run("and does not take Docker's debug socket for its own", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: onlyHeap})
		start(n, stock, stock+"debug.sock")
		n.start("containerd", daemonConfig{Quiet: n.path(k3s + "containerd.sock")})
		n.expectFaults(n.run().Failures, fault(v1alpha2.ReasonProfilingDisabled, artifact.Containerd))
	})
	t.Run("and does not take Docker's containerd while the kubelet's is down", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: onlyHeap})
		n.startKubelet(daemonConfig{}, "--container-runtime-endpoint=unix://"+k3s+"containerd.sock")
		start(n, k3s, k3s+"debug.sock").kill()
		docker := start(n, stock, stock+"debug.sock")
		n.expectFaults(n.run().Failures, fault(v1alpha2.ReasonTargetUnreachable, artifact.Containerd))
		n.Expect(docker.requests).NotTo(Receive())
	})
	t.Run("and neither waits on ttrpc's socket nor connects to NRI's", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: onlyHeap})
		containerd := n.start("containerd", daemonConfig{Quiet: n.path(stock + "containerd.sock"), Silent: n.path("/run/a.sock"), Plugins: n.path("/run/b.sock")})
		n.expectFaults(n.run().Failures, fault(v1alpha2.ReasonProfilingDisabled, artifact.Containerd))
		n.Expect(containerd.requests).NotTo(Receive())
	})
}

func TestFindsProfilesOnALoopbackPort(t *testing.T) {
	for name, start := range map[artifact.Daemon]func(*node){
		artifact.CRIO: func(n *node) { n.startCRIO(daemonConfig{Off: http.StatusNotFound, Port: true}) },
		artifact.Containerd: func(n *node) {
			n.start("containerd", daemonConfig{Quiet: n.path("/run/containerd/containerd.sock"), Port: true})
		},
	} {
		t.Run(string(name), func(t *testing.T) {
			n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: onlyHeap})
			start(n)
			n.expectFaults(n.run().Failures)
			n.Expect(n.profiles()).To(ConsistOf(artifact.ProfileFile(name, "heap")))
		})
	}
}

// Talos starts a containerd for its own services before the kubelet's.
func TestACensusFollowsTheKubeletsContainerd(t *testing.T) {
	const socket = "/run/containerd/containerd.sock"
	setUp := func(t *testing.T, kubeletArgs ...string) (*node, *standIn) {
		n := newNode(t, v1alpha2.RunSpec{Profiles: []v1alpha2.Profile{v1alpha2.ProfileCensus}})
		n.assignment.Collection.Targets, n.assignment.Node.RuntimeVersion = nil, "containerd://2.3.4"
		n.write(n.path("/etc/kubernetes/kubelet.yaml"), "containerRuntimeEndpoint: unix://"+socket)
		n.startKubelet(daemonConfig{}, kubeletArgs...)
		n.start("containerd", daemonConfig{Quiet: n.path("/system" + socket)})
		return n, n.start("containerd", daemonConfig{Quiet: n.path(socket)})
	}
	followed := func(n *node) (pids []int) {
		n.run()
		var processes census.Processes
		n.readCensus(artifact.CensusProcesses, &processes)
		for _, d := range processes.Daemons {
			if d.Name == artifact.Containerd {
				pids = append(pids, d.PID)
			}
		}
		return pids
	}
	t.Run("at the usual socket", func(t *testing.T) {
		n, containerd := setUp(t)
		n.Expect(followed(n)).To(ConsistOf(containerd.Process.Pid))
	})
	t.Run("and no other while that is down", func(t *testing.T) {
		n, containerd := setUp(t, "--config=/etc/kubernetes/kubelet.yaml")
		n.assignment.Collection.Targets = onlyRuntime
		containerd.kill()
		n.Expect(followed(n)).To(ConsistOf(0))
	})
}

func TestTheAdviceFitsTheNode(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: onlyHeap})
	n.write(n.path("/etc/containerd/config.toml"), "version = 4\n")
	n.startQuietContainerd()
	message := n.run().Failures[0].Explain("worker-1")
	n.Expect(message).To(ContainSubstring(`[plugins."io.containerd.server.v1.debug"]`))
	n.Expect(n.manifest().Errors[0].Message).To(Equal(message))
	n.Expect(protocol.AnswerOf(n.manifest()).Failures[0].Explain("worker-1")).To(Equal(message))
}

func TestRuntimeThatIsNotThere(t *testing.T) {
	t.Run("is a failure if the node has one", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Profiles: onlyHeap})
		n.assignment.Node.RuntimeVersion = "cri-o://1.34.0"
		n.startKubelet(daemonConfig{})
		answer := n.run()
		n.expectFaults(answer.Failures, fault(v1alpha2.ReasonTargetUnreachable, artifact.CRIO))
		n.Expect(answer.Failures[0].Detail).To(Equal("there is no socket at /run/crio/crio.sock"))
	})
	t.Run("is a warning if the node has another kind", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Profiles: onlyHeap})
		n.assignment.Node.RuntimeVersion = "docker://28.0.0"
		n.startKubelet(daemonConfig{})
		answer := n.run()
		n.expectFaults(answer.Failures)
		n.expectFaults(answer.Warnings, fault(v1alpha2.ReasonProfilingDisabled, ""))
	})
}

func TestKubeletTrust(t *testing.T) {
	// setUp starts a kubelet whose certificate is nowhere that the runner looks.
	setUp := func(t *testing.T, certificateFor string) (n *node, kubelet *standIn, certificate string) {
		n = newNode(t, v1alpha2.RunSpec{Targets: onlyKubelet, Profiles: onlyHeap})
		certificate = n.path("/elsewhere/kubelet.crt")
		n.selfSigned(certificate, certificateFor)
		return n, n.startKubelet(daemonConfig{Certificate: certificate}), certificate
	}
	unreachable := fault(v1alpha2.ReasonTargetUnreachable, artifact.Kubelet)

	t.Run("no token goes to an unknown certificate", func(t *testing.T) {
		n, kubelet, _ := setUp(t, "worker-1")
		n.expectFaults(n.run().Failures, unreachable)
		n.Expect(kubelet.requests).NotTo(Receive())
	})
	t.Run("nor to one that the CA signed for another node", func(t *testing.T) {
		n, kubelet, certificate := setUp(t, "worker-2")
		n.env.Kubelet.CAFile = certificate
		n.expectFaults(n.run().Failures, unreachable)
		n.Expect(kubelet.requests).NotTo(Receive())
	})
	t.Run("the cluster's CA is trusted", func(t *testing.T) {
		n, _, certificate := setUp(t, "worker-1")
		n.env.Kubelet.CAFile = certificate
		n.expectFaults(n.run().Failures)
	})
	t.Run("the API server is the way round", func(t *testing.T) {
		n, kubelet, _ := setUp(t, "worker-1")
		apiServer := httptest.NewTLSServer(http.StripPrefix("/api/v1/nodes/worker-1/proxy", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/debug/pprof/heap" {
				pprof.Index(w, r)
			} else {
				fmt.Fprintln(w, "# fine")
			}
		})))
		defer apiServer.Close()
		n.env.Kubelet.APIServer, n.env.Kubelet.CAFile = apiServer.URL, n.path("/ca.crt")
		n.write(n.env.Kubelet.CAFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: apiServer.Certificate().Raw})))
		n.expectFaults(n.run().Failures)
		n.Expect(n.profiles()).To(ConsistOf("kubelet-heap.pprof"))
		n.Expect(kubelet.requests).NotTo(Receive())
	})
}

func TestKubeletThatRefusesTheToken(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Targets: onlyKubelet})
	n.startKubelet(daemonConfig{})
	n.Expect(os.WriteFile(n.env.Kubelet.TokenFile, []byte("expired"), 0o600)).To(Succeed())
	n.expectFaults(n.run().Failures, fault(v1alpha2.ReasonUnauthorized, artifact.Kubelet))
}

// A kubelet answers 401 to any new token while it cannot reach the API server.
func TestKubeletThatCannotCheckTheToken(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Targets: onlyKubelet, Profiles: onlyHeap})
	kubelet := n.startKubelet(daemonConfig{})
	away := httptest.NewUnstartedServer(nil)
	away.Config.ConnState = func(conn net.Conn, _ http.ConnState) { _ = conn.Close() }
	away.Start()
	defer away.Close()
	n.env.Kubelet.APIServer = away.URL
	n.write(n.env.Kubelet.TokenFile, "unchecked")

	answer, _ := n.runInBackground()
	n.awaitRequest(kubelet, "/debug/pprof/cmdline")
	n.write(n.env.Kubelet.TokenFile, testToken)
	n.expectFaults(answer().Failures)

	n.write(n.env.Kubelet.TokenFile, "unchecked")
	n.assignment.Run.Name, n.env.tuning.timeouts.Connect = "outlasted", 2*time.Second
	failures := n.run().Failures
	n.expectFaults(failures, fault(v1alpha2.ReasonTargetUnreachable, artifact.Kubelet))
	n.Expect(failures[0].Detail).To(ContainSubstring("while the API server is away"))
}
