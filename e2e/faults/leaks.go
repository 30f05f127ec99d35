package faults

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// In these faults, something leaks or fills.
var leaks = []Fault{podMounts, hostMounts, leftCgroups, Zombies, threads, descriptors, inotify, inodes, fullVolume, deletedFile}

// mountPoint makes a folder a mount of its own, so that all mounts below it can be taken away at once.
func (s *Scene) mountPoint(dir string) step {
	return s.change(`mkdir -p "$1"; mount -t tmpfs tmpfs "$1"`, `umount -l "$1"; rmdir "$1"`, dir)
}

// podMounts is a storage driver that has left 8,000 mounts on the node.
var podMounts = Fault{
	Name: "pod-mounts", Culprit: podOf("Deployment/csi-node"),
	Stage: func(ctx context.Context, s *Scene) error {
		const dir = "/var/lib/csi-node"
		driver := s.program("csi-node", "mounts 8000 /data", hostPath(dir, corev1.HostPathDirectory), func(p *corev1.PodSpec) {
			p.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: ptr.To(true)}
			p.Containers[0].VolumeMounts[0].MountPropagation = ptr.To(corev1.MountPropagationBidirectional)
		})
		return inOrder(ctx, s.mountPoint(dir), driver.start(1), driver.untilLogged("ready"))
	},
}

// hostMounts is 8,000 mounts that were left by a program that has ended.
var hostMounts = Fault{
	Name: "host-mounts", Culprit: named(v1alpha2.CulpritMount, "/var/lib/snapshots"),
	Stage: func(ctx context.Context, s *Scene) error {
		const dir = "/var/lib/snapshots"
		return inOrder(ctx, s.mountPoint(dir), s.sh(`"$1" -exit mounts 8000 "$2"`, s.workload, dir))
	},
}

// leftCgroups is 1,200 empty cgroups that a batch system has left below its own.
var leftCgroups = Fault{
	Name: "left-cgroups", Culprit: named(v1alpha2.CulpritKernel, "batch.service"),
	Stage: func(ctx context.Context, s *Scene) error {
		unit := s.unit("batch")
		return inOrder(ctx, unit.create, s.change(`for dir; do cd "$dir"; mkdir $(seq -w 1200); done`, `for dir; do cd "$dir"; rmdir $(seq -w 1200); done`, unit.dirs()...))
	},
}

// Zombies is a container whose first process does not reap the 1,500 orphans that it inherits.
var Zombies = Fault{
	Name: "zombies", Culprit: podOf("Deployment/renderer"),
	Stage: func(ctx context.Context, s *Scene) error {
		renderer := s.app("renderer", `(for i in $(seq 1500); do (true &); done; echo ready) & exec sleep inf`)
		return inOrder(ctx, renderer.start(1), renderer.untilLogged("ready"))
	},
}

// threads is a pod whose threads have used up its limit on tasks, which is written as a kubelet's podPidsLimit would be.
var threads = Fault{
	Name: "threads", Culprit: podOf("Deployment/indexer"),
	Stage: func(ctx context.Context, s *Scene) error {
		indexer := s.program("indexer", "threads 1000")
		return inOrder(ctx, indexer.start(1), indexer.inGroup(func(g group) step { return g.write("pids.max", "1024") }), indexer.untilLogged("refused"))
	},
}

var descriptors = Fault{
	Name: "descriptors", Culprit: podOf("Deployment/gateway"),
	Stage: func(ctx context.Context, s *Scene) error {
		gateway := s.program("gateway", "descriptors 4096")
		return inOrder(ctx, gateway.start(1), gateway.untilLogged("ready"))
	},
}

// inotify uses up the instances of a user that only this pod runs as, since the limit holds for the whole machine.
var inotify = Fault{
	Name: "inotify", Culprit: podOf("Deployment/reloader"),
	Stage: func(ctx context.Context, s *Scene) error {
		reloader := s.program("reloader", "inotify 8192", func(p *corev1.PodSpec) {
			p.SecurityContext = &corev1.PodSecurityContext{RunAsUser: ptr.To[int64](48213)}
		})
		return inOrder(ctx, reloader.start(1), reloader.untilLogged("ready"))
	},
}

// inodes is a pod whose small files take nearly all inodes of /run. The rest are enough to start a few pods.
var inodes = Fault{
	Name: "inodes", Culprit: podOf("Deployment/sessions"),
	Stage: func(ctx context.Context, s *Scene) error {
		const dir = "/run/sessions"
		sessions := s.app("sessions", `cd /data; seq -w $(($(stat -f -c %d .) - 600)) | sed s/^/sess_/ | xargs touch; echo ready; `+idle,
			hostPath(dir, corev1.HostPathDirectory))
		return inOrder(ctx, s.shrinkRun("nr_inodes=30000"), s.change(`mkdir "$1"`, `rm -r "$1"`, dir), sessions.start(1), sessions.untilLogged("ready"))
	},
}

// fullVolume is a pod that has filled a volume in memory.
var fullVolume = Fault{
	Name: "full-volume", Culprit: podOf("Deployment/uploads"),
	Stage: func(ctx context.Context, s *Scene) error {
		uploads := s.app("uploads", `dd if=/dev/zero of=/data/spool bs=1M count=127; echo ready; `+idle, volume("/data", corev1.VolumeSource{
			EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: ptr.To(resource.MustParse("128Mi"))},
		}))
		return inOrder(ctx, uploads.start(1), uploads.untilLogged("ready"))
	},
}

// deletedFile is a service that nearly fills /run with a file that it has deleted, and keeps open.
var deletedFile = Fault{
	Name: "deleted-file", Culprit: named(v1alpha2.CulpritProcess, "log-shipper"),
	Stage: func(ctx context.Context, s *Scene) error {
		return inOrder(ctx, s.shrinkRun("size=256m"), s.service("log-shipper", "deleted-file 248 /run"))
	},
}
