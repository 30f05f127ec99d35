package faults

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
)

// In these faults, something that the daemons wait on hangs or fails.
var hangs = []Fault{
	CNISleeps, cniFails, cniSlow, cniGone, heldLock, fileGate, runcSleeps, execSleeps, runcFails, frozenCgroup, stuckStop, stoppedShim,
	slowRegistry, deadMount, stuckDriver, stoppedRuntime, stoppedKubelet,
}

// runc is a program that the runtime calls, as it calls a plugin.
var runc = slices.Concat(named(v1alpha2.CulpritProcess, "runc"), named(v1alpha2.CulpritPlugin, "runc"))

// startPodsBehind starts pods that a fault holds up. It puts their removal before the fault in the
// scene's record, as they cannot be removed until the fault is undone.
func (s *Scene) startPodsBehind(fault step, waiting *app, replicas int32) step {
	return func(ctx context.Context) error {
		if err := fault(ctx); err != nil {
			return err
		}
		faultEnds := len(s.undo)
		err := waiting.deploy(replicas)(ctx)
		s.undo = slices.Concat(s.undo[faultEnds:], s.undo[:faultEnds])
		return err
	}
}

// CNISleeps is a plugin for addresses that does not return.
var CNISleeps = Fault{
	Name: "cni-sleeps", Culprit: named(v1alpha2.CulpritPlugin, "host-local"),
	Stage: func(ctx context.Context, s *Scene) error {
		plugin := s.wrap("host-local", `if [ "$CNI_COMMAND" = ADD ]; then hang; fi`)
		return inOrder(ctx, s.startPodsBehind(plugin, s.app("orders", idle), 3), s.untilHanging(3))
	},
}

// cniFails has leaked reservations use up the node's addresses. The runtime calls ptp, which calls host-local.
var cniFails = Fault{
	Name: "cni-fails", Culprit: named(v1alpha2.CulpritPlugin, "ptp", "host-local"),
	Stage: func(ctx context.Context, s *Scene) error {
		const dir = "mkdir -p /var/lib/cni/networks/devcluster; cd /var/lib/cni/networks/devcluster; "
		leak := s.change(
			dir+`prefix=$(grep -o '10\.244\.[0-9]*' /etc/cni/net.d/*.conflist)
				for i in $(seq 2 254); do [ -e "$prefix.$i" ] || printf 'leaked\r\neth0' >"$prefix.$i"; done`,
			dir+`grep -l '^leaked' 10.* | xargs rm -f`)
		reviews := s.app("reviews", idle)
		return inOrder(ctx, s.startPodsBehind(leak, reviews, 3), reviews.untilEvent("FailedCreatePodSandBox"))
	},
}

// cniSlow is a plugin that takes 6 s to add a pod, on a node that gets a new pod every few seconds.
var cniSlow = Fault{
	Name: "cni-slow", Culprit: named(v1alpha2.CulpritPlugin, "ptp"),
	Stage: func(ctx context.Context, s *Scene) error {
		const slots = 12
		arrivals, count := s.app("arrivals", idle), 0
		s.onUndo(arrivals.removePods)
		if err := s.wrap("ptp", `if [ "$CNI_COMMAND" = ADD ]; then sleep 6; fi`)(ctx); err != nil {
			return err
		}
		s.keepDoing(ctx, 4*time.Second, func(ctx context.Context) error {
			if count++; count > slots {
				return nil
			}
			return arrivals.createCopy(ctx)
		})
		return arrivals.untilReady(1)(ctx)
	},
}

// cniGone is a node whose CNI configuration has been removed.
var cniGone = Fault{
	Name: "cni-gone", Culprit: named(v1alpha2.CulpritPlugin, "CNI"),
	Stage: func(ctx context.Context, s *Scene) error {
		const file = "/etc/cni/net.d/10-devcluster.conflist"
		s.onUndo(s.node.StartKubelet)
		remove, checkout := s.change(`cp "$1" /tmp/cni; rm "$1"`, `cp /tmp/cni "$1"`, file), s.app("checkout", idle)
		if s.node.Runtime() == cluster.CRIO { // It stays ready, and fails each new sandbox.
			return inOrder(ctx, s.startPodsBehind(remove, checkout, 2), checkout.untilEvent("FailedCreatePodSandBox"))
		}
		// A pod with an address shows that the node had a network, and is not a new one.
		return inOrder(ctx, checkout.start(1), remove, until("the node is not Ready", s.isNotReady))
	},
}

