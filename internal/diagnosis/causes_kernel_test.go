package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// kernelLogs adds a line for each number of seconds before the window's end.
func (s *scene) kernelLogs(text string, secondsAgo ...float64) {
	if s.logs.Kernel == nil {
		s.logs.Kernel = &census.Log{}
	}
	for _, ago := range secondsAgo {
		s.logs.Kernel.Lines = append(s.logs.Kernel.Lines, census.Line{Time: sceneEnd.Add(-time.Duration(ago * float64(time.Second))), Text: text})
	}
	slices.SortStableFunc(s.logs.Kernel.Lines, func(a, b census.Line) int { return a.Time.Compare(b.Time) })
}

func kernelSays(text string, secondsAgo ...float64) func(*scene) {
	return func(s *scene) { s.kernelLogs(text, secondsAgo...) }
}

func together(stages ...func(*scene)) func(*scene) {
	return func(s *scene) {
		for _, stage := range stages {
			stage(s)
		}
	}
}

func ioError(device string) string {
	return "I/O error, dev " + device + ", sector 2048 op 0x1:(WRITE) flags 0x800 phys_seg 1 prio class 2"
}

func xfsShutdown(device string) string {
	return "XFS (" + device + "): Corruption of in-memory data (0x8) detected at xfs_trans_cancel+0x13a/0x160 [xfs] (fs/xfs/xfs_trans.c:1097).  Shutting down filesystem."
}

func softLockup(task string, pid int) string {
	return fmt.Sprintf("watchdog: BUG: soft lockup - CPU#1 stuck for 48s! [%s:%d]", task, pid)
}

func hung(task string, pid int) string {
	return fmt.Sprintf("INFO: task %s:%d blocked for more than 122 seconds.", task, pid)
}

const (
	oopsLine      = "Oops: 0000 [#1] SMP PTI"
	addressLine   = "RIP: 0010:nft_do_chain+0x1a/0x4f0 [nf_tables]"
	rcuLine       = "rcu: INFO: rcu_sched self-detected stall on CPU"
	netDeviceLine = "unregister_netdevice: waiting for eth0 to become free. Usage count = 1"
	conntrackLine = "nf_conntrack: nf_conntrack: table full, dropping packet"
	ext4ErrorLine = "EXT4-fs error (device sda1): ext4_lookup:1855: inode #2: comm ls: deleted inode referenced: 12"
)

func withVolume(s *scene) {
	s.mount(census.FileSystem{Path: "/volume", Type: "xfs", Source: "/dev/nvme1n1", PodUID: "web-3", Device: &census.Device{Name: "nvme1n1"}})
}

func justBooted(s *scene) { s.processes.Processes[0].AgeSeconds = 100 }

func runtimeIsBlocked(s *scene) {
	s.blocked(runtimePID, "rtnl_lock")
	s.waits("RunPodSandbox")
}

