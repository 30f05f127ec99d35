package faults

import "context"

// In these faults, systemd limits a daemon or keeps starting it.
var sickUnits = []Fault{kubeletQuota, runtimeTasks, kubeletMisconfigured, kubeletMemory}

var kubeletQuota = Fault{
	Name: "vm-kubelet-quota", Culprit: theKubelet, NeedsAgent: true,
	Stage: func(ctx context.Context, s *Scene) error {
		return inOrder(ctx, s.limitUnit("kubelet", "CPUQuota", "5%", ""), untilThrottled(s.unit("kubelet")))
	},
}

// runtimeTasks is a unit that may have just 4 more tasks than it has, which is too few for another shim.
var runtimeTasks = Fault{
	Name: "vm-runtime-tasks", Culprit: theRuntime, NeedsAgent: true,
	Stage: func(ctx context.Context, s *Scene) error {
		limit, err := s.output(ctx, `echo $(($(cat "$1") + 4))`, s.unit("containerd").file("pids.current"))
		if err != nil {
			return err
		}
		return s.startPodsBehind(s.limitUnit("containerd", "TasksMax", limit, "infinity"), s.app("search", idle), 1)(ctx)
	},
}

var kubeletMemory = Fault{
	Name: "vm-kubelet-memory", Culprit: theKubelet, NeedsAgent: true,
	Stage: func(ctx context.Context, s *Scene) error {
		return inOrder(ctx, s.outwaitAfterwards("(kubelet)"), s.limitUnit("kubelet", "MemoryMax", "16M", "infinity"), s.untilTrue("the kernel has killed it", `dmesg --since '20 seconds ago' | grep -q "Killed process .*(kubelet)"`))
	},
}

// kubeletMisconfigured is a kubelet that refuses its configuration at every start.
var kubeletMisconfigured = Fault{
	Name: "vm-kubelet-loop", Culprit: theKubelet, NeedsAgent: true,
	Stage: func(ctx context.Context, s *Scene) error {
		return inOrder(ctx, s.configureKubelet("imageGCHighThresholdPercent: 150"), s.untilRestarts("kubelet", "3"))
	},
}

func (s *Scene) untilRestarts(unit, count string) step {
	return s.untilTrue("systemd has restarted "+unit, `[ "$(systemctl show --value -p NRestarts "$1")" -ge "$2" ]`, unit, count)
}
