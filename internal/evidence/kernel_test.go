package evidence

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

const (
	podGroup       = "/kubepods.slice/kubepods-pod0a1b2c3d_0000_4000_8000_00000000abcd.slice"
	containerGroup = podGroup + "/cri-containerd-ab.scope"
	groupKillLine  = "Tasks in " + containerGroup + " are going to be killed due to memory.oom.group set"
	victimSize     = "total-vm:9000kB, anon-rss:1000kB, file-rss:20kB, shmem-rss:4kB"
)

// kernelLines fill in the kernel's format strings, in each wording that they have had.
var kernelLines = map[string]KernelMessage{
	groupKillLine: {Kind: groupKill},
	"INFO: task jbd2/sda1-8:312 blocked for more than 122 seconds.":                            {Kind: HungTask, Task: KernelTask{"jbd2/sda1-8", 312}, Seconds: 122},
	"INFO: task runc:[2:INIT]:77 blocked in I/O wait for more than 245 seconds.":               {Kind: HungTask, Task: KernelTask{"runc:[2:INIT]", 77}, Seconds: 245},
	"INFO: task a:1 blocked for:9 blocked for more than 120 seconds.":                          {Kind: HungTask, Task: KernelTask{"a:1 blocked for", 9}, Seconds: 120},
	`INFO: task \xc3\xa9t\xc3\xa9 \x0a\x5c jobs:9 blocked for more than 120 seconds.`:          {Kind: HungTask, Task: KernelTask{`\xc3\xa9t\xc3\xa9 \x0a\x5c jobs`, 9}, Seconds: 120},
	"INFO: task ip:5 is blocked on a mutex likely owned by task kworker/u8:1:60.":              {Kind: LockHolder, Task: KernelTask{"ip", 5}, Holder: KernelTask{"kworker/u8:1", 60}},
	"INFO: task cat:5 blocked on a semaphore likely last held by task dd:6":                    {Kind: LockHolder, Task: KernelTask{"cat", 5}, Holder: KernelTask{"dd", 6}},
	"INFO: task ps:5 <reader> blocked on an rw-semaphore likely owned by task java:6 <writer>": {Kind: LockHolder, Task: KernelTask{"ps", 5}, Holder: KernelTask{"java", 6}},
	"watchdog: BUG: soft lockup - CPU#3 stuck for 26s! [kworker/3:1:88]":                       {Kind: SoftLockup, Task: KernelTask{"kworker/3:1", 88}, Seconds: 26},
	"NMI watchdog: Watchdog detected hard LOCKUP on cpu 2":                                     {Kind: HardLockup},
	"watchdog: CPU1: Watchdog detected hard LOCKUP on cpu 2":                                   {Kind: HardLockup},
	"INFO: rcu_sched self-detected stall on CPU":                                               {Kind: RCUStall},
	"rcu: INFO: rcu_preempt detected stalls on CPUs/tasks:":                                    {Kind: RCUStall},
	"BUG: workqueue lockup - pool cpus=1 node=0 flags=0x0 nice=0 stuck for 58s!":               {Kind: WorkqueueLockup, Seconds: 58},
	"Oops: 0002 [#1] SMP PTI":                     {Kind: Oops},
	"Oops: Oops: 0000 [#2] PREEMPT SMP NOPTI":     {Kind: Oops},
	"divide error: 0000 [#1] SMP":                 {Kind: Oops},
	"invalid opcode: 0000 [#1] PREEMPT_RT SMP":    {Kind: Oops},
	"general protection fault: 0000 [#1] SMP PTI": {Kind: Oops},
	"Oops: general protection fault, probably for non-canonical address 0xdead0122: 0000 [#1] SMP":   {Kind: Oops},
	"Internal error: Oops: 96000004 [#1] SMP":                                                        {Kind: Oops},
	"Internal error: Oops - BUG: 00000000f2000800 [#1]  SMP":                                         {Kind: Oops},
	"RIP: 0010:nft_do_chain.isra.0+0x1a/0x4f0 [nf_tables]":                                           {Kind: codeAddress, Function: "nft_do_chain", Module: "nf_tables"},
	"pc : pick_next_task_fair+0x3c/0x2f0":                                                            {Kind: codeAddress, Function: "pick_next_task_fair"},
	"BUG: unable to handle kernel NULL pointer dereference at 0000000000000008":                      {Kind: KernelBug},
	"BUG: kernel NULL pointer dereference, address: 0000000000000008":                                {Kind: KernelBug},
	"BUG: unable to handle page fault for address: ffff9d0000001000":                                 {Kind: KernelBug},
	"BUG: scheduling while atomic: swapper/1/0/0x00000102":                                           {Kind: KernelBug},
	"BUG: Bad page state in process java  pfn:1a2b3":                                                 {Kind: KernelBug},
	"kernel BUG at mm/slub.c:379!":                                                                   {Kind: KernelBug},
	"Unable to handle kernel paging request at virtual address ffff000000001000":                     {Kind: KernelBug},
	"print_req_error: I/O error, dev sda, sector 2048":                                               {Kind: IOError, Device: "sda"},
	"blk_update_request: critical medium error, dev nvme0n1, sector 8 op 0x0:(READ) flags 0x0":       {Kind: IOError, Device: "nvme0n1"},
	"I/O error, dev vdb, sector 8 op 0x1:(WRITE) flags 0x800 phys_seg 1 prio class 2":                {Kind: IOError, Device: "vdb"},
	"Buffer I/O error on dev dm-3, logical block 0, lost sync page write":                            {Kind: IOError, Device: "dm-3"},
	"Buffer I/O error on device sda1, logical block 77":                                              {Kind: IOError, Device: "sda1"},
	`XFS (dm-0): metadata I/O error in "xfs_imap_to_bp+0x5c/0xa0 [xfs]" at daddr 0x8 len 32 error 5`: {Kind: IOError, Device: "dm-0"},
	"XFS (dm-0): log I/O error -5":                                                                   {Kind: IOError, Device: "dm-0"},
	"EXT4-fs (dm-0): I/O error while writing superblock":                                             {Kind: IOError, Device: "dm-0"},
	"EXT4-fs warning (device sdb): ext4_end_bio:343: I/O error 10 writing to inode 12 starting":      {Kind: IOError, Device: "sdb"},
	"nvme nvme1: I/O 13 QID 2 timeout, aborting":                                                     {Kind: DeviceTimeout, Device: "nvme1"},
	"nvme nvme1: I/O 13 (Write) QID 2 timeout, aborting":                                             {Kind: DeviceTimeout, Device: "nvme1"},
	"nvme nvme0: I/O tag 13 (a00d) opcode 0x1 (Write) QID 2 timeout, reset controller":               {Kind: DeviceTimeout, Device: "nvme0"},
	"nvme nvme0: controller is down; will reset: CSTS=0xffffffff, PCI_STATUS=0x10":                   {Kind: DeviceTimeout, Device: "nvme0"},
	"sd 2:0:0:1: [sdc] tag#7 timing out command, waited 180s":                                        {Kind: DeviceTimeout, Device: "sdc", Seconds: 180},
	"sd 2:0:0:1: rejecting I/O to offline device":                                                    {Kind: DeviceTimeout},

	"XFS (sda1): Log I/O Error Detected. Shutting down filesystem": {Kind: FileSystemStopped, Device: "sda1"},
	"XFS (sda1): Corruption of in-memory data (0x8) detected at xfs_trans_cancel+0x13a/0x160 [xfs] (fs/xfs/xfs_trans.c:1097).  Shutting down filesystem.": {
		Kind: FileSystemStopped, Device: "sda1"},
	"XFS (sda1): Filesystem has been shut down due to log error (0x2).":                          {Kind: FileSystemStopped, Device: "sda1"},
	"EXT4-fs (nvme0n1p1): Remounting filesystem read-only":                                       {Kind: FileSystemStopped, Device: "nvme0n1p1"},
	"Aborting journal on device dm-3-8.":                                                         {Kind: FileSystemStopped, Device: "dm-3"},
	"BTRFS info (device sda2: state EA): forced readonly":                                        {Kind: FileSystemStopped, Device: "sda2"},
	"XFS (sda1): Metadata CRC error detected at xfs_agf_read_verify+0x9/0xd0, xfs_agf block 0x1": {Kind: FileSystemError, Device: "sda1"},
	"EXT4-fs error (device sda1): ext4_lookup:1855: inode #2: comm ls: deleted inode referenced": {Kind: FileSystemError, Device: "sda1"},
	"EXT4-fs error (device sda1) in ext4_reserve_inode_write:5752: Journal has aborted":          {Kind: FileSystemError, Device: "sda1"},
	"BTRFS: error (device sda2 state A) in btrfs_commit_transaction:2494: errno=-5 IO failure":   {Kind: FileSystemError, Device: "sda2"},
	"EXT4-fs warning (device sda1): ext4_dx_add_entry:2516: Directory (ino: 9) index full":       {Kind: FileSystemWarning, Device: "sda1"},
	"EXT4-fs (sda1): re-mounted. Opts: errors=remount-ro":                                        {Kind: FileSystemMounted, Device: "sda1"},
	"XFS (sdb): Mounting V5 Filesystem":                                                          {Kind: FileSystemMounted, Device: "sdb"},
	"XFS (sdb): Ending clean mount":                                                              {Kind: FileSystemMounted, Device: "sdb"},
	"EXT4-fs (sdb): mounted filesystem with ordered data mode. Opts: (null)":                     {Kind: FileSystemMounted, Device: "sdb"},
	"BTRFS info (device sdb): first mount of filesystem 0a1b":                                    {Kind: FileSystemMounted, Device: "sdb"},

	"unregister_netdevice: waiting for eth0.7 to become free. Usage count = 2":    {Kind: NetDeviceBusy, Device: "eth0.7"},
	"nf_conntrack: table full, dropping packet":                                   {Kind: ConntrackFull},
	"nf_conntrack: nf_conntrack: table full, dropping packet":                     {Kind: ConntrackFull},
	"nf_conntrack: nf_conntrack: table full in netns 4026532315, dropping packet": {Kind: PodConntrackFull},
	"neighbour: arp_cache: neighbor table overflow!":                              {Kind: ARPTableFull},
	"neighbour: ndisc_cache: neighbor table overflow!":                            {Kind: NeighbourTableFull},
	"TCP: out of memory -- consider tuning tcp_mem":                               {Kind: TCPMemoryFull},
	"VFS: file-max limit 65536 reached":                                           {Kind: FileMaxReached},

	"oom-kill:constraint=CONSTRAINT_NONE,nodemask=(null),cpuset=/,mems_allowed=0,2,global_oom,task_memcg=/system.slice/a.service,task=a,pid=1,b,pid=7,uid=0": {
		Kind: OOMKill, Task: KernelTask{"a,pid=1,b", 7}, Cgroup: "/system.slice/a.service", OOM: OOM{Scope: OOMOfNode}},
	"oom-kill:constraint=CONSTRAINT_CPUSET,nodemask=1,cpuset=a,mems_allowed=1,global_oom,task_memcg=/a,task=a,pid=7,uid=0": {
		Kind: OOMKill, Task: KernelTask{"a", 7}, Cgroup: "/a", OOM: OOM{Scope: OOMOfNUMANodes}},
	"Out of memory: Killed process 7 (java) " + victimSize + ", UID:0 pgtables:80kB oom_score_adj:999": {
		Kind: OOMKill, Task: KernelTask{"java", 7}, OOM: OOM{Scope: OOMOfNode, RSSBytes: 1 << 20}},
	"Killed process 7 (java) " + victimSize:                        {Kind: OOMKill, Task: KernelTask{"java", 7}, OOM: OOM{RSSBytes: 1 << 20}},
	"Out of memory: Kill process 7 (a) score 9 or sacrifice child": {Kind: OOMKill, OOM: OOM{Scope: OOMOfNode}},
	"Task in /a/b killed as a result of limit of /a":               {Kind: OOMKill, Cgroup: "/a/b", OOM: OOM{Scope: OOMOfCgroup, LimitedCgroup: "/a"}},

	"kubelet: page allocation failure: order:4, mode:0x40cc0(GFP_KERNEL|__GFP_COMP), nodemask=(null)": {Kind: AllocationFailed, Task: KernelTask{Name: "kubelet"}},
	"cgroup: fork rejected by pids controller in " + podGroup:                                         {Kind: ForkRejected, Cgroup: podGroup},
	"runc:[2:INIT][41]: segfault at 0 ip 00007f0a sp 00007ffd error 4 in libc.so.6[7f00+1000]":        {Kind: ProcessCrashed, Task: KernelTask{"runc:[2:INIT]", 41}},
	"traps: crun[41] general protection fault ip:7f0a sp:7ffd error:0 in crun[400000+1000]":           {Kind: ProcessCrashed, Task: KernelTask{"crun", 41}},
	"traps: conmon[41] trap invalid opcode ip:7f0a sp:7ffd error:0":                                   {Kind: ProcessCrashed, Task: KernelTask{"conmon", 41}},

	"EDAC MC0: 1 CE memory read error on DIMM_A1 (channel:0 slot:0 page:0x12 offset:0x40 grain:32 syndrome:0x0)": {Kind: CorrectedHardwareError},
	"EDAC MC1: 1 UE on DIMM_B1 (channel:1 slot:0 page:0x12 offset:0x40 grain:32)":                                {Kind: HardwareError},
	"{1}[Hardware Error]: event severity: corrected":                                                             {Kind: CorrectedHardwareError},
	"{2}[Hardware Error]: event severity: recoverable":                                                           {Kind: HardwareError},
	"{3}[Hardware Error]: event severity: fatal":                                                                 {Kind: HardwareError},
	"mce: [Hardware Error]: Machine check events logged":                                                         {Kind: CorrectedHardwareError},
	"mce: [Hardware Error]: CPU 3: Machine Check Exception: 5 Bank 1: bd80000000100134":                          {Kind: HardwareError},
	"Memory failure: 0x1a2b3: recovery action for dirty LRU page: Recovered":                                     {Kind: HardwareError},
	"clocksource: timekeeping watchdog on CPU1: Marking clocksource 'tsc' as unstable because the skew is":       {Kind: UnstableClock},
}