func TestDisksInTheKernelsLog(t *testing.T) {
	readOnly := func(s *scene) { s.disk().ReadOnly = true }
	runScenes(t, []sceneTest{
		{"errors on the disk under a partition", kernelSays(ioError("sda"), 50, 30, 5), "FailingDisk Device sda", "3 times in 45 s, last 5 s ago. It holds /var/lib/kubelet."},
		{"one bad sector's burst", kernelSays(ioError("sda"), 5, 5, 5, 4.9), "", ""},
		{"errors that ended minutes ago", kernelSays(ioError("sda"), 400, 350, 300), "", ""},
		{"errors on another disk", kernelSays(ioError("sdaa"), 50, 30, 5), "", ""},
		{"errors on another partition", kernelSays("Buffer I/O error on dev sda12, logical block 0, async page read", 50, 30, 5), "", ""},
		{"errors on a mount that nobody uses", together(kernelSays(ioError("loop3"), 50, 30, 5), func(s *scene) {
			s.mount(census.FileSystem{Path: "/mnt/image", Type: "ext4", Device: &census.Device{Name: "loop3"}})
		}), "", ""},
		{"two partitions of one disk", together(kernelSays(ioError("sda"), 50, 30, 5), func(s *scene) {
			s.mount(census.FileSystem{Path: "/var/log", Holds: []string{"/var/log/pods"}, Device: &census.Device{Name: "sda2"}})
		}), "FailingDisk Device sda", ""},
		{"a disk that has vanished", together(kernelSays(ioError("sda"), 50, 30, 5), func(s *scene) { s.disk().Device = nil }), "FailingDisk Device sda", ""},
		{"an error that made it read-only", together(kernelSays(ioError("sda"), 400), readOnly), "FailingDisk Device sda", "takes no more writes"},
		{"an error that shut it down", together(kernelSays("XFS (sda1): log I/O error -5", 400), kernelSays(xfsShutdown("sda1"), 400)), "FailingDisk Device sda", "takes no more writes"},
		{"a volume's controller times out", together(withVolume, kernelSays("nvme nvme1: I/O 13 QID 2 timeout, aborting", 65, 35, 5)),
			"FailingDisk Device nvme1n1", "a volume of shop/web-3"},
		{"a controller with two disks does", together(withVolume, func(s *scene) { s.disk().Device.Name = "nvme1n2p1" }, kernelSays("nvme nvme1: I/O 13 QID 2 timeout, aborting", 65, 35, 5)), "", ""},
		{"a file system on the whole disk shut down, before it had partitions", kernelSays(xfsShutdown("sda"), 500), "", ""},
		{"another controller does", together(withVolume, kernelSays("nvme nvme11: I/O 13 QID 2 timeout, aborting", 65, 35, 5)), "", ""},
		{"a volume's failure comes after the node's trouble", together(withVolume, kernelSays(ioError("nvme1n1"), 9), kernelSays(xfsShutdown("nvme1n1"), 8), kernelSays(netDeviceLine, 25, 15, 5), runtimeIsBlocked),
			"StuckNetDevice Device eth0; FailingDisk Device nvme1n1", ""},
		{"a detached volume had the same name", together(withVolume, kernelSays(ioError("nvme1n1"), 50, 40, 30), kernelSays(xfsShutdown("nvme1n1"), 30),
			kernelSays("XFS (nvme1n1): Ending clean mount", 20)), "", ""},

		{"XFS shuts down", kernelSays(xfsShutdown("sda1"), 500), "BrokenFileSystem Mount /", "The xfs file system at / shut down"},
		{"hours ago", func(s *scene) {
			s.logs.Kernel = &census.Log{Earlier: []census.Line{{Time: sceneEnd.Add(-3 * time.Hour), Text: xfsShutdown("sda1")}}}
		}, "BrokenFileSystem Mount /", "shut down 3"},
		{"and then fails its own writes", together(kernelSays(xfsShutdown("sda1"), 60), kernelSays("XFS (sda1): log I/O error -5", 50, 30, 5)), "BrokenFileSystem Mount /", ""},
		{"and statfs", together(kernelSays(xfsShutdown("sda1"), 60), func(s *scene) { s.disk().Error = "input/output error" }), "BrokenFileSystem Mount /", ""},
		{"one that is no longer mounted", kernelSays(xfsShutdown("sdb"), 5), "", ""},
		{"ext4 keeps meeting damage", kernelSays(ext4ErrorLine, 200, 100, 5), "BrokenFileSystem Mount /", "damaged 3 times"},
		{"it met some once", kernelSays(ext4ErrorLine, 5), "", ""},
		{"it is read-only with no fault of the disk", together(kernelSays("EXT4-fs (sda1): Remounting filesystem read-only", 5), readOnly), "ReadOnlyDisk Mount /", ""},
		{"warnings", kernelSays("EXT4-fs warning (device sda1): ext4_dx_add_entry:2516: Directory (ino: 9) index full", 50, 30, 5), "", ""},
	})
}

func TestFaultsOfTheKernel(t *testing.T) {
	spinner := func(s *scene) {
		s.kernelLogs(softLockup("miner", s.process(census.Process{Name: "miner", State: "R", PodUID: "web-3"})), 31, 5)
	}
	runScenes(t, []sceneTest{
		{"a lockup in one function", together(kernelSays(softLockup("kworker/1:1", 50), 31, 5), kernelSays(addressLine, 31, 5)),
			"KernelLockup Kernel nf_tables", "in nft_do_chain of the module nf_tables"},
		{"a lockup under one pod's process", together(spinner, kernelSays(addressLine, 31, 5)), "KernelLockup Pod shop/web-3", "keeps a CPU in the kernel"},
		{"that process was in its own code", spinner, "KernelLockup Kernel lockup", ""},
		{"a lockup under a daemon", kernelSays(softLockup("kubelet", kubeletPID), 31, 5), "KernelLockup Kernel lockup", ""},
		{"a lockup under one process and then another", together(spinner, kernelSays(softLockup("java", 7), 60)), "KernelLockup Kernel lockup", ""},
		{"RCU stalls", kernelSays(rcuLine, 130, 67), "KernelLockup Kernel lockup", "2 times in 63 s"},
		{"a virtual machine was paused", together(kernelSays(softLockup("a", 7), 5, 5, 5, 5), kernelSays(rcuLine, 4)), "", ""},
		{"lockups that ended", kernelSays(softLockup("a", 7), 330, 300), "", ""},
		{"stalls during the boot", together(justBooted, kernelSays(rcuLine, 90, 50)), "", ""},

		{"oopses go on", together(kernelSays(oopsLine, 200, 20), kernelSays(addressLine, 200)), "KernelOops Kernel nf_tables", "crashed in nft_do_chain"},
		{"an oops has left the runtime blocked", together(kernelSays(oopsLine, 540), runtimeIsBlocked), "KernelOops Kernel oops", "stuck"},
		{"an oops has left a lockup", together(kernelSays(oopsLine, 100), kernelSays(rcuLine, 70, 7)), "KernelOops Kernel oops", "stuck"},
		{"a lockup came before it", together(kernelSays(oopsLine, 30), kernelSays(rcuLine, 70, 7)), "KernelLockup Kernel lockup", ""},
		{"a dead mount blocks the runtime", together(kernelSays(oopsLine, 540), runtimeIsBlocked, func(s *scene) { s.mount(census.FileSystem{Path: "/nfs", Hung: true}) }),
			"DeadMount Mount /nfs", ""},
		{"one oops", kernelSays(oopsLine, 5), "", ""},
		{"old oopses", kernelSays(oopsLine, 545, 540), "", ""},

		{"a device will not unregister", together(kernelSays(netDeviceLine, 35, 25, 15, 5), runtimeIsBlocked), "StuckNetDevice Device eth0", "30 s or more"},
		{"it holds nobody up", kernelSays(netDeviceLine, 35, 25, 15, 5), "", ""},
		{"it became free", together(kernelSays(netDeviceLine, 70, 60, 50, 40), runtimeIsBlocked), "BlockedInKernel Kernel rtnl_lock", ""},
		{"several each took a moment", together(kernelSays(netDeviceLine, 200, 100, 15, 5, 5), runtimeIsBlocked), "BlockedInKernel Kernel rtnl_lock", ""},
	})
}

