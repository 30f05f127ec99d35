package diagnosis

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

func TestWhatLeaksOrFills(t *testing.T) {
	level := func(now, limit int64) census.Level { return census.Level{Now: now, Limit: limit} }
	runScenes(t, []sceneTest{
		{"a disk that a pod fills", func(s *scene) {
			s.disk().Bytes.Now, s.disk().Holders = 93<<30, []census.Holder{{PodUID: "web-2", Path: "/scratch", Bytes: 40 << 30}}
		}, "DiskFull Pod shop/web-2", "/ has used 93% of its space, and shop/web-2 holds 40 GiB."},
		{"a deleted file that is still open", func(s *scene) {
			s.disk().Bytes.Now, s.disk().Holders = 93<<30, []census.Holder{{PID: s.process(census.Process{Name: "rsyslogd"}), Bytes: 40 << 30}}
		}, "DiskFull Process rsyslogd", ""},
		{"a disk that is nearly full of everything", func(s *scene) { s.disk().Bytes.Now = 93 << 30 }, "", ""},
		{"a disk that is full of everything", func(s *scene) { s.disk().Inodes.Now = 1e7 }, "DiskFull Mount /", "100% of its inodes"},
		{"a host folder that one pod mounts", func(s *scene) {
			s.workloads.Pods[5].HostPaths = []string{"/srv/spool"}
			s.disk().Inodes.Now, s.disk().Holders = 1e7, []census.Holder{{Path: "/srv/spool/new", Count: level(9e6, 0)}}
		}, "DiskFull Pod shop/web-5", "9,000,000 inodes"},
		{"the node's logs, which a collector mounts", func(s *scene) {
			s.workloads.Pods[5].HostPaths = []string{"/var/log"}
			s.disk().Bytes.Now, s.disk().Holders = 93<<30, []census.Holder{{Path: "/var/log/journal", Bytes: 50 << 30}}
		}, "DiskFull Mount /var/log/journal", ""},
		{"a volume that is well used", func(s *scene) {
			s.mount(census.FileSystem{Path: "/data", PodUID: "web-1", Bytes: level(95, 100), Holders: []census.Holder{{PodUID: "web-1", Bytes: 95}}})
		}, "", ""},

		{"a table that a pod fills", func(s *scene) {
			s.table(census.Tasks, level(31_000, 32_768), census.Holder{PodUID: "web-1", Count: level(28_000, 0)})
		},
			"TableFull Pod shop/web-1", "31,000 of its 32,768 tasks"},
		{"a table that all fill", func(s *scene) { s.table(census.TrackedConnections, level(99, 100)) }, "TableFull Kernel the.setting", ""},

		{"mounts under a folder", func(s *scene) {
			s.table(census.Mounts, level(3200, 1e5), census.Holder{Path: "/mnt/snap", Count: level(3000, 0)})
		}, "Leak Mount /mnt/snap", "3,000 mounts, 94%"},
		{"the runtime's mounts on a full node", func(s *scene) {
			s.copies("more", 220, nil)
			s.table(census.Mounts, level(2500, 1e5), census.Holder{Path: "/run/containerd", Count: census.Level{Now: 1500, Growth: 60}})
		}, "", ""},
		{"threads that keep growing", func(s *scene) {
			s.table(census.Tasks, level(3000, 4e6), census.Holder{PodUID: "web-1", Count: census.Level{Now: 2000, Growth: 200}})
		}, "Leak Pod shop/web-1", "gains 20 a second"},
		{"a large JVM", func(s *scene) {
			s.table(census.Tasks, level(3000, 4e6), census.Holder{PodUID: "web-1", Count: census.Level{Now: 2000, Growth: 3}})
		}, "", ""},
		{"a JVM that gains a few threads", func(s *scene) {
			s.table(census.Tasks, level(3000, 4e6), census.Holder{PodUID: "web-1", Count: census.Level{Now: 1200, Growth: 20}})
		}, "", ""},
		{"a broker with many files", func(s *scene) {
			s.table(census.OpenFiles, level(60_000, 1e9), census.Holder{PID: s.process(census.Process{Name: "java", PodUID: "web-1"}), Count: level(55_000, 0)})
		}, "", ""},
		{"mounts of several copies", func(s *scene) {
			s.table(census.Mounts, level(2000, 1e5), census.Holder{PodUID: "web-1", Count: level(900, 0)}, census.Holder{PodUID: "web-2", Count: level(800, 0)})
		}, "Leak Pod shop/web-1", "with 1 more like it, holds 1,700 mounts"},
		{"a proxy with many clients", func(s *scene) {
			holder := census.Holder{PID: s.process(census.Process{Name: "envoy", PodUID: "web-1"}), Count: level(70_000, 0)}
			s.table(census.Sockets, level(71_000, 0), holder)
			s.table(census.OpenFiles, level(75_000, 1e9), holder)
		}, "", ""},

		{"zombies, up to the pod's limit", func(s *scene) {
			s.process(census.Process{Name: "node", PodUID: "web-1", Zombies: level(1000, 0)})
			s.pods.Pods[1].Tasks = level(1010, 1024)
		}, "Zombies Pod shop/web-1", "1,000 zombie processes"},
		{"zombies of a program that has our name", func(s *scene) {
			s.process(census.Process{Name: "runner", Role: census.RoleRunner, PodUID: "web-1", Zombies: level(1000, 0)})
		}, "Zombies Pod shop/web-1", ""},
		{"threads at the limit of all pods", func(s *scene) {
			s.pods.Groups = []census.Group{{Path: "/kubepods", HoldsPods: true, Usage: census.Usage{Tasks: level(2000, 2000)}}}
			s.pod("indexer", func(cgroup *census.Pod, _ *census.Workload) { cgroup.Tasks.Now = 1940 })
		}, "TaskLimit Pod shop/indexer", "may have together"},
		{"a few zombies", func(s *scene) { s.process(census.Process{Name: "node", PodUID: "web-1", Zombies: level(12, 0)}) }, "", ""},
		{"threads at a pod's limit", func(s *scene) { s.pods.Pods[1].Tasks = level(1024, 1024) }, "TaskLimit Pod shop/web-1", "1,024 threads"},
		{"refusals that the cgroup of all pods counts too", func(s *scene) {
			s.pods.Groups = []census.Group{{Path: "/kubepods", HoldsPods: true, Usage: census.Usage{Tasks: level(45, 15000), RefusedForks: 9}}}
			s.pods.Pods[1].Tasks, s.pods.Pods[1].RefusedForks = census.Level{Now: 2, Growth: -498, Limit: 500}, 9
		}, "TaskLimit Pod shop/web-1", "had 500 threads"},
		{"descriptors at a daemon's limit", func(s *scene) { s.runtime().Files = level(1020, 1024) }, "FileLimit Daemon containerd", ""},
		{"a sandbox that may open nothing", func(s *scene) { s.process(census.Process{Name: "sshd", Files: level(5, 1)}) }, "", ""},
	})
}

