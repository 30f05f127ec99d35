package evidence

import (
	"regexp"
	"strings"
	"sync"
)

// KernelKind is what a message of the kernel's tells of. Its value follows "the kernel logged" in a sentence.
type KernelKind string

// The kinds.
const (
	HungTask KernelKind = "a hung task"
	// LockHolder follows a HungTask since Linux 6.15.
	LockHolder      KernelKind = "who holds a hung task's lock"
	SoftLockup      KernelKind = "a soft lockup"
	HardLockup      KernelKind = "a hard lockup"
	RCUStall        KernelKind = "an RCU stall"
	WorkqueueLockup KernelKind = "a workqueue lockup"
	// Oops is logged once for each fault that kills a task in the kernel. KernelBug comes before some of those, and also alone.
	Oops      KernelKind = "an oops"
	KernelBug KernelKind = "a bug of its own"

	IOError       KernelKind = "an I/O error"
	DeviceTimeout KernelKind = "a disk's timeout"
	// FileSystemStopped is XFS's shutdown, an aborted journal, or a file system that makes itself read-only.
	FileSystemStopped KernelKind = "a file system's shutdown"
	FileSystemError   KernelKind = "a file system's error"
	FileSystemWarning KernelKind = "a file system's warning"
	// FileSystemMounted ends what was logged of its device before.
	FileSystemMounted KernelKind = "a mount"

	NetDeviceBusy KernelKind = "a network device that it cannot remove"
	ConntrackFull KernelKind = "a full conntrack table"
	// PodConntrackFull is in a network namespace other than the node's. Older kernels log that as ConntrackFull.
	PodConntrackFull   KernelKind = "a full conntrack table in a pod's network"
	FileMaxReached     KernelKind = "that it can open no more files"
	ARPTableFull       KernelKind = "a full table of IPv4 neighbours"
	NeighbourTableFull KernelKind = "a full table of IPv6 neighbours"
	TCPMemoryFull      KernelKind = "that TCP is out of memory"

	OOMKill          KernelKind = "an OOM kill"
	AllocationFailed KernelKind = "a failure to allocate pages"
	ForkRejected     KernelKind = "a fork that a cgroup's limit refused"
	ProcessCrashed   KernelKind = "a process's crash"

	CorrectedHardwareError KernelKind = "a hardware error that was corrected"
	HardwareError          KernelKind = "a hardware error that was not corrected"
	UnstableClock          KernelKind = "an unstable clock source"

	// groupKill is the line after which the rest of a victim's cgroup is killed, as a container is on cgroup v2.
	groupKill KernelKind = "a kill of a whole cgroup"
	// codeAddress is the line of a dump of the registers that names the function.
	codeAddress KernelKind = "where it was"
	// harmless keeps a line from the wordings after it.
	harmless KernelKind = "nothing"
)

