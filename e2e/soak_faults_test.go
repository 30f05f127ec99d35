package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
)

type faultKind string

const (
	killLeader    faultKind = "kill the leader"
	killStandby   faultKind = "kill the standby"
	killAPIServer faultKind = "kill the API server"
	killKubelet   faultKind = "kill the kubelet"
	killRuntime   faultKind = "kill the runtime"
	killRunners   faultKind = "kill the Jobs' runners"
	killAgent     faultKind = "kill the agent"
	killMinIO     faultKind = "kill MinIO"
	deleteRun     faultKind = "delete a Run"
	fillDisk      faultKind = "fill the disk"
	stallKubelet  faultKind = "stall the kubelet"
	delayReports  faultKind = "delay the kubelet's reports"
)

var (
	faultsThatSpareTheLeader = []faultKind{
		killStandby, killKubelet, killRuntime, killRunners, killAgent, killMinIO, deleteRun, fillDisk, stallKubelet, delayReports,
	}
	// A leader exits when it cannot reach its lease.
	faultKinds = append([]faultKind{killLeader, killAPIServer}, faultsThatSpareTheLeader...)
)

// fault is one blow, and the recovery from it.
type fault struct {
	kind faultKind
	node string
	// delay comes before the blow, and outage between that and the restart.
	delay, outage time.Duration
}

func (f *fault) String() string {
	text := string(f.kind)
	if f.node != "" {
		text += " on " + f.node
	}
	if f.outage > 0 {
		text += " for " + f.outage.String()
	}
	return text
}

// lanes name the faults that take turns with this one, as each needs what another takes away.
func (f *fault) lanes() []string {
	switch f.kind {
	case killLeader, killStandby, killAPIServer:
		return []string{"control plane"}
	case killKubelet, killRuntime, killRunners, killAgent, fillDisk, stallKubelet:
		return []string{f.node}
	case delayReports:
		// With no bucket to look in either, nothing would tell the manager of a runner.
		return []string{f.node, string(killMinIO)}
	default:
		return []string{string(f.kind)}
	}
}

// inject fails unless there was a victim. It restarts those that no kubelet does.
func (s *soak) inject(ctx context.Context, f *fault) {
	// strike tries until the blow has met something.
	strike := func(blow func() bool) {
		pause(ctx, f.delay)
		Eventually(ctx, blow).WithTimeout(soakPatience).Should(BeTrue(), "Nothing was there to %s.", f)
		s.struck(f)
	}
	// stop is strike for a daemon, which stays down until it is started.
	stop := func(kill func(context.Context) error) {
		strike(func() bool {
			Expect(kill(ctx)).To(Succeed())
			return true
		})
		pause(ctx, f.outage)
	}
	node := dev.Node(f.node)

	switch f.kind {
	case killLeader, killStandby:
		strike(func() bool { return killAll(ctx, node1, awaitLeader(ctx).managers(f.kind == killLeader)) })
	case killAPIServer:
		stop(dev.StopAPIServer)
		Expect(api.List(ctx, &v1alpha2.NodeObservabilityList{})).NotTo(Succeed())
		Expect(dev.StartAPIServer(ctx)).To(Succeed())
	case killKubelet:
		stop(node.KillKubelet)
		Expect(processesOn(f.node, "/opt/bin/kubelet")).To(BeEmpty())
		Eventually(ctx, node.StartKubelet).Should(Succeed()) // It needs the API server.
	case killRuntime:
		stop(node.KillRuntime)
		Expect(node.ExerciseRuntime(ctx)).NotTo(Succeed())
		Expect(node.RestartRuntime(ctx, cluster.RuntimeOptions{})).To(Succeed())
	case killRunners:
		s.bait(ctx, v1alpha2.ExecutorJob, f.node)
		strike(func() bool { return killAll(ctx, f.node, runnersOn(f.node)) })
	case killAgent:
		s.bait(ctx, v1alpha2.ExecutorAgent, f.node)
		strike(func() bool { return killAll(ctx, f.node, processesOn(f.node, "runner", "agent")) })
	case killMinIO:
		kill := func() bool { return killAll(ctx, node1, processesOn(node1, "minio", "server")) }
		down := time.Now()
		strike(kill)
		for until := time.Now().Add(f.outage); time.Now().Before(until); pause(ctx, 200*time.Millisecond) {
			kill() // Its kubelet keeps restarting it.
		}
		Eventually(ctx, bucketAnswers).Should(Succeed())
		s.bucketWasDown(down)
	case fillDisk:
		victim := s.create(ctx, fmt.Sprintf(brief, v1alpha2.ExecutorAuto, f.node))
		s.awaitFirstFile(ctx, victim, f.node)
		s.disk.fill(ctx)
		s.struck(f)
		s.follow(ctx, victim)
		pause(ctx, f.outage)
		s.disk.free()
	case stallKubelet:
		stop(func(ctx context.Context) error {
			signalKubelet(ctx, f.node, "STOP")
			return nil
		})
		signalKubelet(ctx, f.node, "CONT")
	case delayReports:
		pause(ctx, f.delay)
		resume := withholdReports(ctx, f.node, podStatuses, podEvents)
		s.struck(f)
		victim := s.create(ctx, fmt.Sprintf(brief, v1alpha2.ExecutorJob, f.node))
		pause(ctx, f.outage)
		resume(ctx)
		s.follow(ctx, victim)
	case deleteRun:
		run := s.create(ctx, fmt.Sprintf(endless, v1alpha2.ExecutorJob, f.node))
		strike(func() bool { return client.IgnoreNotFound(api.Delete(ctx, &run.NodeObservabilityRun)) == nil })
	}
}

