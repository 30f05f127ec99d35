package diagnosis

import (
	"fmt"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

func probed(kind census.ProbeType, purpose string, period int) func(*census.Pod, *census.Workload) {
	return func(_ *census.Pod, spec *census.Workload) {
		spec.Containers[0].Probes = []census.Probe{{Purpose: purpose, Type: kind, PeriodSeconds: period, Runs: int64(10 / period)}}
	}
}

func logging(bytesPerSecond int64) func(*census.Pod, *census.Workload) {
	return func(cgroup *census.Pod, _ *census.Workload) {
		cgroup.LogBytes = map[string]int64{"app": 10 * bytesPerSecond}
	}
}

// young is a pod that came a minute before the window's end. It runs unless it has a reason to wait.
func young(restarts int64, waiting string) func(*census.Pod, *census.Workload) {
	return func(_ *census.Pod, spec *census.Workload) {
		spec.Arrived = sceneEnd.Add(-time.Minute)
		spec.Containers[0] = census.WorkloadContainer{Name: "app", Restarts: census.Level{Now: restarts}, Running: waiting == "", Waiting: waiting}
	}
}

func restarting(ever, inWindow int64) func(*census.Pod, *census.Workload) {
	return func(_ *census.Pod, spec *census.Workload) {
		spec.Containers[0].Restarts = census.Level{Now: ever, Growth: inWindow}
	}
}

func TestWhoMakesTheDaemonsWork(t *testing.T) {
	const (
		copying = "github.com/containerd/containerd/pkg/cri/io.redirectLogs"
		listing = "k8s.io/cri-api/pkg/apis/runtime/v1._RuntimeService_ListContainers_Handler"
		walking = "k8s.io/kubernetes/pkg/volume/util/fs.DiskUsage"
	)
	brief := func(cgroup *census.Pod, _ *census.Workload) {
		cgroup.Appeared, cgroup.Vanished = fake.Noon, fake.Noon.Add(4*time.Second)
	}
	finished := func(_ *census.Pod, spec *census.Workload) {
		spec.Phase, spec.Arrived = "Succeeded", fake.Noon.Add(-20*time.Second)
		spec.Containers[0] = census.WorkloadContainer{LastExit: &census.Exit{Time: spec.Arrived.Add(6 * time.Second)}}
	}
	flooded := func(s *scene, clients ...census.Peer) {
		s.counters[`kubelet_http_requests_total{path="stats"}`] = 600
		s.profile(artifact.Kubelet, fake.Values{fake.Stats: 0.3})
		s.processes.Daemons[0].Clients = append([]census.Peer{{Address: "192.0.2.1", Open: 1, Seen: 1, ReceivedBytes: 300}}, clients...)
	}
	manyRuns := func(s *scene, clients ...census.Peer) {
		for path, count := range map[string]float64{"debug": 80, "metrics": 30, "pods": 30} {
			s.counters[`kubelet_http_requests_total{path="`+path+`"}`] = count
		}
		s.profile(artifact.Kubelet, fake.Values{fake.Stats: 0.3})
		s.processes.Daemons[0].Clients = clients
	}
	manyFiles := func(s *scene) {
		s.disk().Holders = []census.Holder{{PodUID: "web-3", Path: "/cache", Count: census.Level{Now: 50_000}, AtLeast: true}}
	}
	runScenes(t, []sceneTest{
		{"a busy, healthy node", func(*scene) {}, "", ""},

		{"exec probes over many pods", func(s *scene) { s.copies("db", 9, probed(census.ExecProbe, "Liveness", 1)) },
			"ProbeLoad Pod shop/db-0", "shop/db-0, with 8 more like it, runs 9 exec probes a second"},
		{"a full node of ordinary exec probes", func(s *scene) { s.copies("db", 110, probed(census.ExecProbe, "Liveness", 10)) }, "", ""},
		{"very many ordinary exec probes of unrelated pods", func(s *scene) {
			for i := range 300 {
				s.pod(fmt.Sprintf("app%dx", i), probed(census.ExecProbe, "Liveness", 10))
			}
		}, "", ""},
		{"a few frequent HTTP probes", func(s *scene) { s.copies("db", 20, probed(census.HTTPProbe, "Readiness", 1)) }, "", ""},
		{"very many frequent HTTP probes", func(s *scene) { s.copies("db", 100, probed(census.HTTPProbe, "Readiness", 1)) }, "ProbeLoad Pod shop/db-0", "100 http probes"},
		{"startup probes in a rollout", func(s *scene) { s.copies("db", 20, probed(census.ExecProbe, "Startup", 1)) }, "", ""},

		{"a flood of logs", func(s *scene) { s.pod("cart", logging(14<<20)) }, "LogFlood Pod shop/cart", "shop/cart writes 14 MiB of log a second, 100% of the node's."},
		{"short lines that keep the runtime busy", func(s *scene) {
			s.pod("cart", logging(500<<10))
			s.profile(artifact.Containerd, fake.Values{copying: 0.3})
		}, "LogFlood Pod shop/cart", "500 KiB"},
		{"a chatty pod", func(s *scene) { s.pod("cart", logging(500<<10)) }, "", ""},
		{"a flood of our own", func(s *scene) {
			s.pod("runner", func(cgroup *census.Pod, spec *census.Workload) { logging(14<<20)(cgroup, spec); spec.Ours = true })
		}, "", ""},
		{"a burst in a short window", func(s *scene) { s.pod("cart", logging(14<<20)); s.pods.Seconds = 1 }, "", ""},

		{"pods in a loop", func(s *scene) { s.copies("job", 6, brief) }, "PodChurn Pod shop/job-0", "start 36 times a minute"},
		{"a rollout", func(s *scene) {
			s.copies("new", 20, func(cgroup *census.Pod, _ *census.Workload) { cgroup.Appeared = fake.Noon })
			s.copies("old", 20, func(cgroup *census.Pod, _ *census.Workload) { cgroup.Vanished = sceneEnd })
		}, "", ""},
		{"a Job whose pods take longer than the window to come and go", func(s *scene) {
			s.copies("job", 4, func(cgroup *census.Pod, _ *census.Workload) { cgroup.Appeared = fake.Noon })
			s.copies("job-1", 4, finished)
		}, "PodChurn Pod shop/job-0", "start 24 times a minute"},
		{"a Job that has just finished", func(s *scene) { s.copies("job", 30, finished) }, "", ""},
		{"a rollout that replaces young pods", func(s *scene) {
			s.copies("web-1", 6, func(cgroup *census.Pod, _ *census.Workload) { cgroup.Appeared = fake.Noon })
			s.copies("web-2", 6, func(cgroup *census.Pod, spec *census.Workload) { finished(cgroup, spec); spec.StopBy = fake.Noon })
		}, "", ""},
		{"a small Job", func(s *scene) { s.copies("job", 3, brief) }, "", ""},
		{"unrelated Jobs on the hour", func(s *scene) { s.pod("backup", brief); s.pod("mail", brief); s.pod("report", brief) }, "", ""},

		{"a crash loop", func(s *scene) { s.copies("api", 3, restarting(9, 2)) }, "CrashLoop Pod shop/api-0", "36 times a minute"},
		{"a crash loop that has backed off", func(s *scene) { s.pod("api", restarting(400, 1)) }, "", ""},
		{"a young crash loop between two tries", func(s *scene) { s.copies("api", 8, young(3, "CrashLoopBackOff")) }, "CrashLoop Pod shop/api-0", "24 times a minute"},
		{"young pods that have recovered", func(s *scene) { s.copies("api", 8, young(3, "")) }, "", ""},
		{"many pods that each fail once", func(s *scene) { s.copies("api", 20, restarting(1, 1)) }, "", ""},

		{"a pod that floods the kubelet", func(s *scene) {
			s.pod("scraper", func(_ *census.Pod, spec *census.Workload) { spec.IPs = []string{"192.0.2.7"} })
			flooded(s, census.Peer{Address: "192.0.2.7", Open: 2, Seen: 2, ReceivedBytes: 90_000})
		}, "RequestFlood Pod shop/scraper", "60 requests a second for /stats"},
		{"a script's loop of short-lived clients", func(s *scene) {
			flooded(s, census.Peer{PID: 5, Name: "curl", Parent: s.process(census.Process{Name: "poll.sh", ChildCPUSeconds: 3}), Seen: 9})
		}, "RequestFlood Process poll.sh", "floods kubelet"},
		{"a flood from another machine", func(s *scene) { flooded(s, census.Peer{Address: "192.0.2.8", Open: 1, Seen: 1, ReceivedBytes: 90_000}) },
			"RequestFlood Process 192.0.2.8", "A client at 192.0.2.8 floods kubelet"},
		{"a flood from clients that are all alike", func(s *scene) { flooded(s, census.Peer{Address: "192.0.2.7", Open: 1, Seen: 1, ReceivedBytes: 300}) }, "", ""},
		{"the runners of other Runs, which have ended", func(s *scene) {
			manyRuns(s, census.Peer{Address: "192.0.2.2", Seen: 15, ReceivedBytes: 90_000})
		}, "", ""},
		{"a scraper beside the runners of other Runs", func(s *scene) {
			s.pod("scraper", func(_ *census.Pod, spec *census.Workload) { spec.IPs = []string{"192.0.2.7"} })
			manyRuns(s, census.Peer{Address: "192.0.2.7", Open: 1, Seen: 1, ReceivedBytes: 300})
		}, "", ""},
		{"a shim that has ended, and whose parent is systemd", func(s *scene) {
			s.profile(artifact.Containerd, fake.Values{listing: 0.4})
			s.processes.Processes[0].CPUSeconds = 1
			s.processes.Daemons[1].Clients = []census.Peer{{PID: 77, Parent: 1, Name: "containerd-shim", Seen: 9}}
		}, "", ""},
		{"a process that floods the runtime", func(s *scene) {
			s.profile(artifact.Containerd, fake.Values{listing: 0.4})
			s.processes.Daemons[1].Clients = []census.Peer{{PID: kubeletPID, Open: 2, Seen: 2}, {PID: s.process(census.Process{Name: "scanner", CPUSeconds: 1}), Open: 1, Seen: 1}}
		}, "RequestFlood Process scanner", "floods containerd"},
		{"a busy process that is only connected to the runtime", func(s *scene) {
			s.profile(artifact.Containerd, fake.Values{listing: 0.02})
			s.processes.Daemons[1].Clients = []census.Peer{{PID: s.process(census.Process{Name: "scanner", CPUSeconds: 4}), Open: 1, Seen: 1}}
		}, "", ""},
		{"a runtime that gathers stats on its own timer", func(s *scene) {
			s.profile(artifact.Containerd, fake.Values{"github.com/containerd/containerd/v2/internal/cri/server.(*StatsCollector).collectLoop": 0.4})
			s.processes.Daemons[1].Clients = []census.Peer{{PID: s.process(census.Process{Name: "scanner", CPUSeconds: 1}), Open: 1, Seen: 1}}
		}, "", ""},
		{"a flood of the runtime from one of two busy clients", func(s *scene) {
			s.profile(artifact.Containerd, fake.Values{listing: 0.4})
			s.processes.Daemons[1].Clients = []census.Peer{
				{PID: s.process(census.Process{Name: "monitor", CPUSeconds: 3}), Open: 1, Seen: 1}, {PID: s.process(census.Process{Name: "scanner", CPUSeconds: 1}), Open: 1, Seen: 1},
			}
		}, "", ""},
		{"a monitor on a full node", func(s *scene) {
			s.copies("db", 200, nil)
			s.profile(artifact.Containerd, fake.Values{listing: 0.15})
			s.process(census.Process{Role: census.RoleShim, CPUSeconds: 2})
			s.processes.Daemons[1].Clients = []census.Peer{{PID: s.process(census.Process{Name: "monitor", CPUSeconds: 1}), Open: 1, Seen: 1}}
		}, "", ""},
		{"connections that are never closed", func(s *scene) {
			s.processes.Daemons[0].Clients = []census.Peer{{PodUID: "web-3", Open: 3000, Seen: 3000}}
			s.kubelet().Files = census.Level{Now: 3050, Limit: 3072}
		}, "ManyConnections Pod shop/web-3", "3,000 connections to kubelet"},

		{"files that CRI-O counts for its disk metrics", func(s *scene) {
			manyFiles(s)
			s.profile(artifact.CRIO, fake.Values{"github.com/cri-o/cri-o/utils.GetDiskUsageStats": 0.3})
		}, "ManyFiles Pod shop/web-3", "crio spends 0.30 cores"},
		{"files that the kubelet counts", func(s *scene) { manyFiles(s); s.profile(artifact.Kubelet, fake.Values{walking: 0.3}) }, "ManyFiles Pod shop/web-3", "at least 50,000 files"},
		{"files that cost nothing", func(s *scene) { manyFiles(s); s.profile(artifact.Kubelet, fake.Values{fake.Stats: 0.3}) }, "", ""},
	})
}