func (s *Scene) isNotReady(ctx context.Context) error {
	var node corev1.Node
	if err := s.api.Get(ctx, client.ObjectKey{Name: s.Node()}, &node); err != nil {
		return err
	}
	if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionFalse
	}) {
		return errors.New("it is Ready")
	}
	return nil
}

// heldLock is a pod that keeps the lock on the node's list of addresses.
var heldLock = Fault{
	Name: "held-lock", Culprit: podOf("Deployment/ip-audit"),
	Stage: func(ctx context.Context, s *Scene) error {
		audit := s.program("ip-audit", "hold-lock /data/lock", hostPath("/var/lib/cni/networks/devcluster", corev1.HostPathDirectory),
			func(p *corev1.PodSpec) { p.HostNetwork = true })
		hold := func(ctx context.Context) error { return inOrder(ctx, audit.start(1), audit.untilLogged("ready")) }
		return inOrder(ctx, s.startPodsBehind(hold, s.app("loyalty", idle), 2), s.untilTrue("a plugin waits", "grep -q -e '->' /proc/locks"))
	},
}

// fileGate is a virus scanner that has hung. It vets only a wrapper, since the real programs are all nodes'.
var fileGate = Fault{
	Name: "file-gate", Culprit: named(v1alpha2.CulpritProcess, "av-scan"),
	Stage: func(ctx context.Context, s *Scene) error {
		scan := func(ctx context.Context) error {
			return inOrder(ctx, s.wrap("host-local", ""), s.service("av-scan", "vet-file /opt/bin/host-local"))
		}
		return inOrder(ctx, s.startPodsBehind(scan, s.app("wishlist", idle), 2), s.untilTrue("a plugin waits", "grep -qs fanotify /proc/[0-9]*/wchan"))
	},
}

var runcSleeps = Fault{
	Name: "runc-sleeps", Culprit: runc, Blocks: []string{"RunPodSandbox", "CreateContainer"},
	Stage: func(ctx context.Context, s *Scene) error {
		wrapper := s.wrap("runc", `for word; do if [ "$word" = create ]; then hang; fi; done`)
		return inOrder(ctx, s.startPodsBehind(wrapper, s.app("shipping", idle), 2), s.untilHanging(2))
	},
}

// execSleeps is a runc that starts containers, but hangs when it is to run a probe in one.
var execSleeps = Fault{
	Name: "runc-exec-sleeps", Culprit: runc,
	Stage: func(ctx context.Context, s *Scene) error {
		return inOrder(ctx, s.app("sessions", idle, execProbe(5)).start(2),
			s.wrap("runc", `for word; do if [ "$word" = exec ]; then hang; fi; done`), s.untilHanging(2))
	},
}

var runcFails = Fault{
	Name: "runc-fails", Culprit: runc, Blocks: []string{"RunPodSandbox", "CreateContainer"},
	Stage: func(ctx context.Context, s *Scene) error {
		wrapper := s.wrap("runc", `message='runc create failed: unable to start container process: unable to init seccomp: error loading seccomp filter into kernel: errno 524'
for word; do
	if [ "$previous" = --log ]; then log=$word; fi
	if [ "$word" = create ]; then
		echo "{\"level\":\"error\",\"msg\":\"$message\"}" >>"${log:-/dev/null}"
		echo "$message" >&2
		exit 1
	fi
	previous=$word
done`)
		invoices := s.app("invoices", idle)
		return inOrder(ctx, s.startPodsBehind(wrapper, invoices, 2),
			invoices.untilEvent("FailedCreatePodSandBox", "Failed")) // CRI-O needs no runc for a sandbox.
	},
}

func freeze(g group) step { return g.freeze }

// frozenCgroup is a pod that was left frozen, so that its probe gets no answer.
var frozenCgroup = Fault{
	Name: "frozen-cgroup", Culprit: podOf("Deployment/ledger"),
	Stage: func(ctx context.Context, s *Scene) error {
		ledger := s.app("ledger", idle, execProbe(3))
		return inOrder(ctx, ledger.start(1), ledger.inGroup(freeze), ledger.untilEvent("Unhealthy"))
	},
}

// stuckStop is a pod that was deleted, and whose processes cannot die because they are frozen.
var stuckStop = Fault{
	Name: "stuck-stop", Culprit: podNamed("migrate"),
	Stage: func(ctx context.Context, s *Scene) error {
		migrate := s.app("migrate", idle)
		return inOrder(ctx, migrate.startBare, migrate.inGroup(freeze), migrate.deletePods, migrate.untilOverdue)
	},
}