// endless is a Run that only a fault ends. It needs no profiler.
const endless = "{executor: %s, duration: 1h, profiles: [Heap, Allocs], nodes: {names: [%s]}}"

// brief is a Run that lasts long enough to meet a fault, and gives its pod little time to start.
const brief = "{executor: %s, duration: 4s, startTimeout: 12s, targets: [Kubelet, Runtime], profiles: [Heap, Allocs], nodes: {names: [%s]}}"

// bait returns once a runner on a node has saved a file and is still at work, so that a kill is
// sure to cut one short.
func (s *soak) bait(ctx context.Context, executor v1alpha2.Executor, node string) {
	GinkgoHelper()
	for saved := false; !saved; {
		run := s.create(ctx, fmt.Sprintf(endless, executor, node))
		saved = s.awaitFirstFile(ctx, run, node)
		s.baits.Store(run.Name, saved)
	}
}

// awaitFirstFile reports false if another fault has ended the Run before it saved one.
func (s *soak) awaitFirstFile(ctx context.Context, run *testRun, node string) (saved bool) {
	GinkgoHelper()
	Eventually(ctx, func() bool {
		files, _ := filepath.Glob(dev.Node(node).Path(path.Join(defaultHostDir, namespace, "*_"+run.Name+"_*", "nodes", node, "*-heap.pprof")))
		saved = len(files) > 0
		return saved || run.hasFinished(ctx)
	}).WithTimeout(soakPatience).WithPolling(soakPolling).Should(BeTrue(), "The Run %s neither began nor ended.", run.Name)
	return saved
}

// killAll sends SIGKILL to processes of a node, and reports whether it met any.
func killAll(ctx context.Context, node string, pids []string) (met bool) {
	for _, pid := range pids {
		met = dev.Node(node).Command(ctx, "sh", "-c", "kill -KILL "+pid).Run() == nil || met
	}
	return met
}

// leader is a lease's holder: a pod's name, and a suffix that each process makes up.
type leader string

func (l leader) pod() string {
	name, _, _ := strings.Cut(string(l), "_")
	return name
}

// managers returns the process in the leader's pod, or those in the other pods.
func (l leader) managers(leading bool) []string {
	return slices.DeleteFunc(processesOn(node1, "manager"), func(pid string) bool {
		environment, _ := os.ReadFile(dev.Node(node1).Path("/proc/" + pid + "/environ")) // The process may have ended.
		return strings.Contains(string(environment), "POD_NAME="+l.pod()+"\x00") != leading
	})
}

// awaitLeader waits for a renewal, as the lease may still name a process that is dead.
func awaitLeader(ctx context.Context) leader {
	GinkgoHelper()
	var lease coordinationv1.Lease
	asked := time.Now()
	Eventually(ctx, func() (bool, error) {
		err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: managerName}, &lease)
		return ptr.Deref(lease.Spec.HolderIdentity, "") != "" && lease.Spec.RenewTime.After(asked), err
	}).WithPolling(soakPolling).Should(BeTrue(), "No manager leads.")
	return leader(*lease.Spec.HolderIdentity)
}

func bucketAnswers(ctx context.Context) error {
	store, err := dev.ObjectStore().Client()
	if err == nil {
		_, err = store.BucketExists(ctx, dev.ObjectStore().Bucket)
	}
	return err
}

// pause is for time that is part of the plan, and not for waiting on a condition.
func pause(ctx context.Context, length time.Duration) {
	GinkgoHelper()
	select {
	case <-time.After(length):
	case <-ctx.Done():
		Fail("The soak was cut short.")
	}
}

// reviveAll undoes the faults that a failure has left in place.
func reviveAll(ctx context.Context) {
	Expect(dev.StartAPIServer(ctx)).To(Succeed())
	for _, name := range allNodes {
		node := dev.Node(name)
		signalKubelet(ctx, name, "CONT")
		if node.ExerciseRuntime(ctx) != nil {
			Expect(node.RestartRuntime(ctx, cluster.RuntimeOptions{})).To(Succeed())
		}
		Expect(node.StartKubelet(ctx)).To(Succeed())
	}
	Eventually(ctx, bucketAnswers).Should(Succeed())
}