func TestWhoStarvesTheNode(t *testing.T) {
	saturate := func(s *scene) {
		s.pods.Machine.IdleSeconds, s.pods.Node.CPUSeconds, s.kubelet().CPUWaitSeconds = 0.5, 39, 1.5
	}
	spinning := func(request, limit float64) func(*census.Pod, *census.Workload) {
		return func(cgroup *census.Pod, _ *census.Workload) {
			cgroup.CPUSeconds, cgroup.CPURequest, cgroup.CPULimit = 29, request, limit
		}
	}
	holding := func(limit int64) func(*census.Pod, *census.Workload) {
		return func(cgroup *census.Pod, _ *census.Workload) { cgroup.Memory = census.Level{Now: 9 << 30, Limit: limit} }
	}
	const uid = "0a1b2c3d-1111-2222-3333-444455556666"
	killed := func(s *scene, ago ...time.Duration) {
		s.pod("cache", func(cgroup *census.Pod, spec *census.Workload) {
			cgroup.UID, spec.UID, cgroup.Memory.Limit = uid, uid, 64<<20
		})
		s.logs.Kernel = &census.Log{}
		group := "/kubepods.slice/kubepods-pod" + strings.ReplaceAll(uid, "-", "_") + ".slice"
		for _, d := range ago {
			s.logs.Kernel.Lines = append(s.logs.Kernel.Lines, census.Line{Time: fake.Noon.Add(-d),
				Text: fmt.Sprintf("oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),oom_memcg=%s,task_memcg=%[1]s/cri-containerd-ab.scope,task=redis,pid=7,uid=0", group)})
		}
	}
	writing := func(s *scene) {
		s.pod("etl", func(cgroup *census.Pod, _ *census.Workload) { cgroup.IOBytes = 2 << 30 })
	}
	throttled := func(periods int64, seconds float64) func(*scene) {
		return func(s *scene) {
			s.pods.Groups = []census.Group{{Path: "/system.slice/kubelet.service", Daemons: []artifact.Daemon{artifact.Kubelet},
				Usage: census.Usage{CPULimit: 0.1, Periods: 100, ThrottledPeriods: periods, ThrottledSeconds: seconds}}}
		}
	}
	runScenes(t, []sceneTest{
		{"a pod with no CPU limit", func(s *scene) { saturate(s); s.pod("miner", spinning(0.1, 0)) }, "CPUHog Pod shop/miner", "2.80 cores more than it asked for, of the node's 4"},
		{"a pod that uses its request", func(s *scene) { saturate(s); s.pod("batch", spinning(3, 0)) }, "", ""},
		{"a pod that uses its limit", func(s *scene) { saturate(s); s.pod("batch", spinning(0.1, 3)) }, "", ""},
		{"a pod whose limit is beyond the node", func(s *scene) { saturate(s); s.pod("miner", spinning(0.1, 64)) }, "CPUHog Pod shop/miner", ""},
		{"a burst into idle CPUs", func(s *scene) {
			s.pods.Machine.IdleSeconds, s.kubelet().CPUWaitSeconds = 9, 0.5
			s.pod("batch", spinning(0.1, 0))
		}, "", ""},
		{"a burst that nobody waits for", func(s *scene) { saturate(s); s.kubelet().CPUWaitSeconds = 0; s.pod("batch", spinning(0.1, 0)) }, "", ""},
		{"a program outside the pods", func(s *scene) {
			saturate(s)
			for range 4 {
				s.process(census.Process{Name: "clamscan", Cgroup: "/system.slice/scan.service", CPUSeconds: 7})
			}
		}, "CPUHog Process clamscan", "in scan.service), with 3 more like it, runs outside any pod"},

		{"a pod with no memory limit", func(s *scene) { s.pods.Machine.Memory.Now = 15 << 30; s.pod("cache", holding(0)) }, "MemoryHog Pod shop/cache", "9 GiB more than it asked for"},
		{"a pod within its memory limit", func(s *scene) { s.pods.Machine.Memory.Now = 15 << 30; s.pod("cache", holding(9<<30)) }, "", ""},
		{"a pod whose memory limit is beyond the node", func(s *scene) { s.pods.Machine.Memory.Now = 15 << 30; s.pod("cache", holding(64<<30)) }, "MemoryHog Pod shop/cache", ""},
		{"a runtime that holds more than any pod", func(s *scene) {
			s.pods.Machine.Memory.Now, s.runtime().Memory.Now, s.pods.Pods[1].Memory.Now = 15<<30, 10<<30, 3<<30
		}, "MemoryHog Daemon containerd", "holds 10 GiB of the node's 16 GiB"},
		{"a runtime at its unit's limit on memory", func(s *scene) {
			s.pods.Groups = []census.Group{{Path: "/system.slice/containerd.service", Daemons: []artifact.Daemon{artifact.Containerd},
				Usage: census.Usage{Memory: census.Level{Now: 99 << 20, Limit: 100 << 20}}}}
		}, "DaemonMemoryLimit Daemon containerd", "a limit of 100 MiB"},
		{"a large pod with memory to spare", func(s *scene) { s.pod("cache", holding(0)) }, "", ""},

		{"repeated OOM kills", func(s *scene) { killed(s, 3*time.Minute, time.Minute, 5*time.Second) }, "OOMKills Pod shop/cache", "at its limit of 64 MiB: the kernel has killed its processes 3 times"},
		{"one OOM kill", func(s *scene) { killed(s, 5*time.Second) }, "", ""},
		{"OOM kills that have ceased", func(s *scene) { killed(s, 9*time.Minute, 8*time.Minute) }, "", ""},

		{"a pod that saturates the disk", func(s *scene) {
			writing(s)
			*s.disk().Device = census.Device{Name: "sda1", Operations: 9000, Bytes: 2 << 30, WaitSeconds: 90, BusySeconds: 10}
		},
			"IOHog Pod shop/etl", "sda1 is saturated"},
		{"a pod that writes to its own volume, beside a slow disk", func(s *scene) {
			writing(s)
			*s.disk().Device = census.Device{Name: "sda1", Operations: 100, Bytes: 1 << 20, WaitSeconds: 90, BusySeconds: 10}
		}, "SlowDisk Device sda1", ""},
		{"a pod that writes to a fast disk", writing, "", ""},

		{"a throttled kubelet", throttled(80, 6), "DaemonThrottled Daemon kubelet", "a CPU limit of 0.10 cores"},
		{"a kubelet that is throttled now and then", throttled(3, 0.1), "", ""},
	})
}