// wordings are what Linux has printed from 4.18 on. The first that matches counts.
//
// A tenant chooses the names of its processes and files, and some lines begin with a process's name. So each
// pattern begins at the start of the line, and has no wildcard within the 15 bytes that such a name can fill.
var wordings = []wording{
	// kernel/hung_task.c
	begins(HungTask, "INFO: task ", `{task}:{id} blocked(?: in I/O wait)? for more than {seconds} seconds\.$`),
	begins(LockHolder, "INFO: task ", `{task}:{id} (?:is |<\w+> )?blocked on an? (?:mutex|semaphore|rw-semaphore) likely (?:owned|last held) by task `+
		`(?P<holder>{name}):(?P<holderID>\d{1,9})(?:\.| <\w+>)?$`),

	// kernel/watchdog.c, kernel/rcu/tree_stall.h and kernel/workqueue.c
	has(SoftLockup, "BUG: soft lockup", `(?:NMI )?(?:watchdog: )?BUG: soft lockup - CPU#\d+ stuck for {seconds}s! \[{task}:{id}\]$`),
	has(HardLockup, "LOCKUP", `(?:NMI )?(?:watchdog: )?(?:CPU\d+: )?Watchdog detected hard LOCKUP on cpu \d+`),
	has(RCUStall, "INFO: rcu_", `(?:rcu: )?INFO: rcu_(?:sched|preempt|bh) (?:self-detected stall on CPU|detected stalls on CPUs/tasks)`),
	begins(WorkqueueLockup, "BUG: workqueue lockup - pool", `.* stuck for {seconds}s!$`),

	// arch/x86/kernel/dumpstack.c, arch/arm64/kernel/traps.c, each one's mm/fault.c, and lib/bug.c
	has(Oops, "[#", `(?:(?:Oops|Internal error): [\w ,-]+|Oops|(?:segment-related )?general protection fault[\w ,-]*|divide error|invalid opcode|int3|double fault|stack segment|Bad pagetable)`+
		`: [0-9a-f]{4,16} \[#\d+\](?: +[A-Z_]+)* *$`),
	begins(codeAddress, "RIP: 0010:", `{function}`),
	begins(codeAddress, "pc : ", `{function}`),
	begins(KernelBug, "BUG: ", `(?:kernel NULL pointer|unable to handle|scheduling while atomic|sleeping function called|Bad page (?:state|map|cache)|Bad rss-counter|`+
		`non-zero pgtables_bytes|(?:\w+ )?stack guard page was hit|spinlock (?:bad magic|recursion|already unlocked|wrong)|workqueue leaked|KFENCE: [\w -]+ in \w+\+0x)`),
	begins(KernelBug, "kernel BUG at ", `[\w./-]+:\d+!$`),
	begins(KernelBug, "Unable to handle kernel ", ``),

	// block/blk-mq.c and fs/buffer.c. Many healthy devices refuse to discard or to write zeroes.
	has(harmless, ", sector ", `{block}(?:operation not supported error|[\w/ ]+ error, dev {device}, sector \d+ op 0x\w+:\((?:DISCARD|WRITE_ZEROES|WRITE_SAME)\))`),
	has(IOError, ", sector ", `{block}(?:I/O|timeout|critical (?:medium|target|nexus|space allocation)|recoverable transport|protection|device offline|reservation conflict)`+
		` error, dev {device}, sector \d+`),
	begins(IOError, "Buffer I/O error on dev", `(?:ice)? {device}, logical block \d+`),

	// drivers/nvme/host and drivers/scsi
	begins(harmless, "nvme nvme", `\d+: I/O .* timeout, completion polled$`),
	begins(DeviceTimeout, "nvme ", `(?P<device>nvme\d+): (?:I/O (?:tag )?\d+ .*QID \d+ timeout|controller is down|Disabling device after reset failure|Removing after probe failure)`),
	begins(DeviceTimeout, "sd ", `[\d:]+ \[{device}\] (?:tag#\d+ )?timing out command, waited {seconds}s$`),
	begins(DeviceTimeout, "sd ", `[\d:]+ (?:\[{device}\] )?(?:Device offlined - not ready|rejecting I/O to offline device)`),

	// fs/xfs
	begins(FileSystemStopped, "XFS (", `{device}\): (?:(?:(?:Log |Metadata )?I/O Error|Corruption of (?:in-memory data|on-disk metadata)|Block device removal|User initiated shutdown)`+
		`.* Shutting down filesystem|Filesystem has been shut down)`),
	begins(IOError, "XFS (", `{device}\): (?:metadata I/O error|log I/O error|writeback error on)`),
	begins(FileSystemError, "XFS (", `{device}\): (?:Metadata (?:corruption|CRC error) detected|Corruption detected|Internal error )`),
	begins(FileSystemMounted, "XFS (", `{device}\): (?:Mounting V\d [Ff]ilesystem|Ending clean mount|Ending recovery)`),

	// fs/ext4 and fs/jbd2. A journal's name is its device's, with the number of its inode.
	begins(FileSystemStopped, "EXT4-fs (", `{device}\): (?:Remounting filesystem read-only|shut down requested)`),
	begins(FileSystemStopped, "Aborting journal on device ", `{device}-\d+\.$`),
	begins(IOError, "EXT4-fs (", `{device}\): I/O error while writing superblock`),
	begins(IOError, "EXT4-fs warning (device ", `{device}\): ext4_end_bio:\d+: I/O error`),
	begins(FileSystemError, "EXT4-fs error (device ", `{device}\)`),
	begins(FileSystemWarning, "EXT4-fs warning (device ", `{device}\)`),
	begins(FileSystemMounted, "EXT4-fs (", `{device}\): (?:mounted filesystem|re-mounted)`),

	// fs/btrfs
	begins(FileSystemStopped, "BTRFS info (device ", `{device}(?::? state \w+)?\): forced readonly$`),
	begins(FileSystemError, "BTRFS", `:? (?:error|critical) \(device {device}(?::? state \w+)?\)`),
	begins(FileSystemMounted, "BTRFS info (device ", `{device}\): (?:first mount of filesystem|has skinny extents)`),

	// net/core, net/netfilter, net/ipv4/tcp.c and fs/file_table.c
	begins(NetDeviceBusy, "unregister_netdevice: waiting for ", `(?P<device>\S{1,60}) to become free\. Usage count = -?\d+$`),
	begins(ConntrackFull, "nf_conntrack: ", `(?:nf_conntrack: )?table full, dropping packet`),
	begins(PodConntrackFull, "nf_conntrack: ", `(?:nf_conntrack: )?table full in netns \d+, dropping packet`),
	begins(ARPTableFull, "neighbour: arp_cache: neighbor table overflow!", `$`),
	begins(NeighbourTableFull, "neighbour: ndisc_cache: neighbor table overflow!", `$`),
	begins(TCPMemoryFull, "TCP: out of memory -- consider tuning tcp_mem", `$`),
	begins(FileMaxReached, "VFS: file-max limit ", `\d+ reached$`),

	// mm/oom_kill.c, mm/memcontrol.c, mm/page_alloc.c and kernel/cgroup/pids.c. The last two wordings of an OOM kill ended with Linux 5.0.
	begins(OOMKill, "oom-kill:constraint=CONSTRAINT_", `(?P<scope>[A-Z_]+),nodemask=.*?(?:,oom_memcg=(?P<limited>[^,]*)|,global_oom),task_memcg=(?P<cgroup>[^,]*),task={task},pid={id},uid=\d+$`),
	has(OOMKill, "Killed process ", `(?:(?P<scope>Out of memory|Memory cgroup out of memory)(?: \(oom_kill_allocating_task\))?: )?Killed process {id} \({task}\),? (?:UID \d+, )?`+
		`total-vm:\d+kB, anon-rss:{size}, file-rss:{size}, shmem-rss:{size}`),
	begins(groupKill, "Tasks in ", `/\S* are going to be killed due to memory\.oom\.group set$`),
	begins(OOMKill, "Task in ", `(?P<cgroup>/\S*) killed as a result of limit of (?P<limited>/\S*)$`),
	has(OOMKill, "Kill process ", `(?P<scope>Out of memory|Memory cgroup out of memory): Kill process \d+ \({name}\) score \d+ or sacrifice child$`),
	has(AllocationFailed, ": page allocation failure: ", `{task}: page allocation failure: order:\d+, mode:`),
	begins(ForkRejected, "cgroup: fork rejected by pids controller in ", `(?P<cgroup>/.*)$`),

	// arch/x86/mm/fault.c and arch/x86/kernel/traps.c
	has(ProcessCrashed, "]: segfault at ", `{task}\[{id}\]: segfault at [0-9a-f]+ ip `),
	begins(ProcessCrashed, "traps: ", `{task}\[{id}\] (?:general protection(?: fault)?|trap [a-z0-9 ]+) ip:[0-9a-f]+ sp:`),

	// drivers/edac/edac_mc.c, drivers/firmware/efi/cper.c, arch/x86/kernel/cpu/mce/core.c and mm/memory-failure.c
	begins(CorrectedHardwareError, "EDAC MC", `\d+: \d+ CE [\w -]*on .* page:0x[0-9a-f]+ offset:0x[0-9a-f]+ grain:\d+.*\)$`),
	begins(HardwareError, "EDAC MC", `\d+: \d+ UE [\w -]*on .* page:0x[0-9a-f]+ offset:0x[0-9a-f]+ grain:\d+.*\)$`),
	begins(CorrectedHardwareError, "{", `\d+\}\[Hardware Error\]: event severity: corrected$`),
	begins(HardwareError, "{", `\d+\}\[Hardware Error\]: event severity: (?:recoverable|fatal)$`),
	begins(CorrectedHardwareError, "mce: [Hardware Error]: Machine check events logged", `$`),
	begins(HardwareError, "mce: ", `(?:\[Hardware Error\]: CPU \d+: Machine Check Exception|Uncorrected hardware memory error)`),
	begins(HardwareError, "Memory failure: 0x", `[0-9a-f]+: recovery action for `),

	// kernel/time/clocksource.c
	begins(UnstableClock, "clocksource: ", `(?:timekeeping watchdog on CPU\d+: )?Marking clocksource '?[\w-]+'? (?:as )?unstable`),
}