// hangs adds a process that the kernel has reported, and that is still blocked. It returns its PID.
func (s *scene) hangs(p census.Process) int {
	p.State, p.StateHeld, p.WaitsIn = "D", true, "down_read"
	pid := s.process(p)
	s.kernelLogs(hung(p.Name, pid), 100)
	return pid
}

func TestHungTasks(t *testing.T) {
	lockedBy := func(state string) func(*scene) {
		return func(s *scene) {
			waiter, holder := s.hangs(census.Process{Name: "ps"}), s.process(census.Process{Name: "java", State: state, PodUID: "web-3"})
			s.kernelLogs(fmt.Sprintf("INFO: task ps:%d <reader> blocked on an rw-semaphore likely owned by task java:%d <writer>", waiter, holder), 100)
		}
	}
	runtimeHung := kernelSays(hung("task", runtimePID), 100)
	runScenes(t, []sceneTest{
		{"a daemon's thread", together(runtimeHung, func(s *scene) { s.blocked(runtimePID, "rtnl_lock") }), "HungTask Kernel rtnl_lock", "containerd has been blocked"},
		{"while calls go unanswered", together(runtimeHung, runtimeIsBlocked), "BlockedInKernel Kernel rtnl_lock", ""},
		{"a pod's process", func(s *scene) { s.hangs(census.Process{Name: "db", PodUID: "web-3"}) }, "HungTask Kernel down_read", "shop/web-3 has been blocked"},
		{"a pod has its lock", lockedBy("R"), "HungTask Pod shop/web-3", "on a lock that shop/web-3 holds"},
		{"the holder is blocked too", lockedBy("D"), "HungTask Kernel down_read", "on a lock that shop/web-3 holds"},
		{"on a dead mount", func(s *scene) {
			s.hangs(census.Process{Name: "db"})
			s.mount(census.FileSystem{Path: "/nfs", Hung: true})
		}, "DeadMount Mount /nfs", ""},
		{"another daemon waits now", together(runtimeHung, func(s *scene) { s.blocked(kubeletPID, "rtnl_lock") }), "", ""},
		{"it waits anew, long after", together(kernelSays(hung("task", runtimePID), 500), func(s *scene) { s.blocked(runtimePID, "io_schedule") }), "", ""},
		{"it has gone on", runtimeHung, "", ""},
		{"a workload took the name of a daemon that waits now", together(kernelSays(hung("task", 4242), 100), func(s *scene) { s.blocked(runtimePID, "rtnl_lock") }), "", ""},
		{"its ID is now another's", together(kernelSays(hung("db", runtimePID), 100), func(s *scene) { s.blocked(runtimePID, "rtnl_lock") }), "", ""},
		{"the runner's own", func(s *scene) { s.hangs(census.Process{Name: "nodeobs-statfs", Role: census.RoleRunner}) }, "", ""},
	})
}

