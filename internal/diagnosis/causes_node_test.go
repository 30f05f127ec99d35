package diagnosis

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

func withCondition(kind string) func(*scene) {
	return func(s *scene) {
		s.cluster.Conditions = append(s.cluster.Conditions, v1alpha2.NodeCondition{Type: kind, Status: "True"})
	}
}

func TestADiskThatHoldsWritesBack(t *testing.T) {
	waitsOn := func(function string) func(*scene) {
		return func(s *scene) {
			s.blocked(runtimePID, function+"\non a file of the mount \"/var/lib/my data\"")
			s.waits("RunPodSandbox")
		}
	}
	suspend := func(s *scene) { s.disk().Device = &census.Device{Name: "dm-2", Volume: "vg-root", Suspended: true} }
	runScenes(t, []sceneTest{
		{"a suspended volume", together(suspend, waitsOn("io_schedule")), "SuspendedDisk Device dm-2", "vg-root (dm-2) is suspended"},
		{"one that nobody uses", func(s *scene) {
			s.mount(census.FileSystem{Path: "/spare", Device: &census.Device{Name: "dm-3", Suspended: true}})
		}, "", ""},
		{"a frozen file system", waitsOn("percpu_rwsem_wait"), "BlockedInKernel Mount /var/lib/my data", "which is frozen"},
		{"another wait on a file", waitsOn("xfs_ilock"), "BlockedInKernel Mount /var/lib/my data", "in xfs_ilock, on a file of"},
		{"the same lock with no file, as for a cgroup", func(s *scene) {
			s.blocked(runtimePID, "percpu_rwsem_wait")
			s.waits("RunPodSandbox")
		}, "BlockedInKernel Kernel percpu_rwsem_wait", "in percpu_rwsem_wait."},
	})
}

func TestANodeOutOfMemory(t *testing.T) {
	const uid = "0a1b2c3d-0000-4000-8000-00000000abcd"
	const podGroup = "/kubepods/burstable/pod" + uid
	victim := func(limit int64) func(*scene) {
		return func(s *scene) {
			s.pod("importer", func(cgroup *census.Pod, spec *census.Workload) {
				cgroup.UID, spec.UID, cgroup.OOMKills, cgroup.Memory.Limit, spec.Containers[0].MemoryLimit = uid, uid, 2, limit, limit
			})
		}
	}
	killed := func(cgroup string, mebibytes int, secondsAgo ...float64) func(*scene) {
		return func(s *scene) {
			for _, ago := range secondsAgo {
				s.kernelLogs("oom-kill:constraint=CONSTRAINT_NONE,nodemask=(null),cpuset=a,mems_allowed=0,global_oom,task_memcg="+cgroup+",task=java,pid=7,uid=0", ago)
				s.kernelLogs(fmt.Sprintf("Out of memory: Killed process 7 (java) total-vm:9kB, anon-rss:%dkB, file-rss:0kB, shmem-rss:0kB", mebibytes<<10), ago)
			}
		}
	}
	service := func(s *scene) { s.process(census.Process{Name: "scanner", Memory: census.Level{Now: 11 << 30}}) }
	// onlyTheKernels is a runner that was killed too. The rows follow the headings of Linux 5 or of 6.8.
	onlyTheKernels := func(headings string, rows ...string) func(*scene) {
		return func(s *scene) {
			s.lacks = []string{artifact.CensusPods.Pattern, artifact.CensusProcesses.Pattern}
			for _, line := range append([]string{"1000 pages RAM", "[  pid  ]   uid  tgid total_vm      " + headings + " oom_score_adj name"}, rows...) {
				s.kernelLogs(line, 20)
			}
			killed(podGroup, 200, 20)(s)
		}
	}
	const older, newer = "rss pgtables_bytes swapents", "rss rss_anon rss_file rss_shmem pgtables_bytes swapents"
	runScenes(t, []sceneTest{
		{"a service, by the kernel's table", onlyTheKernels(older, "[     7] 0 7 900 100 4096 0 500 java", "[     9] 0 9 900 640 4096 0 0 log 2 s3"),
			"NodeOutOfMemory Process log 2 s3", "took 64% of the node's memory"},
		{"the same with more columns", onlyTheKernels(newer, "[     9] 0 9 900 640 600 40 0 4096 0 -1000 etl"), "NodeOutOfMemory Process etl", "took 64%"},
		{"a pod there may have asked for it", onlyTheKernels(older, "[     9] 0 9 900 640 4096 0 -997 postgres"), "", ""},
		{"nobody there has half", onlyTheKernels(older, "[     9] 0 9 900 400 4096 0 0 etl"), "", ""},
		{"the victim took it", together(victim(0), killed(podGroup, 12_000, 20)), "NodeOutOfMemory Pod shop/importer", "for want of memory once, 20 s ago"},
		{"it is backing off", together(victim(0), killed(podGroup, 12_000, 400, 240)), "NodeOutOfMemory Pod shop/importer", "2 times"},
		{"it happened once, minutes ago", together(victim(0), killed(podGroup, 12_000, 240)), "", ""},
		{"its pod has gone", killed(podGroup, 12_000, 20), "NodeOutOfMemory Pod " + uid, "took 11.7 GiB of the node's"},
		{"a service was killed", killed("/system.slice/etl.service", 12_000, 20), "NodeOutOfMemory Process java", "java (in etl.service) runs outside any pod"},
		{"a small pod died for another's sake", together(victim(1<<30), service, killed(podGroup, 200, 20, 5)), "NodeOutOfMemory Process scanner", "took 11"},
		{"nobody stands out", together(victim(1<<30), killed(podGroup, 200, 20, 5)), "", ""},
	})
}

