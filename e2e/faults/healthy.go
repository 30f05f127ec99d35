package faults

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/e2e/cluster"
)

// Load is a state of a healthy node, in which a diagnosis must find no cause.
type Load struct {
	Name string
	// Stage is called once, and BeforeRun before each diagnosis. Either may be nil.
	Stage, BeforeRun func(context.Context, *Scene) error
}

// Healthy has every load.
var Healthy = []Load{{Name: "idle"}, justStarted, rolloutOf("rollout", 12), manyPods, atLimits}

// HealthyVM has the loads that the VM bears even when it is emulated.
var HealthyVM = []Load{{Name: "vm-idle"}, justBooted, rolloutOf("vm-rollout", 4), {Name: "vm-at-limits", Stage: atLimits.Stage}}

// justBooted is the VM as soon as it is Ready after a reset, when its journal is full of errors and its pods are starting again.
var justBooted = Load{
	Name:      "vm-just-booted",
	BeforeRun: func(ctx context.Context, s *Scene) error { return s.cluster.VM().Reboot(ctx) },
}

// justStarted moves the scene to a node that has joined the cluster this moment, and whose first pods are starting.
var justStarted = Load{
	Name: "just-started",
	BeforeRun: func(ctx context.Context, s *Scene) error {
		if err := s.Undo(ctx); err != nil {
			return err
		}
		node, err := s.cluster.AddNode(ctx, cluster.NodeSpec{Name: "node-4", Runtime: s.node.Runtime()})
		if err != nil {
			return err
		}
		s.host, s.node = node, node
		s.onUndo(node.Remove)
		return s.app("welcome", idle).deploy(3)(ctx)
	},
}

// rolloutOf replaces some pods a quarter at a time, which takes longer than a diagnosis.
func rolloutOf(name string, pods int32) Load {
	return Load{
		Name: name,
		Stage: func(ctx context.Context, s *Scene) error {
			storefront := s.webServer("storefront")
			deployment := storefront.deployment(pods)
			deployment.Spec.MinReadySeconds = 5
			return inOrder(ctx, storefront.createOwner(deployment), storefront.untilReady(int(pods)))
		},
		BeforeRun: func(ctx context.Context, s *Scene) error {
			deployment := &appsv1.Deployment{ObjectMeta: s.webServer("storefront").meta()}
			restart := fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": %q}}}}}`, time.Now().Format(time.RFC3339))
			return s.api.Patch(ctx, deployment, client.RawPatch(types.MergePatchType, restart))
		},
	}
}

var manyPods = Load{
	Name:  "60-pods",
	Stage: func(ctx context.Context, s *Scene) error { return s.webServer("tenants").start(60)(ctx) },
}

// atLimits has pods that use all the CPU, and nearly all the memory, that their limits allow.
var atLimits = Load{
	Name: "at-limits",
	Stage: func(ctx context.Context, s *Scene) error {
		guaranteed := s.program("solver", "spin", resources(corev1.ResourceCPU, "400m", "400m"), resources(corev1.ResourceMemory, "64Mi", "64Mi"))
		burstable := s.program("encoder", "spin", resources(corev1.ResourceCPU, "100m", "300m"))
		cache := s.program("memcache", "memory 118", resources(corev1.ResourceMemory, "128Mi", "128Mi"))
		return inOrder(ctx, guaranteed.deploy(1), burstable.deploy(1), cache.deploy(1), cache.untilLogged("ready"),
			guaranteed.untilReady(1), guaranteed.inGroup(untilThrottled), burstable.untilReady(1))
	},
}

// webServer describes pods that serve HTTP, and have the default probe of it.
func (s *Scene) webServer(name string) *app {
	return s.app(name, "echo ok >/tmp/index.html; httpd -p 8080 -h /tmp; "+idle, func(p *corev1.PodSpec) {
		p.Containers[0].LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(8080)}}}
	})
}

// Bystanders gives every node a few ordinary pods, with probes and logs, so that a culprit is never the only pod that could be named.
func Bystanders(ctx context.Context, s *Scene) error {
	for _, a := range []*app{
		s.webServer("web"),
		s.app("queue", idle, execProbe(10), resources(corev1.ResourceCPU, "50m", "")),
		s.app("audit", `trap 'exit 0' TERM; while :; do echo "$(date) flushed 12 records"; sleep 1 || exit; done`),
	} {
		a.spec.NodeName = ""
		set := &appsv1.DaemonSet{ObjectMeta: a.meta(), Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: a.labels()}, Template: a.template(),
		}}
		if err := inOrder(ctx, a.createOwner(set), a.untilReady(len(s.cluster.Members()))); err != nil {
			return err
		}
	}
	return nil
}