func TestTablesThatOverflow(t *testing.T) {
	runScenes(t, []sceneTest{
		{"conntrack, in bursts", kernelSays(conntrackLine, 120, 70, 20), "TableOverflow Kernel net.netfilter.nf_conntrack_max", "dropped packets"},
		{"and at the readings", together(kernelSays(conntrackLine, 120, 70, 20), func(s *scene) {
			s.table(census.TrackedConnections, census.Level{Now: 99, Limit: 100})
			s.tables.Tables[0].Setting = "net.netfilter.nf_conntrack_max"
		}), "TableFull Kernel net.netfilter.nf_conntrack_max", ""},
		{"while another table is full", together(kernelSays(conntrackLine, 120, 70, 20), func(s *scene) { s.table(census.InotifyInstances, census.Level{Now: 99, Limit: 100}) }),
			"TableFull Kernel the.setting; TableOverflow Kernel net.netfilter.nf_conntrack_max", ""},
		{"one burst", kernelSays(conntrackLine, 20, 20, 20, 20), "", ""},
		{"bursts that ended", kernelSays(conntrackLine, 320, 270, 220), "", ""},
		{"in a pod's own network", kernelSays("nf_conntrack: nf_conntrack: table full in netns 4026532315, dropping packet", 15, 10, 5), "", ""},
		{"neighbours", kernelSays("neighbour: arp_cache: neighbor table overflow!", 15, 10, 5), "TableOverflow Kernel net.ipv4.neigh.default.gc_thresh3", "IPv4 neighbour"},
		{"open files", kernelSays("VFS: file-max limit 65536 reached", 30), "TableOverflow Kernel fs.file-max", "once, 30 s ago"},
		{"open files, minutes ago", kernelSays("VFS: file-max limit 65536 reached", 300), "", ""},
	})
}

func TestFindingsInTheKernelsLog(t *testing.T) {
	segfault := func(name string) string { return name + "[41]: segfault at 0 ip 00007f0a sp 00007ffd error 4" }
	const corrected, allocation = "{1}[Hardware Error]: event severity: corrected", "a: page allocation failure: order:4, mode:0xcc0(GFP_KERNEL)"
	for name, test := range map[string]struct {
		stage      func(*scene)
		want, says string
	}{
		"an old oops": {together(kernelSays("BUG: kernel NULL pointer dereference, address: 0", 540), kernelSays(oopsLine, 540), kernelSays(addressLine, 540)),
			"KernelTrouble", "logged an oops in nft_do_chain of the module nf_tables once"},
		"a task that hung":           {kernelSays(hung("db", 7), 300), "KernelTrouble", "a hung task"},
		"a stall during the boot":    {together(justBooted, kernelSays(rcuLine, 90)), "", ""},
		"one failed allocation":      {kernelSays(allocation, 5), "", ""},
		"many":                       {kernelSays(allocation, 50, 30, 5), "KernelTrouble", "allocate pages 3 times"},
		"one error on the disk":      {kernelSays(ioError("sda"), 300), "DiskErrors", "an I/O error on sda1 once"},
		"a detached volume's errors": {kernelSays(ioError("sdf"), 310, 305, 300), "", ""},
		"an unused disk's go on":     {kernelSays(ioError("sdf"), 50, 30, 5), "DiskErrors", "on sdf 3 times"},
		"empty drives":               {together(kernelSays(ioError("fd0"), 50, 30, 5), kernelSays(ioError("sr0"), 50, 30, 5)), "", ""},
		"one corrected error":        {kernelSays(corrected, 5), "", ""},
		"several":                    {kernelSays(corrected, 500, 300, 100), "HardwareErrors", "was corrected 3 times"},
		"one that was not corrected": {kernelSays("{1}[Hardware Error]: event severity: recoverable", 500), "HardwareErrors", "not corrected"},
		"runc crashes":               {kernelSays(segfault("runc:[2:INIT]"), 50, 30, 5), "ToolCrashes", "under the name runc, 3 times"},
		"a workload does":            {kernelSays(segfault("java"), 50, 30, 5), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := healthyScene()
			test.stage(s)
			report := diagnoseScenes(t, s)
			expectCauses(t, report, "")
			var kinds []string
			for _, f := range report.Findings {
				kinds = append(kinds, string(f.Kind))
				expectText(t, f.Message, test.says)
			}
			if strings.Join(kinds, " ") != test.want {
				t.Errorf("the findings are %+v, want %q", report.Findings, test.want)
			}
		})
	}
}

func TestAFailingDiskExplainsWhatFollows(t *testing.T) {
	s := healthyScene()
	s.disk().ReadOnly = true
	s.kernelLogs(ioError("sda"), 10)
	report := diagnoseScenes(t, s)
	expectCauses(t, report, "FailingDisk Device sda")
	if c := report.Causes[0]; !slices.Equal(c.Explains, []FindingKind{ReadOnlyDisk, DiskErrors}) || strings.Contains(c.Message, "sector") || !strings.Contains(c.Evidence[0].Says, "sector 2048") {
		t.Errorf("got %+v", c)
	}
}
