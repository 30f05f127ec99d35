package faults

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// In these faults, the VM's kernel runs out of something, or loses the time.
var kernelLimits = []Fault{allPIDs, allFiles, allWatches, allConnections, clockAhead, clockBehind, allMemory, memoryTakenByService}

// allPIDs is a workload whose threads leave the node a few hundred. systemd lets each container have only 15% of the usual limit, so it takes two.
var allPIDs = Fault{
	Name: "vm-pids", Culprit: podOf("Deployment/crawler"),
	Stage: func(ctx context.Context, s *Scene) error {
		return inOrder(ctx, s.program("crawler", "threads 1800").start(2), s.untilTasks("3800"), s.sysctl("kernel.threads-max", "4400"))
	},
}

func (s *Scene) untilTasks(count string) step {
	return s.untilTrue("there are "+count+" tasks", `IFS=' /' read -r _ _ _ _ tasks _ </proc/loadavg; echo "$tasks" >&2; [ "$tasks" -ge "$1" ]`, count)
}

// allFiles is a pod that opens sockets until the whole kernel has no more. Only root's own processes may pass that limit.
var allFiles = Fault{
	Name: "vm-files", Culprit: podOf("Deployment/broker"), NeedsAgent: true,
	Stage: func(ctx context.Context, s *Scene) error {
		broker := s.program("broker", "descriptors 65536")
		return inOrder(ctx, s.outwaitAfterwards("file-max limit"), s.sysctl("fs.file-max", "20000"), broker.start(1), broker.untilLogged("ready"))
	},
}

// allWatches is a pod that runs as root, and so takes the inotify watches that the kubelet needs. The limit is the default of older kernels.
var allWatches = Fault{
	Name: "vm-inotify", Culprit: podOf("Deployment/dev-server"),
	Stage: func(ctx context.Context, s *Scene) error {
		server := s.program("dev-server", "watches 8192 /dev/shm")
		return inOrder(ctx, s.sysctl("fs.inotify.max_user_watches", "8192"), server.start(1), server.untilLogged("ready"))
	},
}

// allConnections is a pod that sends to one port of its node after another, behind a firewall that tracks connections as kube-proxy's does.
var allConnections = Fault{
	Name: "vm-conntrack", Culprit: podOf("Deployment/scanner"),
	Stage: func(ctx context.Context, s *Scene) error {
		const firewall = "table inet firewall { chain input { type filter hook input priority 0; ct state established accept; udp dport 20000-59999 accept; }; }"
		scanner := s.program("scanner", "datagrams $(NODE)", func(p *corev1.PodSpec) {
			p.Containers[0].Env = []corev1.EnvVar{{Name: "NODE", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.hostIP"}}}}
		})
		return inOrder(ctx, s.outwaitAfterwards("table full"), s.inVM(`nft "$1"`, `nft delete table inet firewall`, firewall), s.sysctl("net.netfilter.nf_conntrack_max", "4096"), scanner.start(1),
			s.untilTrue("the table is full", `[ "$(cat /proc/sys/net/netfilter/nf_conntrack_count)" -ge 4090 ]`))
	},
}

var (
	clockAhead  = Fault{Name: "vm-clock-ahead", Culprit: named(v1alpha2.CulpritKernel, "clock"), Stage: clockJumps(3 * time.Hour)}
	clockBehind = Fault{Name: "vm-clock-behind", Culprit: named(v1alpha2.CulpritKernel, "clock"), Stage: clockJumps(-20 * time.Minute)}
)

func clockJumps(by time.Duration) func(context.Context, *Scene) error {
	return func(ctx context.Context, s *Scene) error {
		const set = `date -s "@$(($(date +%s) + $1))"`
		return s.inVM(set, `set -- "-($1)"; `+set, fmt.Sprint(by.Seconds()))(ctx)
	}
}

// allMemory is a pod with no limit that takes more memory than the node has, at every start.
var allMemory = Fault{
	Name: "vm-node-oom", Culprit: podNamed("importer-*"),
	Stage: func(ctx context.Context, s *Scene) error {
		importer := s.program("importer", "memory 4096", resources(corev1.ResourceMemory, "64Mi", ""))
		return inOrder(ctx, s.rebootAfterwards, s.configureKubelet("evictionHard: {memory.available: 0%}"), s.cluster.VM().AwaitReady, importer.deploy(1),
			s.untilTrue("the kernel has killed it", `dmesg | grep -q 'Out of memory: Killed process .*(importer)'`))
	},
}

// memoryTakenByService is a service that the kernel spares, so that it kills a pod which is within its limit.
var memoryTakenByService = Fault{
	Name: "vm-service-oom", Culprit: named(v1alpha2.CulpritProcess, "scanner-agent"),
	Stage: func(ctx context.Context, s *Scene) error {
		thumbnails := s.program("thumbnails", "memory 950", resources(corev1.ResourceMemory, "1Gi", "1Gi"))
		return inOrder(ctx, s.rebootAfterwards, s.configureKubelet("evictionHard: {memory.available: 0%}"), s.cluster.VM().AwaitReady,
			s.runUnit("scanner-agent", "memory 1300", "--property=OOMScoreAdjust=-1000"), thumbnails.deploy(1),
			s.untilTrue("the kernel has killed a pod", `dmesg | grep -q 'Out of memory: Killed process'`))
	},
}
