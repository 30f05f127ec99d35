package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/runner/reader"
)

// kubelet stands in for one node's. It marks the reader pods as started, and answers the
// API server's exec with the runner's own code, and its port-forward with the suite's MinIO.
type kubelet struct {
	// dir is the node's host directory.
	dir string

	mu    sync.Mutex
	state corev1.ContainerState
	pods  map[string]corev1.Pod
}

func startKubelet(ctx context.Context, node string) *kubelet {
	k := &kubelet{
		dir:   filepath.Join(GinkgoT().TempDir(), hostPath),
		state: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, pods: map[string]corev1.Pod{},
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/exec/", k.exec)
	routes.HandleFunc("/portForward/", forward)
	listener := httptest.NewTLSServer(routes)
	DeferCleanup(listener.Close)
	create(ctx, &corev1.Node{ObjectMeta: named("", node), Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(listener.Listener.Addr().(*net.TCPAddr).Port)}},
	}})

	life, stop := context.WithCancel(context.Background())
	DeferCleanup(stop)
	go wait.UntilWithContext(life, func(ctx context.Context) {
		var list corev1.PodList
		_ = api.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{"spec.nodeName": node, "status.phase": "Pending"})
		k.mu.Lock()
		defer k.mu.Unlock()
		for _, pod := range list.Items {
			k.pods[pod.Name] = *pod.DeepCopy()
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, State: k.state}}
			if k.state.Running != nil {
				pod.Status.Phase = corev1.PodRunning
			}
			_ = api.Status().Update(ctx, &pod) // The pod may be gone, and otherwise comes round again.
		}
	}, 25*time.Millisecond)
	return k
}

// keepWaiting has the node's pods never start.
func (k *kubelet) keepWaiting(reason string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.state = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
}

// seen returns every pod that the node has been given.
func (k *kubelet) seen() (pods []corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, pod := range k.pods {
		pods = append(pods, pod)
	}
	return pods
}

func expectNoPods(ctx context.Context) {
	GinkgoHelper()
	var list corev1.PodList
	Expect(api.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
	Expect(list.Items).To(BeEmpty())
}

// upgrade yields a connection's streams until the client closes it.
func upgrade(w http.ResponseWriter, r *http.Request, protocol string, serve func(httpstream.Stream)) {
	if _, err := httpstream.Handshake(r, w, []string{protocol}); err != nil {
		return
	}
	connection := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			serve(stream)
		}()
		return nil
	})
	if connection != nil {
		<-connection.CloseChan()
	}
}

func (k *kubelet) exec(w http.ResponseWriter, r *http.Request) {
	stdout, stderr := make(chan httpstream.Stream, 1), make(chan httpstream.Stream, 1)
	command := r.URL.Query()["command"]
	upgrade(w, r, "v4.channel.k8s.io", func(stream httpstream.Stream) {
		switch stream.Headers().Get(corev1.StreamType) {
		case corev1.StreamTypeStdout:
			stdout <- stream
		case corev1.StreamTypeStderr:
			stderr <- stream
		case corev1.StreamTypeError:
			out, errOut, status := <-stdout, <-stderr, metav1.Status{Status: metav1.StatusSuccess}
			read := reader.Command(k.dir)
			read.SetArgs(command[len([]string{"runner", "read"}):])
			read.SetOut(out)
			read.SilenceErrors, read.SilenceUsage = true, true
			if err := read.Execute(); err != nil {
				fmt.Fprintln(errOut, err)
				status = metav1.Status{Status: metav1.StatusFailure, Message: "exit 1"}
			}
			_ = json.NewEncoder(stream).Encode(status) // The client may have left.
			out.Close()
			errOut.Close()
			stream.Close()
		}
	})
}

func forward(w http.ResponseWriter, r *http.Request) {
	upgrade(w, r, "portforward.k8s.io", func(stream httpstream.Stream) {
		defer stream.Close()
		if stream.Headers().Get(corev1.StreamType) != corev1.StreamTypeData || "127.0.0.1:"+stream.Headers().Get(corev1.PortHeader) != server.Address {
			return
		}
		if store, err := net.Dial("tcp", server.Address); err == nil {
			go func() {
				_, _ = io.Copy(store, stream) // Either side may hang up.
				store.Close()
			}()
			_, _ = io.Copy(stream, store)
		}
	})
}
