package faults

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// In these faults the kubelet rejects our pod. From outside, only what has run out can be named. A critical pod gets to see who has it.
var nodePressure = []Fault{
	{Name: "vm-disk-pressure", Culprit: named(v1alpha2.CulpritMount, "nodefs"), Stage: diskPressure},
	{Name: "vm-pid-pressure", Culprit: named(v1alpha2.CulpritKernel, "kernel.pid_max"), Stage: pidPressure},
	{Name: "vm-disk-pressure-critical", Culprit: named(v1alpha2.CulpritMount, "/var/backups*"), Stage: diskPressure, NeedsPriority: true},
	{Name: "vm-pid-pressure-critical", Culprit: named(v1alpha2.CulpritProcess, "build-agent"), Stage: pidPressure, NeedsPriority: true},
}

// quickRecovery has the kubelet end a pressure condition as soon as it has passed, and not 5 minutes later.
const quickRecovery = "evictionPressureTransitionPeriod: 1s\n"

// diskPressure is a backup that leaves 7% of the root's space, where the kubelet wants 10%.
func diskPressure(ctx context.Context, s *Scene) error {
	const fill = `fallocate -l "$(df -B1 --output=size,avail / | { read -r _; read -r size free; echo $((free - size * 7 / 100)); })" "$1"`
	return inOrder(ctx, s.configureKubelet(quickRecovery), s.inVM(fill, `rm "$1"`, "/var/backups/db.dump"),
		s.untilCondition(corev1.NodeDiskPressure, corev1.ConditionTrue))
}

// pidPressure is a service whose threads leave 300 PIDs, where the kubelet wants 15% of them.
func pidPressure(ctx context.Context, s *Scene) error {
	return inOrder(ctx, s.configureKubelet(quickRecovery+"evictionHard: {pid.available: 15%}"),
		s.runUnit("build-agent", "threads 3500", "--property=TasksMax=infinity"), s.untilTasks("3650"), s.sysctl("kernel.threads-max", "4100"),
		s.untilCondition(corev1.NodePIDPressure, corev1.ConditionTrue))
}