func TestWhenADaemonIsAtFaultItself(t *testing.T) {
	started := func(s *scene, secondsAgo ...time.Duration) {
		log := &census.Log{}
		for _, ago := range secondsAgo {
			log.Lines = append(log.Lines, census.Line{Time: fake.Noon.Add(-ago * time.Second), Text: `I0101 server.go:529] "Kubelet version" kubeletVersion="v1.34.3"`})
		}
		s.processes.Daemons[0].Lives, s.logs.Daemons = 2, map[artifact.Daemon]*census.Log{artifact.Kubelet: log}
	}
	locked := func(s *scene) {
		s.dumps[artifact.Kubelet] += fake.Dump(500, 8, "sync.Mutex.Lock", "k8s.io/kubernetes/pkg/kubelet/status.(*manager).Set;sync.(*Mutex).Lock")
	}
	runScenes(t, []sceneTest{
		{"a restart loop", func(s *scene) { s.processes.Daemons[0].Lives = 4 }, "DaemonRestarts Daemon kubelet", "ended 3 times in 10 s"},
		{"a restart loop at systemd's pace", func(s *scene) { started(s, 30, 15, -1) }, "DaemonRestarts Daemon kubelet", "ended 3 times in 2 minutes"},
		{"such a loop between an end and a start", func(s *scene) {
			started(s, 30, 15)
			s.processes.Daemons[0] = census.Daemon{Name: artifact.Kubelet, Lives: 1}
		},
			"DaemonRestarts Daemon kubelet", "ended 3 times"},
		{"a restart after some long ago", func(s *scene) { started(s, 500, 400, -1) }, "", ""},
		{"one restart", func(s *scene) { s.processes.Daemons[0].Lives = 2 }, "", ""},
		{"a lock", locked, "DaemonDeadlock Daemon kubelet", "8 goroutines waited for it in status.(*manager).Set"},
		{"a line at a lock, under load", func(s *scene) { locked(s); s.kubelet().CPUSeconds = 9 }, "", ""},
		{"a lock that is held over a call to the runtime", func(s *scene) { locked(s); s.waits("RemoveContainer") }, "RuntimeUnanswered Daemon containerd", ""},
		{"a leak of goroutines", func(s *scene) {
			s.dumps[artifact.Containerd] = fake.Dump(1, 4000, "chan receive", "example.com/fifo.open")
		}, "DaemonLeak Daemon containerd", "4,000 goroutines in fifo.open"},
		{"a leak of memory", func(s *scene) { s.files["kubelet-heap.pprof"] = fake.Heap(fake.Values{fake.Stats: 3000}) }, "DaemonLeak Daemon kubelet", "2.9 GiB of heap for container stats"},
	})
}