// wording is one form of a message.
type wording struct {
	kind KernelKind
	// mark is a literal that spares most lines the pattern. It begins the line, unless anywhere is set.
	mark     string
	anywhere bool
	pattern  func() *regexp.Regexp
}

// begins makes a wording of a line's first words, and a pattern for what follows them.
func begins(kind KernelKind, start, rest string) wording {
	return wording{kind, start, false, sync.OnceValue(func() *regexp.Regexp { return compileWording(regexp.QuoteMeta(start) + rest) })}
}

// has makes a wording of some words within a line, and a pattern for the line from its start.
func has(kind KernelKind, mark, whole string) wording {
	return wording{kind, mark, true, sync.OnceValue(func() *regexp.Regexp { return compileWording(whole) })}
}

func (w *wording) mayMatch(text string) bool {
	if w.anywhere {
		return strings.Contains(text, w.mark)
	}
	return text != "" && text[0] == w.mark[0] && strings.HasPrefix(text, w.mark)
}

// compileWording spells out the words in braces, which the patterns share.
func compileWording(pattern string) *regexp.Regexp {
	// A task's name has up to 15 bytes, and /dev/kmsg escapes those that are not printable.
	const name = `(?:\\x[0-9a-f]{2}|[^\\]){0,15}`
	return regexp.MustCompile("^" + strings.NewReplacer(
		"{name}", name,
		"{task}", `(?P<task>`+name+`)`,
		"{id}", `(?P<id>\d{1,9})`,
		"{device}", `(?P<device>[\w!/-]{1,32})`,
		"{seconds}", `(?P<seconds>\d{1,9})`,
		"{size}", `(?P<kB>\d{1,12})kB`,
		"{function}", `(?P<function>\w{1,128})[\w.]*\+0x[0-9a-f]+/0x[0-9a-f]+(?: \[(?P<module>\w{1,64})[\w ]*\])?$`,
		"{block}", `(?:blk_update_request: |print_req_error: )?`,
	).Replace(pattern))
}
