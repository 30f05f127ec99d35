package diagnosis

import (
	"fmt"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

func TestWhoHoldsUpAToolOrACall(t *testing.T) {
	ipam := func(p census.Process) census.Process {
		p.Parent, p.Role, p.Command = runtimePID, census.RoleTool, &census.Command{Program: "/opt/cni/bin/host-local", CNI: "ADD"}
		return p
	}
	waitsForLock := func(s *scene, holder int) {
		s.process(ipam(census.Process{Lock: &census.LockWait{Holder: holder, Path: "/var/lib/cni/lock"}}))
	}
	atGate := ipam(census.Process{State: "D", StateHeld: true, WaitsIn: "fanotify_handle_event"})
	sandboxesTake := func(s *scene, seconds float64) {
		s.calls("run_podsandbox", 2, 0)
		s.counters[fmt.Sprintf("%s_sum{operation_type=%q}", evidence.MetricRuntime, "run_podsandbox")] = 2 * seconds
		s.process(ipam(census.Process{AgeSeconds: 2}))
	}
	publishes := func(s *scene) {
		s.dumps[artifact.Kubelet] += fake.Dump(50, 1, "select", "main.work;github.com/container-storage-interface/spec/lib/go/csi.(*nodeClient).NodePublishVolume;google.golang.org/grpc.Invoke")
	}
	plugin := func(s *scene, pod, socket string) {
		s.pod(pod, nil)
		kubelet := &s.processes.Daemons[0]
		kubelet.Plugins = append(kubelet.Plugins, census.Peer{PID: s.process(census.Process{Name: "driver", PodUID: pod}), Address: socket})
	}
	runScenes(t, []sceneTest{
		{"a pod that holds a plugin's lock", func(s *scene) { waitsForLock(s, s.process(census.Process{Name: "audit", PodUID: "web-3"})) },
			"HeldLock Pod shop/web-3", "holds the lock on /var/lib/cni/lock, and host-local"},
		{"a program that runs under flock", func(s *scene) {
			flock := s.process(census.Process{Name: "flock"})
			s.process(census.Process{Name: "backup", Parent: flock})
			waitsForLock(s, flock)
		}, "HeldLock Process backup", ""},
		{"a lock that a stuck plugin holds", func(s *scene) { waitsForLock(s, s.process(ipam(census.Process{}))) }, "StuckPlugin Plugin host-local", ""},
		{"a lock whose taker has ended", func(s *scene) { waitsForLock(s, 9) }, "StuckPlugin Plugin host-local", ""},
		{"a runtime that waits for a lock", func(s *scene) {
			podman := s.process(census.Process{Name: "podman"})
			s.runtime().Lock = &census.LockWait{Holder: podman}
		}, "HeldLock Process podman", "holds the lock on a file, and containerd"},

		{"a scanner that does not answer", func(s *scene) {
			s.process(atGate)
			s.process(census.Process{Name: "scanner", VetsFiles: true})
		}, "FileGate Process scanner", "waits for its permission"},
		{"one of two scanners", func(s *scene) {
			s.process(atGate)
			s.process(census.Process{Name: "scanner", VetsFiles: true})
			s.process(census.Process{Name: "fapolicyd", VetsFiles: true})
		}, "StuckPlugin Plugin host-local", ""},
		{"a scanner that answers", func(s *scene) { s.process(census.Process{Name: "scanner", VetsFiles: true}) }, "", ""},

		{"a slow plugin", func(s *scene) { sandboxesTake(s, 6) }, "SlowTool Plugin host-local", "run_podsandbox takes 6"},
		{"a plugin of ordinary speed", func(s *scene) { sandboxesTake(s, 2) }, "", ""},
		{"a slow plugin on a full node", func(s *scene) {
			sandboxesTake(s, 6)
			s.copies("more", 100, nil)
			s.kubelet().CPUSeconds = 3
		}, "SlowTool Plugin host-local", ""},
		{"plugins that take turns on a busy node", func(s *scene) {
			sandboxesTake(s, 6)
			s.runtime().ChildCPUSeconds = 8
		}, "", ""},

		{"a CSI driver beside a device plugin", func(s *scene) {
			publishes(s)
			plugin(s, "gpu", "/var/lib/kubelet/device-plugins/gpu.sock")
			plugin(s, "disks", "/csi/csi.sock")
		}, "StuckDriver Pod shop/disks", "has not answered the kubelet's NodePublishVolume"},
		{"one of two CSI drivers", func(s *scene) {
			publishes(s)
			plugin(s, "shares", "/csi/csi.sock")
			plugin(s, "disks", "/csi/csi.sock")
		}, "StuckDriver Plugin CSI driver", "A CSI driver has not answered"},
		{"a driver that formats a volume", func(s *scene) {
			s.dumps[artifact.Kubelet] += fake.Dump(50, 1, "select", "main.work;example.com/csi.(*nodeClient).NodeStageVolume")
		}, "", ""},
		{"a driver that is only connected", func(s *scene) { plugin(s, "disks", "/csi/csi.sock") }, "", ""},
	})
}
