package faults

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
)

// In these faults, a disk or a file system of the VM's stops serving.
var sickDisks = []Fault{busyDisk, hungWriter, suspendedDisk, slowDisk, frozenFileSystem, remountedReadOnly, readOnlyFileSystem, failingDisk}

// theVolume is the kernel's name for the VM's one device-mapper volume.
var theVolume = named(v1alpha2.CulpritDevice, "dm-0")

const runtimeFolder = "/var/lib/containerd"

// remap gives the volume another table, of which target is the end.
func (s *Scene) remap(target string) step {
	const load = `dmsetup reload "$1" --table "0 $(blockdev --getsz /dev/vda) $2"; dmsetup resume --nolockfs "$1"`
	return s.inVM(load, `set -- "$1" "linear /dev/vda 0"; `+load, cluster.VMVolume, target)
}

// withNewPod has the runtime write to its volume, as it does on any node in use.
func (s *Scene) withNewPod(obstacle step) step {
	return s.startPodsBehind(obstacle, s.app("orders", idle), 1)
}

// busyDisk is a pod whose writes queue up on the runtime's volume, each of which takes 100 ms.
var busyDisk = Fault{
	Name: "vm-io-hog", Culprit: podOf("Deployment/compactor"),
	Stage: func(ctx context.Context, s *Scene) error {
		compactor := s.app("compactor", `for i in 1 2 3 4; do while :; do dd if=/dev/zero of=/segment$i bs=1M count=32 oflag=direct conv=notrunc; done & done; `+idle)
		return inOrder(ctx, s.remap("delay /dev/vda 0 100"), compactor.start(1), compactor.untilLogged("records out"))
	},
}

// hungWriter is a pod that writes to a volume which a backup has frozen. The kernel reports it after 10 s, and not 2 minutes.
var hungWriter = Fault{
	Name: "vm-hung-task", Culprit: named(v1alpha2.CulpritMount, "/mnt/journal"),
	Stage: func(ctx context.Context, s *Scene) error {
		const dir = "/mnt/journal"
		writer := s.app("bookkeeper", `trap 'exit 0' TERM; while :; do echo entry >>/data/journal; sleep 1; done`, hostPath(dir, corev1.HostPathDirectory))
		return inOrder(ctx, s.sysctl("kernel.hung_task_timeout_secs", "10"),
			s.inVM(`mke2fs -q -t ext4 /var/journal.img 16M; mount --mkdir -o loop /var/journal.img "$1"`, `umount "$1"; rm /var/journal.img`, dir),
			writer.start(1), s.inVM(`fsfreeze -f "$1"`, `fsfreeze -u "$1"`, dir),
			s.untilTrue("the kernel reports it", `dmesg --since '20 seconds ago' | grep -q 'blocked for more than'`))
	},
}

var suspendedDisk = Fault{
	Name: "vm-suspended-disk", Culprit: theVolume, NeedsAgent: true,
	Stage: func(ctx context.Context, s *Scene) error {
		return inOrder(ctx, s.withNewPod(s.inVM(`dmsetup suspend "$1"`, `dmsetup resume "$1"`, cluster.VMVolume)), s.untilGoroutine("RunPodSandbox"))
	},
}

// slowDisk takes 2 s for each write.
var slowDisk = Fault{
	Name: "vm-slow-disk", Culprit: theVolume, NeedsAgent: true,
	Stage: func(ctx context.Context, s *Scene) error {
		return inOrder(ctx, s.withNewPod(s.remap("delay /dev/vda 0 0 /dev/vda 0 2000")), s.untilGoroutine("RunPodSandbox"))
	},
}

// frozenFileSystem is a backup that has not thawed the runtime's file system.
var frozenFileSystem = Fault{
	Name: "vm-frozen-file-system", Culprit: named(v1alpha2.CulpritMount, runtimeFolder), NeedsAgent: true,
	Stage: func(ctx context.Context, s *Scene) error {
		return inOrder(ctx, s.withNewPod(s.inVM(`fsfreeze -f "$1"`, `fsfreeze -u "$1"`, runtimeFolder)), s.untilGoroutine("RunPodSandbox"))
	},
}

// remountedReadOnly stops the runtime for a moment, as a mount cannot be made read-only while a file is open for writing.
var remountedReadOnly = Fault{
	Name: "vm-remounted", Culprit: named(v1alpha2.CulpritMount, runtimeFolder), NeedsAgent: true,
	Stage: func(ctx context.Context, s *Scene) error {
		const remount = `systemctl stop containerd; mount -o "remount,bind,$2" "$1"; systemctl reset-failed containerd; systemctl start --no-block containerd`
		s.onUndo(s.AwaitRecovery)
		return inOrder(ctx, s.inVM(remount, `set -- "$1" rw; `+remount, runtimeFolder, "ro"), s.untilUnwritable)
	},
}

// readOnlyFileSystem is ext4's own answer to corruption, where it is mounted with errors=remount-ro.
var readOnlyFileSystem = Fault{
	Name: "vm-read-only", Culprit: named(v1alpha2.CulpritMount, runtimeFolder), NeedsAgent: true,
	Stage: func(ctx context.Context, s *Scene) error {
		return inOrder(ctx, s.rebootAfterwards, s.withNewPod(s.inVM(`sync; echo corruption >/sys/fs/ext4/dm-0/trigger_fs_error`, "")), s.untilUnwritable)
	},
}

// failingDisk fails every write, and still serves reads.
var failingDisk = Fault{
	Name: "vm-failing-disk", Culprit: theVolume, NeedsAgent: true,
	Stage: func(ctx context.Context, s *Scene) error {
		return inOrder(ctx, s.rebootAfterwards, s.sh("sync"), s.withNewPod(s.remap("flakey /dev/vda 0 0 3600 1 error_writes")), s.untilUnwritable)
	},
}

func (s *Scene) untilUnwritable(ctx context.Context) error {
	return s.untilTrue(runtimeFolder+" takes no writes", `! touch "$1"`, runtimeFolder)(ctx)
}
