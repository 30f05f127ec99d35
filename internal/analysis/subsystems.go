package analysis

import (
	"slices"
	"strings"
	"sync"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Subsystem is a part of a daemon, named by what it does.
type Subsystem string

// Other holds the stacks that no rule matches.
const Other Subsystem = "other"

// PLEG is the part of the kubelet that learns of changes to containers.
const PLEG Subsystem = "PLEG"

// The subsystems that the rules for causes ask about.
const (
	Probes              Subsystem = "probes"
	ContainerStats      Subsystem = "container stats"
	ContainerLogs       Subsystem = "container logs"
	Exec                Subsystem = "exec and port-forward"
	Volumes             Subsystem = "volumes"
	ImagePulls          Subsystem = "image pulls"
	PodSync             Subsystem = "pod sync"
	StartingAndStopping Subsystem = "starting and stopping"
	ListingAndStatus    Subsystem = "listing and status"
	Snapshots           Subsystem = "snapshots and metadata"
	Shims               Subsystem = "shims"
	Metrics             Subsystem = "metrics"
	ServingHTTP         Subsystem = "serving HTTP"
	GRPC                Subsystem = "gRPC"
)

// rule gives a subsystem the stacks in which some function's name contains one of the marks.
type rule struct {
	subsystem Subsystem
	marks     []string
}

// A stack belongs to the first rule that matches it, so purposes come before the
// libraries that serve many purposes. A mark that starts with ^ must start the name.
var (
	firstRules = []rule{
		{"garbage collection", []string{"^runtime.gcBgMarkWorker", "^runtime.gcAssistAlloc", "^runtime.bgsweep", "^runtime.bgscavenge", "^runtime.gcStart"}},
		{"profiling", []string{"^runtime/pprof.", "^net/http/pprof.", "^runtime/trace."}},
	}
	kubeletRules = []rule{
		{PLEG, []string{"/kubelet/pleg."}},
		{Probes, []string{"/kubelet/prober.", "kubernetes/pkg/probe"}},
		{ContainerStats, []string{"google/cadvisor/", "/kubelet/cadvisor.", "/kubelet/stats.", "/kubelet/server/stats.", "/kubelet/metrics/collectors."}},
		{ContainerLogs, []string{"/kubelet/logs.", "cri-client/pkg/logs.", "(*Server).getContainerLogs"}},
		{Exec, []string{"/kubelet/server.proxyStream", "(*Server).getExec", "(*Server).getAttach", "(*Server).getPortForward", "apimachinery/pkg/util/proxy."}},
		{Volumes, []string{"/kubelet/volumemanager", "kubernetes/pkg/volume", "k8s.io/mount-utils."}},
		{ImagePulls, []string{"/kubelet/images.(*imageManager)", "ImagePuller)", "/kubelet/images/pullmanager."}},
		{"image and container cleanup", []string{"(*realImageGCManager)", "(*containerGC)", "(*Kubelet).HandlePodCleanups"}},
		{"eviction", []string{"/kubelet/eviction."}},
		{PodSync, []string{"(*podWorkers)", "(*Kubelet).syncLoop", "/kubelet/config."}},
		{"status updates", []string{"/kubelet/status.", "/kubelet/nodestatus.", "(*Kubelet).syncNodeStatus", "(*Kubelet).updateRuntimeUp", "apimachinery/lease."}},
		{"cgroups and devices", []string{"/kubelet/cm.", "/kubelet/cm/", "/kubelet/pluginmanager", "/kubelet/apis/podresources."}},
	}
	// The CRI's generated handlers have the same names in every runtime and version. The other marks are
	// for goroutines that work apart from a request, whose stacks do not show who started them.
	runtimeRules = []rule{
		{ImagePulls, []string{
			"_PullImage_Handler", ").PullImage", "/remotes/docker.", "/remotes.Fetch", "/diff/apply.", "/unpack.(*Unpacker)", "/transfer/local.",
			"containerd/v2/pkg/archive", "ProgressReporter)", "zstd.(*Decoder)",
			"/image/v5/copy.", "/storage/pkg/archive.", "/storage/pkg/chunked", "pgzip.(*Reader)", "/tar-split/tar/asm.",
		}},
		// No client asks for these, so they are kept apart from the stats that can be a flood of requests.
		{"background stats", []string{"(*StatsCollector).collect", "(*StatsServer).updateLoop"}},
		{ContainerStats, []string{"Stats_Handler", "PodSandboxMetrics_Handler", "_ImageFsInfo_Handler", "(*snapshotsSyncer)", "/metrics/cgroups", "(*StatsServer)"}},
		{Probes, []string{"_ExecSync_Handler", ").ExecSync"}},
		{Exec, []string{
			"_Exec_Handler", "_Attach_Handler", "_PortForward_Handler", ").execInternal", "(*ExecIO)", "/client.(*process).Wait",
			"/cri/streaming", "k8s.io/cri-streaming/", "moby/spdystream", ").portForward", ").PortForwardContainer", ").ExecContainer",
		}},
		{ContainerLogs, []string{"/cri/io.", "_ReopenContainerLog_Handler"}},
		{"pod networking", []string{"containernetworking/", "containerd/go-cni.", "/netns.newNS", "(*cniNetConfSyncer)", "cri-o/ocicni/", "cri-o/internal/hostport."}},
		{"NRI plugins", []string{"containerd/nri/pkg/"}},
		{StartingAndStopping, []string{
			"_RunPodSandbox_Handler", "_StopPodSandbox_Handler", "_RemovePodSandbox_Handler", "_CreateContainer_Handler", "_StartContainer_Handler",
			"_StopContainer_Handler", "_RemoveContainer_Handler",
			"(*eventMonitor)", "(*EventMonitor)", "ExitMonitor", ").waitSandboxExit", ").WaitSandbox", "/client.(*task).Wait",
			"(*Server).monitorExits", "(*Server).handleExit", ").StopLoopForContainer", "(*runtimeOCI).CreateContainer",
		}},
		{ListingAndStatus, []string{"Service_List", "Service_Stream", "Status_Handler", "_Version_Handler"}},
		{Snapshots, []string{
			"containerd/snapshots", "containerd/metadata.", "/gc/scheduler.", "go.etcd.io/bbolt.",
			"/v2/core/snapshots", "/v2/plugins/snapshots", "/v2/core/metadata", "/v2/plugins/gc.", "/v2/core/mount",
			"containers/storage", "go.podman.io/storage",
		}},
		{"events", []string{"/events/exchange.", "docker/go-events.", "/internal/eventq.", "_GetContainerEvents_Handler", "(*Server).broadcastEvents"}},
		{Shims, []string{"containerd/ttrpc.", "containerd/fifo.", "containerd/runtime/v2.", "/v2/core/runtime/v2.", ").probeMonitorProcesses"}},
	}
	lastRules = []rule{
		{Metrics, []string{"prometheus.(*Registry).Gather", "promhttp.HandlerFor", "prometheus/common/expfmt."}},
		{"logging", []string{"k8s.io/klog/", "sirupsen/logrus."}},
		{ServingHTTP, []string{"^net/http.(*conn).serve", "^net/http.(*http2serverConn)", "^net/http.(*connReader)"}},
		{"API client", []string{"k8s.io/client-go/", "http2.(*ClientConn)", "http2.(*clientStream)", "apimachinery/pkg/watch."}},
		{GRPC, []string{"google.golang.org/grpc"}},
		{"Go scheduler", []string{"^runtime.schedule", "^runtime.mcall", "^runtime.mstart"}},
	}

	kubeletClassifier = newClassifier(kubeletRules)
	runtimeClassifier = newClassifier(runtimeRules)
)

type classifier struct {
	rules []rule
	// ranks remembers rank's answers, as a fleet's profiles repeat a few thousand names.
	ranks     map[string]int
	ranksLock sync.RWMutex
}

const unranked = -1

func newClassifier(own []rule) *classifier {
	return &classifier{rules: slices.Concat(firstRules, own, lastRules), ranks: map[string]int{}}
}

func classifierOf(daemon artifact.Daemon) *classifier {
	if daemon == artifact.Kubelet {
		return kubeletClassifier
	}
	return runtimeClassifier
}

func classify(daemon artifact.Daemon, functions []string) Subsystem {
	c := classifierOf(daemon)
	best := len(c.rules)
	for _, function := range functions {
		best = min(best, c.rank(function))
	}
	return c.subsystem(best)
}

// forOneProfile is classify for samples. They share their functions, so it ranks each only once.
func (c *classifier) forOneProfile(p *profile.Profile) func(*profile.Sample) Subsystem {
	// Go numbers a profile's functions from 1. The format allows any ID, and a higher one is just not remembered.
	ranks := slices.Repeat([]int{unranked}, len(p.Function)+1)
	rankOf := func(f *profile.Function) int {
		if f.ID >= uint64(len(ranks)) {
			return c.rank(f.Name)
		}
		if ranks[f.ID] == unranked {
			ranks[f.ID] = c.rank(f.Name)
		}
		return ranks[f.ID]
	}
	return func(sample *profile.Sample) Subsystem {
		best := len(c.rules)
		for _, location := range sample.Location {
			for _, line := range location.Line {
				best = min(best, rankOf(line.Function))
			}
		}
		return c.subsystem(best)
	}
}

func (c *classifier) subsystem(rank int) Subsystem {
	if rank == len(c.rules) {
		return Other
	}
	return c.rules[rank].subsystem
}

// rank returns the index of the first rule that matches a function, or the number of rules.
func (c *classifier) rank(function string) int {
	c.ranksLock.RLock()
	rank, known := c.ranks[function]
	c.ranksLock.RUnlock()
	if known {
		return rank
	}
	rank = slices.IndexFunc(c.rules, func(r rule) bool {
		return slices.ContainsFunc(r.marks, func(mark string) bool { return matches(function, mark) })
	})
	if rank < 0 {
		rank = len(c.rules)
	}
	c.ranksLock.Lock()
	defer c.ranksLock.Unlock()
	c.ranks[function] = rank
	return rank
}

func matches(function, mark string) bool {
	if prefix, anchored := strings.CutPrefix(mark, "^"); anchored {
		return strings.HasPrefix(function, prefix)
	}
	// The type arguments of a generic function name packages that it has nothing to do with.
	function, _, _ = strings.Cut(function, "[")
	return strings.Contains(function, mark)
}
