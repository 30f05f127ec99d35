package analysis

import (
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

func TestClassify(t *testing.T) {
	const (
		kubelet = "k8s.io/kubernetes/pkg/kubelet"
		serve   = "net/http.(*conn).serve;"
		grpc    = "google.golang.org/grpc.(*Server).handleStream;"
		cri     = grpc + "k8s.io/cri-api/pkg/apis/runtime/v1."
	)
	for _, test := range []struct {
		daemon artifact.Daemon
		stack  string
		want   Subsystem
	}{
		{artifact.Kubelet, kubelet + "/pleg.(*GenericPLEG).Relist;google.golang.org/grpc.(*ClientConn).Invoke", "PLEG"},
		{artifact.Kubelet, kubelet + "/pleg.(*GenericPLEG).Relist;runtime.mallocgc;runtime.gcAssistAlloc", "garbage collection"},
		{artifact.Kubelet, "github.com/google/cadvisor/manager.(*containerData).housekeeping", "container stats"},
		{artifact.Kubelet, serve + kubelet + "/server.(*Server).getContainerLogs", "container logs"},
		{artifact.Kubelet, serve + "github.com/prometheus/client_golang/prometheus.(*Registry).Gather", "metrics"},
		{artifact.Kubelet, serve + kubelet + "/server.(*Server).getPods", "serving HTTP"},
		{artifact.Kubelet, kubelet + ".(*podWorkers).podWorkerLoop;k8s.io/klog/v2.InfoS", "pod sync"},
		{artifact.Kubelet, kubelet + ".(*podWorkers).podWorkerLoop;" + kubelet + "/volumemanager.(*volumeManager).WaitForAttachAndMount", "volumes"},
		{artifact.Kubelet, kubelet + ".(*podWorkers).podWorkerLoop;" + kubelet + "/images.(*imageManager).EnsureImageExists", "image pulls"},
		{artifact.Kubelet, "slices.Sort[go.shape.*" + kubelet + "/pleg.podRecord]", Other},
		{artifact.Kubelet, "k8s.io/apimachinery/pkg/runtime.schedule", Other},
		{artifact.CRIO, cri + "_ImageService_PullImage_Handler", "image pulls"},
		{artifact.CRIO, cri + "_RuntimeService_ListContainerStats_Handler", "container stats"},
		{artifact.Containerd, cri + "_RuntimeService_ListContainers_Handler", "listing and status"},
		{artifact.Containerd, cri + "_RuntimeService_RunPodSandbox_Handler;github.com/containerd/go-cni.(*libcni).Setup", "pod networking"},
		{artifact.Containerd, grpc + "syscall.Write", "gRPC"},
	} {
		if got := classify(test.daemon, strings.Split(test.stack, ";")); got != test.want {
			t.Errorf("%s in %s is %q, want %q", test.stack, test.daemon, got, test.want)
		}
	}
}