func TestEachWordingOfTheKernel(t *testing.T) {
	for text, want := range kernelLines {
		want.Text = text
		if got, is := ParseKernelLine(want.Line); !is || got != want {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
	for _, w := range wordings {
		covered := w.kind == harmless
		for text := range kernelLines {
			covered = covered || w.mayMatch(text) && w.pattern().MatchString(text)
		}
		if !covered {
			t.Errorf("no line tests %s", w.pattern())
		}
	}
}

func TestLinesThatTellOfNoTrouble(t *testing.T) {
	for _, text := range []string{
		"",
		"operation not supported error, dev sda, sector 8 op 0x1:(WRITE) flags 0x0 phys_seg 0 prio class 0",
		"blk_update_request: critical target error, dev sda, sector 8 op 0x9:(WRITE_ZEROES) flags 0x800 phys_seg 0 prio class 0",
		"I/O error, dev vda, sector 8 op 0x3:(DISCARD) flags 0x0 phys_seg 1 prio class 2",
		"nvme nvme0: I/O tag 13 (a00d) QID 2 timeout, completion polled",
		"nvme nvme0: Shutdown timeout set to 10 seconds",
		"NMI watchdog: Enabled. Permanently consumes one hw-PMU counter.",
		"EXT4-fs (sda1): error count since last fsck: 2",
		"EDAC MC0: Giving out device to module skx_edac controller Skylake Socket#0 IMC#0: DEV 0000:3a:0a.0 (INTERRUPT)",
		`"echo 0 > /proc/sys/kernel/hung_task_timeout_secs" disables this message.`,
		"RIP: 0033:0x7f0a12345678",
		"clocksource: Switched to clocksource tsc",
	} {
		if m, is := ParseKernelLine(census.Line{Text: text}); is {
			t.Errorf("%q is taken for %s", text, m.Kind)
		}
	}
}

// tenantLines are lines of the kernel's that have a process's name and a file's, with the kind that each is.
func tenantLines(process, file string) map[string]KernelKind {
	return map[string]KernelKind{
		process + "[7]: segfault at 0 ip 0000000000401000 sp 00007ffd error 4 in " + file + "[400000+1000]":    ProcessCrashed,
		"traps: " + process + "[7] trap divide error ip:401000 sp:7ffd error:0 in " + file + "[400000+1000]":   ProcessCrashed,
		process + ": page allocation failure: order:4, mode:0xcc0(GFP_KERNEL), nodemask=(null),cpuset=" + file: AllocationFailed,
		process + " invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=999":                "",
		process + " (7): drop_caches: 3":                                    "",
		"process '" + process + "' launched '" + file + "' with NULL argv":  "",
		"overlayfs: failed to resolve '" + file + "': -2":                   "",
		"xfs: Unknown parameter '" + file:                                   "",
		"INFO: task " + process + ":7 blocked for more than 120 seconds.":   HungTask,
		"EXT4-fs warning (device sdz): f:1: inode #2: comm a: path " + file: FileSystemWarning,
	}
}

func expectNoForgery(t *testing.T, process, file string) {
	t.Helper()
	for text, want := range tenantLines(process, file) {
		m, _ := ParseKernelLine(census.Line{Text: text})
		if m.Kind != want || m.Task.ID != 0 && m.Task.ID != 7 || m.Device != "" && m.Device != "sdz" {
			t.Errorf("%q is taken for %+v", text, m)
		}
	}
}

func TestATenantsNamesForgeNoMessage(t *testing.T) {
	for text := range kernelLines {
		if strings.Contains(text, `\`) {
			continue
		}
		for cut := 1; cut <= 15; cut++ {
			expectNoForgery(t, text[:cut], text[cut:])
			expectNoForgery(t, text[:cut], text)
		}
	}
}

func parseTexts(apart time.Duration, texts ...string) []KernelMessage {
	var lines []census.Line
	for i, text := range texts {
		lines = append(lines, census.Line{Time: time.Unix(0, 0).Add(time.Duration(i) * apart), Text: text})
	}
	return ParseKernelLog(lines)
}

func TestTheLinesOfOneKillAreOneMessage(t *testing.T) {
	at := func(limited string) string {
		return "oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=a,mems_allowed=0,oom_memcg=" + limited + ",task_memcg=" + containerGroup + ",task=java,pid=7,uid=0"
	}
	const killed = "Killed process 7 (java) " + victimSize
	for name, test := range map[string]struct {
		lines    []string
		limited  string
		ownLimit bool
	}{
		"its own limit":    {[]string{at(containerGroup), "Memory cgroup out of memory: " + killed}, containerGroup, true},
		"that of all pods": {[]string{at("/kubepods.slice"), "Memory cgroup out of memory: " + killed}, "/kubepods.slice", false},
		"before Linux 5.0": {[]string{"Task in " + containerGroup + " killed as a result of limit of " + podGroup,
			"Memory cgroup out of memory: Kill process 6 (sh) score 9 or sacrifice child", killed}, podGroup, true},
	} {
		got := parseTexts(time.Millisecond, test.lines...)
		if len(got) != 1 || got[0].Task != (KernelTask{"java", 7}) || got[0].OOM != (OOM{Scope: OOMOfCgroup, LimitedCgroup: test.limited, RSSBytes: 1 << 20}) ||
			got[0].PodUID() != "0a1b2c3d-0000-4000-8000-00000000abcd" || got[0].AtOwnLimit() != test.ownLimit {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	if got := parseTexts(time.Millisecond, at(podGroup), killed, groupKillLine, killed, "Killed process 8 (sh) "+victimSize); len(got) != 1 || got[0].OOM.RSSBytes != 2<<20 {
		t.Errorf("the kill of a whole cgroup is %+v", got)
	}
	// The kernel leaves the first line out when kills come fast.
	if got := parseTexts(time.Millisecond, at(podGroup), killed, "Memory cgroup out of memory: Killed process 8 (sh) "+victimSize); len(got) != 2 || got[1].Cgroup != "" {
		t.Errorf("two kills are %+v", got)
	}
}

func TestAnOopsHasTheFunctionOfItsOwnDump(t *testing.T) {
	lines := []string{"Oops: 0000 [#1] SMP", "CPU: 1 PID: 7 Comm: a", "RIP: 0010:first+0x1/0x2 [mod]", "RIP: 0010:second+0x1/0x2"}
	if got := parseTexts(time.Millisecond, lines...); len(got) != 1 || got[0].Function != "first" || got[0].Module != "mod" {
		t.Errorf("got %+v", got)
	}
	if got := parseTexts(time.Minute, lines...); len(got) != 1 || got[0].Function != "" {
		t.Errorf("with a later warning's dump, got %+v", got)
	}
}

func FuzzParseKernelLog(f *testing.F) {
	for text := range kernelLines {
		f.Add(text + "\nKilled process 7 (java) " + victimSize)
	}
	f.Fuzz(func(t *testing.T, log string) {
		texts := strings.Split(log, "\n")
		for _, m := range parseTexts(time.Second, texts...) {
			if !slices.Contains(texts, m.Text) || m.Kind == "" || m.Kind == harmless || m.Kind == codeAddress || min(m.Seconds, m.OOM.RSSBytes, int64(m.Task.ID)) < 0 {
				t.Errorf("got %+v", m)
			}
		}
	})
}

func FuzzATenantsNames(f *testing.F) {
	f.Add("Oops: 0000 [#1]", " SMP")
	f.Add("XFS (a): ", "I/O Error Detected. Shutting down filesystem")
	f.Fuzz(func(t *testing.T, process, file string) {
		// /dev/kmsg would have escaped the others.
		if len(process) <= 15 && !strings.ContainsFunc(process+file, func(r rune) bool { return r < ' ' || r > '~' || r == '\\' }) {
			expectNoForgery(t, process, file)
		}
	})
}

func BenchmarkParseKernelLog(b *testing.B) {
	lines := slices.Repeat([]census.Line{{Text: "cni0: port 12(veth1a2b3c4d) entered forwarding state"}}, census.MaxLines)
	for b.Loop() {
		ParseKernelLog(lines)
	}
}