// stoppedShim sends SIGSTOP to the process that watches over a container, and then deletes its pod.
var stoppedShim = Fault{
	Name: "stopped-shim", Culprit: named(v1alpha2.CulpritProcess, "containerd-shim*", "conmon"),
	Stage: func(ctx context.Context, s *Scene) error {
		mailer := s.app("mailer", idle)
		stopShim := func(ctx context.Context) error {
			id, err := mailer.containerID(ctx)
			if err != nil {
				return err
			}
			// The shim is the parent of the container's first process, which has the lowest PID.
			shim, err := s.output(ctx, `first=$(grep -ls "/\(crio-\)\?$1\$" /proc/[0-9]*/cgroup | cut -d/ -f3 | sort -n | head -n 1)
				sed -n 's/^PPid:\s*//p' "/proc/$first/status"`, id)
			if err != nil {
				return err
			}
			return s.change(`grep -qE '^(containerd-shim|conmon)' "/proc/$1/comm"; kill -STOP "$1"`, `[ ! -d "/proc/$1" ] || kill -CONT "$1"`, shim)(ctx)
		}
		return inOrder(ctx, mailer.startBare, stopShim, mailer.deletePods, mailer.untilOverdue)
	},
}

// slowImage is served on the node's own loopback, where a runtime accepts plain HTTP.
const slowImage = "localhost:5000/shop/search:2.4"

var slowRegistry = Fault{
	Name: "slow-registry", Culprit: named(v1alpha2.CulpritImage, slowImage),
	Stage: func(ctx context.Context, s *Scene) error {
		registry := s.service("registry", "trickle-image 127.0.0.1:5000")
		return inOrder(ctx, s.startPodsBehind(registry, s.app("search", idle, image(slowImage)), 1),
			s.untilTrue("the layer is on its way", "grep -q sending /tmp/registry.log"))
	},
}

// deadMount is a FUSE file system whose server has stopped answering, and a pod that needs it.
var deadMount = Fault{
	Name: "dead-mount", Culprit: named(v1alpha2.CulpritMount, "/mnt/archive"),
	Stage: func(ctx context.Context, s *Scene) error {
		mount := func(ctx context.Context) error {
			return inOrder(ctx,
				s.change(`mkdir -p "$1"; mknod /dev/fuse c 10 229`, `rm -f /dev/fuse; umount -lc "$1"; rmdir "$1"`, "/mnt/archive"),
				s.service("s3fs", "dead-fuse /mnt/archive"))
		}
		reports := s.app("reports", idle, hostPath("/mnt/archive", corev1.HostPathDirectory))
		return inOrder(ctx, s.startPodsBehind(mount, reports, 1), s.untilGoroutine("hostPathMounter"))
	},
}

// stuckDriver is a CSI driver that does not finish mounting a pod's volume.
var stuckDriver = Fault{
	Name: "stuck-driver", Culprit: podOf("Deployment/blob-driver"),
	Stage: func(ctx context.Context, s *Scene) error {
		const name, dir = "blobs.example.com", "/var/lib/kubelet/plugins_registry"
		driver := s.program("blob-driver", "csi-driver "+name+" /data "+dir, hostPath(dir, corev1.HostPathDirectory))
		photos := s.app("photos", idle, volume("/data", corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: name}}))
		return inOrder(ctx,
			s.create(&storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.CSIDriverSpec{
				AttachRequired: new(false), VolumeLifecycleModes: []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecycleEphemeral},
			}}),
			s.change(`touch "$1/.hang"`, `rm -f "$1/csi.sock"`, dir), driver.start(1), driver.untilLogged("NotifyRegistrationStatus"),
			photos.deploy(1), s.change("true", `rm "$1/.hang"`, dir), driver.untilLogged("NodePublishVolume"))
	},
}

// stoppedKubelet leaves nobody to ask from outside, so only the agent can tell.
var stoppedKubelet = Fault{
	Name: "stopped-kubelet", Culprit: theKubelet, NeedsAgent: true,
	Stage: func(ctx context.Context, s *Scene) error {
		s.onUndo(s.node.StartKubelet)
		return s.change(`kill -STOP $(pidof kubelet)`, `kill -CONT $(pidof kubelet)`)(ctx)
	},
}

var stoppedRuntime = Fault{
	Name: "stopped-runtime", Culprit: theRuntime, Blocks: []string{"ListPodSandbox", "ListContainers", "RunPodSandbox"},
	Stage: func(ctx context.Context, s *Scene) error {
		s.onUndo(func(ctx context.Context) error {
			return inOrder(ctx, func(context.Context) error { return s.node.ThawRuntime() }, s.node.StartKubelet)
		})
		if err := s.node.FreezeRuntime(); err != nil {
			return err
		}
		return s.untilGoroutine("ListPodSandbox")(ctx)
	},
}
