package faults

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// In these faults, the node or a part of it is starved.
var starvation = []Fault{unlimitedPod, hostProcess, throttledKubelet, memoryHog, oomKills}

// startNeighbour starts a pod that needs a little less CPU than it asked for, and so can be kept waiting.
func (s *Scene) startNeighbour(ctx context.Context) error {
	return s.program("pricing", "serve 15", resources(corev1.ResourceCPU, "200m", "")).start(1)(ctx)
}

var unlimitedPod = Fault{
	Name: "unlimited-pod", Culprit: podOf("Deployment/transcoder"),
	Stage: func(ctx context.Context, s *Scene) error {
		transcoder := s.program("transcoder", "spin", resources(corev1.ResourceCPU, "100m", ""))
		return inOrder(ctx, s.startNeighbour, transcoder.start(1), transcoder.untilLogged("ready"))
	},
}

var hostProcess = Fault{
	Name: "host-process", Culprit: named(v1alpha2.CulpritProcess, "backup"),
	Stage: func(ctx context.Context, s *Scene) error {
		return inOrder(ctx, s.startNeighbour, s.service("backup", "spin"))
	},
}

// throttledKubelet is a unit with CPUQuota=3%, which is about what an idle kubelet uses.
var throttledKubelet = Fault{
	Name: "throttled-kubelet", Culprit: theKubelet,
	Stage: func(ctx context.Context, s *Scene) error {
		unit := s.unit("kubelet")
		return inOrder(ctx, unit.create, unit.adopt("$(pidof kubelet)"), unit.limitCPU("3000"), untilThrottled(unit))
	},
}

// memoryHog is a pod with no limit that takes nearly all of what is left for pods, which is made little.
var memoryHog = Fault{
	Name: "memory-hog", Culprit: podOf("Deployment/graph-db"),
	Stage: func(ctx context.Context, s *Scene) error {
		limit := group{s, "/kubepods"}.file("memory.limit_in_bytes")
		if s.hasCgroupV2() {
			limit = group{s, "/kubepods"}.file("memory.max")
		}
		before, err := s.output(ctx, `cat "$1"`, limit)
		if err != nil {
			return err
		}
		graph := s.program("graph-db", "memory 940", resources(corev1.ResourceMemory, "64Mi", ""))
		return inOrder(ctx, s.change(`echo 1G >"$1"`, `echo "$2" >"$1"`, limit, before), graph.start(1), graph.untilLogged("ready"))
	},
}

var oomKills = Fault{
	Name: "oom-kills", Culprit: podOf("Deployment/recommender"),
	Stage: func(ctx context.Context, s *Scene) error {
		recommender := s.app("recommender", "sleep 1; exec dd if=/dev/zero of=/dev/null bs=128M count=1", resources(corev1.ResourceMemory, "48Mi", "48Mi"))
		return inOrder(ctx, recommender.deploy(1), recommender.untilRestarted(1, "OOMKilled"))
	},
}
