package faults

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// In these faults, a workload or a client makes the daemons work.
var busyDaemons = []Fault{execProbes, LogFlood, podChurn, jobChurn, crashLoop, kubeletClient, runtimeClient, manyConnections, manyFiles}

// execProbes has 12 containers with an exec probe every second.
var execProbes = Fault{
	Name: "exec-probes", Culprit: podOf("Deployment/checkout"),
	Stage: func(ctx context.Context, s *Scene) error {
		sidecars := func(p *corev1.PodSpec) {
			for _, name := range []string{"proxy", "metrics"} {
				sidecar := p.Containers[0]
				sidecar.Name = name
				p.Containers = append(p.Containers, sidecar)
			}
		}
		return s.app("checkout", idle, execProbe(1), sidecars).start(4)(ctx)
	},
}

// LogFlood is a pod that logs some megabytes a second.
var LogFlood = Fault{
	Name: "log-flood", Culprit: podOf("Deployment/cart"),
	Stage: func(ctx context.Context, s *Scene) error {
		// This writes at most 10 MB a second, and 3 GB in all.
		const script = `yes 'level=debug msg="cache miss" key=session:8f14e45fceea167a upstream=inventory.shop.svc attempt=1 ms=3' | head -n 10000 >/tmp/lines
			trap 'exit 0' TERM; for i in $(seq 3000); do cat /tmp/lines; sleep 0.1; done; sleep inf & wait`
		cart := s.app("cart", script)
		return inOrder(ctx, cart.start(1), cart.untilLogged("cache miss"))
	},
}

// podChurn makes pods that have no owner, and deletes each as soon as it runs.
var podChurn = Fault{
	Name: "pod-churn", Culprit: podNamed("build-*"),
	Stage: func(ctx context.Context, s *Scene) error {
		build := s.app("build", idle)
		s.onUndo(build.removePods)
		var deleted atomic.Int32
		s.keepDoing(ctx, 300*time.Millisecond, func(ctx context.Context) error {
			pods, err := build.pods(ctx)
			if err != nil {
				return err
			}
			for _, pod := range pods {
				if isReady(pod) && pod.DeletionTimestamp == nil {
					if err := s.api.Delete(ctx, &pod); client.IgnoreNotFound(err) != nil {
						return err
					}
					deleted.Add(1)
				}
			}
			if len(pods) >= 6 {
				return nil
			}
			return build.createCopy(ctx)
		})
		return until("pods come and go", func(context.Context) error { return atLeast(10, int(deleted.Load())) })(ctx)
	},
}

// jobChurn is a Job that starts a pod for every small piece of work.
var jobChurn = Fault{
	Name: "job-churn", Culprit: podOf("Job/thumbnails"),
	Stage: func(ctx context.Context, s *Scene) error {
		work := s.app("thumbnails", "true", func(p *corev1.PodSpec) { p.RestartPolicy = corev1.RestartPolicyNever })
		job := &batchv1.Job{ObjectMeta: work.meta(), Spec: batchv1.JobSpec{
			Completions: ptr.To[int32](300), Parallelism: ptr.To[int32](8), Template: work.template(),
		}}
		return inOrder(ctx, work.createOwner(job),
			work.untilPods(10, "have ended", func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded }))
	},
}

var crashLoop = Fault{
	Name: "crash-loop", Culprit: podOf("Deployment/payments"),
	Stage: func(ctx context.Context, s *Scene) error {
		payments := s.app("payments", "echo 'fatal: DATABASE_URL is not set'; exit 1")
		return inOrder(ctx, payments.deploy(4), payments.untilRestarted(4, "Error"))
	},
}

// kubeletClient is a monitoring agent that asks its node's kubelet for statistics with no pause.
var kubeletClient = Fault{
	Name: "kubelet-client", Culprit: podOf("Deployment/node-stats"),
	Stage: func(ctx context.Context, s *Scene) error {
		agent := s.program("node-stats", `scrape "https://$NODE_IP:10250/stats/summary"`, func(p *corev1.PodSpec) {
			p.ServiceAccountName, p.AutomountServiceAccountToken = "node-stats", ptr.To(true)
			p.Containers[0].Env = []corev1.EnvVar{{Name: "NODE_IP", ValueFrom: &corev1.EnvVarSource{
				FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.hostIP"},
			}}}
		})
		clusterWide := metav1.ObjectMeta{Name: fmt.Sprint(Namespace, "-", agent.name)}
		return inOrder(ctx,
			s.create(&corev1.ServiceAccount{ObjectMeta: agent.meta()}),
			s.create(&rbacv1.ClusterRole{ObjectMeta: clusterWide, Rules: []rbacv1.PolicyRule{
				{APIGroups: []string{""}, Resources: []string{"nodes/stats"}, Verbs: []string{"get"}},
			}}),
			s.create(&rbacv1.ClusterRoleBinding{
				ObjectMeta: clusterWide,
				RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: clusterWide.Name},
				Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: Namespace, Name: agent.name}},
			}),
			agent.start(1), agent.untilLogged("ready"))
	},
}

// runtimeClient is a security agent that has the runtime's socket, and polls it with no pause.
var runtimeClient = Fault{
	Name: "runtime-client", Culprit: podOf("Deployment/sensor"),
	Stage: func(ctx context.Context, s *Scene) error {
		sensor := s.program("sensor", "poll-runtime /data", hostPath(s.node.RuntimeSocket(), corev1.HostPathSocket))
		return inOrder(ctx, sensor.start(1), sensor.untilLogged("ready"))
	},
}

// manyConnections is an agent that opens a new connection to the runtime for each question, and closes none.
var manyConnections = Fault{
	Name: "many-connections", Culprit: podOf("Deployment/inventory"),
	Stage: func(ctx context.Context, s *Scene) error {
		inventory := s.program("inventory", "connections 800 /data", hostPath(s.node.RuntimeSocket(), corev1.HostPathSocket))
		return inOrder(ctx, inventory.start(1), inventory.untilLogged("ready"))
	},
}

// manyFiles is a pod with 150,000 files in its writable layer, which the daemons walk to measure it.
var manyFiles = Fault{
	Name: "many-files", Culprit: podOf("Deployment/tiles"),
	Stage: func(ctx context.Context, s *Scene) error {
		tiles := s.app("tiles", `for dir in $(seq 150); do mkdir -p /cache/$dir; (cd /cache/$dir; touch $(seq 1000)); done; echo ready; `+idle)
		return inOrder(ctx, tiles.start(1), tiles.untilLogged("ready"))
	},
}