func TestANodeUnderPressure(t *testing.T) {
	percentOf := func(percent, total int64) census.Level { return census.Level{Now: total * percent / 100, Limit: total} }
	outside := func(condition string, stats census.KubeletStats) func(*scene) {
		return together((*scene).relayed, withCondition(condition), func(s *scene) { s.workloads.Stats = &stats })
	}
	roomy, full := census.Space{Bytes: percentOf(40, 100<<30)}, census.Space{Bytes: percentOf(92, 100<<30)}
	diskAt := func(percent int64, holders ...census.Holder) func(*scene) {
		return func(s *scene) { s.disk().Bytes, s.disk().Holders = percentOf(percent, 100<<30), holders }
	}
	runScenes(t, []sceneTest{
		{"a pod fills the disk", outside("DiskPressure", census.KubeletStats{NodeFS: full, Pods: []census.PodStats{{UID: "web-1", Bytes: 60 << 30}}}), "NodePressure Pod shop/web-1", "has 60"},
		{"no pod does", outside("DiskPressure", census.KubeletStats{NodeFS: full, ImageFS: full, Pods: []census.PodStats{{UID: "web-1", Bytes: 1 << 30}}}), "NodePressure Mount nodefs", "92% of the space"},
		{"the images' inodes", outside("DiskPressure", census.KubeletStats{NodeFS: roomy, ImageFS: census.Space{Inodes: percentOf(96, 1e6)}}), "NodePressure Mount imagefs", "96% of the inodes"},
		{"the images' own disk, beside a pod's large volume", outside("DiskPressure", census.KubeletStats{NodeFS: roomy, ImageFS: census.Space{Bytes: percentOf(92, 50<<30)},
			Pods: []census.PodStats{{UID: "web-1", Bytes: 30 << 30}}}), "NodePressure Mount imagefs", ""},
		{"PIDs", outside("PIDPressure", census.KubeletStats{NodeFS: full, Tasks: percentOf(90, 32768)}), "NodePressure Kernel kernel.pid_max", "of the PIDs"},
		{"the pressure has passed", outside("DiskPressure", census.KubeletStats{NodeFS: roomy}), "", ""},
		{"on the node, with a holder", together(withCondition("DiskPressure"), diskAt(84, census.Holder{Path: "/var/backups", Bytes: 50 << 30})), "DiskFull Mount /var/backups", "84%"},
		{"on the node, with none", together(withCondition("DiskPressure"), diskAt(84)), "DiskFull Mount /", "84%"},
		{"as full, with no pressure", diskAt(84, census.Holder{Path: "/var/backups", Bytes: 50 << 30}), "", ""},
	})
}

func TestWhoOpenedTheTrackedConnections(t *testing.T) {
	openedBy := func(address string) func(*scene) {
		return func(s *scene) {
			s.pod("finished", func(_ *census.Pod, spec *census.Workload) { spec.Phase, spec.IPs = "Succeeded", []string{"192.0.2.7"} })
			s.pod("scanner", func(_ *census.Pod, spec *census.Workload) { spec.IPs = []string{"192.0.2.7"} })
			s.pod("exporter", func(_ *census.Pod, spec *census.Workload) { spec.HostNetwork, spec.IPs = true, []string{"192.0.2.1"} })
			s.table(census.TrackedConnections, census.Level{Now: 990, Limit: 1000}, census.Holder{Address: address, Count: census.Level{Now: 900}})
		}
	}
	runScenes(t, []sceneTest{
		{"a pod", openedBy("192.0.2.7"), "TableFull Pod shop/scanner", "holds 900"},
		{"the node's own address", openedBy("192.0.2.1"), "TableFull Kernel the.setting", "990 of its 1,000"},
	})
}

