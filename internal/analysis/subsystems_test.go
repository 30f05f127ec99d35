package analysis

import (
	"os"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

func TestClassify(t *testing.T) {
	const (
		kubelet = "k8s.io/kubernetes/pkg/kubelet"
		serve   = "net/http.(*conn).serve;"
		grpc    = "google.golang.org/grpc.(*Server).handleStream;"
		cri     = grpc + "k8s.io/cri-api/pkg/apis/runtime/v1."
		v2      = "github.com/containerd/containerd/v2/"
		crio    = "github.com/cri-o/cri-o/"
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
		{artifact.Containerd, cri + "_RuntimeService_ExecSync_Handler;" + v2 + "internal/cri/server.(*criService).execInternal", "probes"},
		{artifact.Containerd, "k8s.io/cri-streaming/pkg/streaming.(*server).serveExec;" + v2 + "internal/cri/server.(*criService).execInternal", "exec and port-forward"},
		{artifact.Containerd, v2 + "internal/cri/io.(*ExecIO).Attach.func2;io.Copy", "exec and port-forward"},
		{artifact.Containerd, v2 + "internal/cri/io.redirectLogs", "container logs"},
		{artifact.Containerd, v2 + "core/unpack.(*Unpacker).unpack;" + v2 + "core/metadata.(*snapshotter).Prepare", "image pulls"},
		{artifact.Containerd, v2 + "internal/cri/server.(*StatsCollector).collectLoop;github.com/containerd/ttrpc.(*Client).Call", "background stats"},
		{artifact.Containerd, cri + "_RuntimeService_ListContainerStats_Handler;" + v2 + "internal/cri/server.(*StatsCollector).GetUsageNanoCores", "container stats"},
		{artifact.Containerd, cri + "_RuntimeService_StreamContainers_Handler", "listing and status"},
		{artifact.Containerd, cri + "_RuntimeService_PodSandboxStatus_Handler;" + v2 + "internal/cri/server/podsandbox.(*Controller).Status", "listing and status"},
		{artifact.Containerd, v2 + "internal/cri/server/events.(*EventMonitor).Start.func1", "starting and stopping"},
		{artifact.Containerd, v2 + "internal/cri/server.(*criService).startContainerExitMonitor.func1;go.etcd.io/bbolt.(*DB).View", "starting and stopping"},
		{artifact.Containerd, v2 + "plugins/gc.(*gcScheduler).run", "snapshots and metadata"},
		{artifact.Containerd, v2 + "core/metadata.(*DB).GarbageCollect.func3;" + v2 + "plugins/snapshots/overlay.(*snapshotter).Cleanup", "snapshots and metadata"},
		{artifact.Containerd, "github.com/containerd/ttrpc.(*serviceSet).handle.func1;" + v2 + "core/events/exchange.(*Exchange).Forward", "events"},
		{artifact.Containerd, v2 + "core/runtime/v2.(*binary).Start.func2;io.Copy", "shims"},
		{artifact.CRIO, crio + "internal/oci.(*runtimeOCI).ExecSyncContainer.func2", "probes"},
		{artifact.CRIO, crio + "server.(*Server).handleExit;go.podman.io/storage.(*store).Unmount", "starting and stopping"},
		{artifact.CRIO, "go.podman.io/storage.(*store).Layers", "snapshots and metadata"},
		{artifact.CRIO, "go.podman.io/image/v5/copy.(*imageCopier).copyLayers.func1;go.podman.io/storage.(*store).PutLayer", "image pulls"},
	} {
		if got := classify(test.daemon, strings.Split(test.stack, ";")); got != test.want {
			t.Errorf("%s in %s is %q, want %q", test.stack, test.daemon, got, test.want)
		}
	}
}

// The profile is a minute of Debian's containerd 2.1 while pods started and stopped. It has all
// of the samples, without their addresses and line numbers. A report is useful with up to 15% as
// "other", but the bound is tighter, as the names of containerd 1 alone leave only 6%.
func TestLittleOfContainerd2sWorkIsOther(t *testing.T) {
	content, err := os.ReadFile("testdata/containerd-2.1-churn.pprof")
	must(t, err)
	p, err := profile.ParseData(content)
	must(t, err)

	subsystemOf, samples, total := classifierOf(artifact.Containerd).forOneProfile(p), map[Subsystem]int64{}, int64(0)
	for _, sample := range p.Sample {
		samples[subsystemOf(sample)] += sample.Value[0]
		total += sample.Value[0]
	}
	if samples[Other]*100 >= total*3 {
		t.Errorf("%d of %d samples are %q, want under 3%%", samples[Other], total, Other)
	}
	for subsystem, count := range samples {
		if count > samples[StartingAndStopping] {
			t.Errorf("%q has %d samples, want the most in %q, which has %d", subsystem, count, StartingAndStopping, samples[StartingAndStopping])
		}
	}
}

func TestFunctionsMayHaveAnyID(t *testing.T) {
	p := &profile.Profile{Function: []*profile.Function{
		{ID: 2, Name: "k8s.io/kubernetes/pkg/kubelet/pleg.(*GenericPLEG).Relist"},
		{ID: 1 << 63, Name: "k8s.io/kubernetes/pkg/kubelet/prober.(*worker).run"},
	}}
	subsystemOf := classifierOf(artifact.Kubelet).forOneProfile(p)
	for i, want := range []Subsystem{PLEG, Probes} {
		if got := subsystemOf(&profile.Sample{Location: []*profile.Location{{Line: []profile.Line{{Function: p.Function[i]}}}}}); got != want {
			t.Errorf("the function with the ID %d is in %s, want %s", p.Function[i].ID, got, want)
		}
	}
}