func TestAWrongClock(t *testing.T) {
	ahead := func(seconds int64) func(*scene) {
		return func(s *scene) { s.workloads.Clock = &census.Clock{AheadSeconds: seconds} }
	}
	runScenes(t, []sceneTest{
		{"ahead", ahead(7200), "WrongClock Kernel clock", "ahead of the API server's"},
		{"a pod that seems hours late in stopping", together(ahead(7200), func(s *scene) {
			s.pod("old", func(_ *census.Pod, spec *census.Workload) { spec.StopBy = sceneEnd.Add(-2 * time.Hour) })
		}), "WrongClock Kernel clock", ""},
		{"behind, from outside", together(ahead(-90), (*scene).relayed), "WrongClock Kernel clock", "90 s behind"},
	})
	// The window is from noon until 10 s past, by the node's clock.
	setBack := func(s *scene) { s.pods.Seconds, s.pods.Machine.IdleSeconds = 40, 150 }
	for name, test := range map[string]struct {
		stage func(*scene)
		says  string
	}{
		"right":                {ahead(2), ""},
		"a little off":         {ahead(-20), "20 s behind"},
		"mended in the window": {together(ahead(0), setBack), "set back by 30 s"},
	} {
		s := healthyScene()
		test.stage(s)
		report := diagnoseScenes(t, s)
		expectCauses(t, report, "")
		i := slices.IndexFunc(report.Findings, func(f Finding) bool { return f.Kind == WrongClock })
		if (i >= 0) != (test.says != "") {
			t.Errorf("%s: the findings are %+v", name, report.Findings)
		} else if i >= 0 {
			expectText(t, report.Findings[i].Message, test.says)
		}
	}
}

func TestADaemonUnderSystemd(t *testing.T) {
	failed := func(how string, age float64, secondsAgo ...int) func(*scene) {
		return func(s *scene) {
			log := &census.Log{}
			for _, ago := range secondsAgo {
				log.Lines = append(log.Lines, census.Line{Time: sceneEnd.Add(-time.Duration(ago) * time.Second), Text: "kubelet.service: Main process exited, code=" + how})
			}
			s.logs.Daemons, s.kubelet().AgeSeconds = map[artifact.Daemon]*census.Log{artifact.Kubelet: log}, age
		}
	}
	killedIn := func(cgroup string, secondsAgo float64) func(*scene) {
		return kernelSays("oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=a,mems_allowed=0,oom_memcg="+cgroup+",task_memcg="+cgroup+",task=kubelet,pid=7,uid=0", secondsAgo)
	}
	runsIn := func(cgroup string) func(*scene) { return func(s *scene) { s.kubelet().Cgroup = cgroup } }
	unit := func(refused int64) func(*scene) {
		return func(s *scene) {
			s.pods.Groups = []census.Group{{Path: "/system.slice/containerd.service", Daemons: []artifact.Daemon{artifact.Containerd},
				Usage: census.Usage{Tasks: census.Level{Now: 66, Limit: 71}, RefusedForks: refused}}}
		}
	}
	const exit = "exited, status=1/FAILURE"
	runScenes(t, []sceneTest{
		{"it fails at every start", failed(exit, 1, 35, 24, 12), "DaemonRestarts Daemon kubelet", "ended 3 times"},
		{"it failed while the node booted, and now runs", failed(exit, 15, 47, 36, 25), "", ""},
		{"an administrator restarted it three times", failed("killed, status=15/TERM", 1, 35, 24, 12), "", ""},
		{"it is killed at its limit", together(failed("killed, status=9/KILL", 1, 35, 24, 12), killedIn("/system.slice/kubelet.service", 12)), "DaemonMemoryLimit Daemon kubelet", "was killed"},
		{"it was, minutes ago", killedIn("/system.slice/kubelet.service", 300), "", ""},
		{"a pod's process has its name", killedIn("/kubepods/pod0a1b2c3d-0000-4000-8000-00000000abcd", 12), "", ""},
		{"a pod runs a unit of its name", killedIn("/kubepods/pod0a1b2c3d-0000-4000-8000-00000000abcd/system.slice/kubelet.service", 12), "", ""},
		{"another unit's process has its name", killedIn("/system.slice/edge.service", 12), "", ""},
		{"its unit has another name", together(runsIn("/system.slice/edge.service"), killedIn("/system.slice/edge.service", 12)), "DaemonMemoryLimit Daemon kubelet", "was killed"},
		{"the unit of its name runs another", together(runsIn("/system.slice/edge.service"), killedIn("/system.slice/kubelet.service", 12)), "", ""},
		{"it is refused threads", unit(80), "DaemonTaskLimit Daemon containerd", "refused 80 more"},
		{"it is only near that", unit(0), "TaskLimit Daemon containerd", "66 threads"},
	})
}
