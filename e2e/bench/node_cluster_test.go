//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// handImage has the runner, bare and rusage, for the Jobs that are made by hand.
const handImage = "localhost/bench:dev"

// realCluster is the dev cluster, with the operator in it.
type realCluster struct {
	*cluster.Cluster
	api client.WithWatch
	// counters is how many requestCounters there are.
	counters int32
}

func startRealCluster(ctx context.Context) *realCluster {
	GinkgoHelper()
	_, err := cluster.Open(checkout)
	Expect(err).To(MatchError(cluster.ErrNotRunning), "The figures are those of a new cluster: run `make cluster-down`.")
	DeferCleanup(cluster.Down, checkout)
	execute(exec.CommandContext(ctx, program("devcluster"), "--checkout", checkout, "up"))
	c := &realCluster{}
	c.Cluster, err = cluster.Open(checkout)
	Expect(err).NotTo(HaveOccurred())
	config := c.RESTConfig()
	config.QPS = -1
	c.api, err = client.NewWithWatch(config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	Expect(c.InstallOperator(ctx)).To(Succeed())
	Expect(c.UseBucket(ctx)).To(Succeed())

	dir := GinkgoT().TempDir()
	execute(exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", dir, "./bare", "./rusage"))
	programs := []string{filepath.Join(dir, "bare"), filepath.Join(dir, "rusage"), program("runner")}
	Expect(c.LoadImage(ctx, cluster.Image{Name: handImage, Programs: programs})).Error().To(Succeed())
	return c
}

// execute returns what a command printed.
func execute(cmd *exec.Cmd) string {
	GinkgoHelper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	Expect(err).NotTo(HaveOccurred(), "%s: %s", cmd, &stderr)
	return string(output)
}

func (c *realCluster) kubectl(ctx context.Context, args ...string) string {
	GinkgoHelper()
	flags := []string{"--kubeconfig=" + c.Kubeconfig(), "--cache-dir=" + GinkgoT().TempDir(), "--namespace=" + namespace}
	return execute(exec.CommandContext(ctx, c.Kubectl(), append(flags, args...)...))
}

// changeSettings merges JSON into the NodeObservability's spec, and waits until that has taken effect.
func (c *realCluster) changeSettings(ctx context.Context, spec string) {
	GinkgoHelper()
	c.kubectl(ctx, "patch", "nodeobservability/cluster", "--type=merge", `--patch={"spec": `+spec+`}`)
	for _, condition := range []string{v1alpha2.ConditionReady, v1alpha2.ConditionStorageReady} {
		c.kubectl(ctx, "wait", "nodeobservability/cluster", "--for=condition="+condition, "--timeout="+patience.String())
	}
}

// timeUntil creates an object, and returns the first of a list's kind of which done holds, and when that was seen.
func timeUntil[T client.Object](ctx context.Context, api client.WithWatch, object client.Object, list client.ObjectList, done func(T) bool) (T, span) {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	Expect(api.List(ctx, list, client.InNamespace(namespace))).To(Succeed())
	watch, err := api.Watch(ctx, list, &client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
	Expect(err).NotTo(HaveOccurred())
	defer watch.Stop()

	began := time.Now()
	Expect(api.Create(ctx, object)).To(Succeed())
	for {
		event, open := <-watch.ResultChan()
		Expect(open).To(BeTrue(), "%s did not end.", object.GetName())
		if seen, ok := event.Object.(T); ok && done(seen) {
			return seen, span{began, time.Now()}
		}
	}
}

// run returns a Run that has succeeded, and its time from creation to Finished.
func (c *realCluster) run(ctx context.Context, spec v1alpha2.RunSpec) (*v1alpha2.NodeObservabilityRun, span) {
	GinkgoHelper()
	run := &v1alpha2.NodeObservabilityRun{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "bench-"}, Spec: spec}
	finished, took := timeUntil(ctx, c.api, run, &v1alpha2.NodeObservabilityRunList{}, func(seen *v1alpha2.NodeObservabilityRun) bool {
		return seen.UID == run.UID && seen.Finished()
	})
	Expect(finished.Outcome()).To(Equal(v1alpha2.OutcomeSucceeded), "%+v", finished.Status.Failures)
	return finished, took
}

// podOf returns the pod of a Run's one Job, and the runner's assignment in it.
func (c *realCluster) podOf(ctx context.Context, run *v1alpha2.NodeObservabilityRun) (corev1.PodSpec, *protocol.Assignment) {
	GinkgoHelper()
	var jobs batchv1.JobList
	Expect(c.api.List(ctx, &jobs, client.MatchingLabels{v1alpha2.LabelRunUID: string(run.UID)})).To(Succeed())
	Expect(jobs.Items).To(HaveLen(1))
	pod := jobs.Items[0].Spec.Template.Spec
	var variable corev1.EnvVar
	Expect(pod.Containers[0].Env).To(ContainElement(HaveField("Name", protocol.AssignmentVariable), &variable))
	assignment, err := protocol.DecodeAssignment(variable.Value)
	Expect(err).NotTo(HaveOccurred())
	return pod, assignment
}

// runByHand runs a command of handImage in a Job. It returns the pod, and the time until that showed terminated.
func (c *realCluster) runByHand(ctx context.Context, spec corev1.PodSpec, command ...string) (*corev1.Pod, span) {
	GinkgoHelper()
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "by-hand-"}}
	job.Spec.BackoffLimit, job.Spec.Template.Spec = new(int32(0)), *spec.DeepCopy()
	container := &job.Spec.Template.Spec.Containers[0]
	container.Image, container.Command = handImage, command
	pod, took := timeUntil(ctx, c.api, job, &corev1.PodList{}, func(seen *corev1.Pod) bool {
		statuses := seen.Status.ContainerStatuses
		return metav1.IsControlledBy(seen, job) && len(statuses) > 0 && statuses[0].State.Terminated != nil
	})
	Expect(pod.Status.ContainerStatuses[0].State.Terminated).To(HaveField("ExitCode", BeZero()))
	return pod, took
}

// awaitQuiet waits until every Job is over.
func (c *realCluster) awaitQuiet(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, func() ([]batchv1.Job, error) {
		var jobs batchv1.JobList
		err := c.api.List(ctx, &jobs, client.InNamespace(namespace))
		return jobs.Items, err
	}).ShouldNot(ContainElement(HaveField("Status.CompletionTime", BeNil())))
}

// keepBusy gives a node's daemons work until ctx ends, as an idle one's profiles are next to empty.
func (c *realCluster) keepBusy(ctx context.Context, node string) {
	GinkgoHelper()
	config := c.RESTConfig()
	config.QPS = -1
	clients, err := kubernetes.NewForConfig(config)
	Expect(err).NotTo(HaveOccurred())
	// A request that fails has been work all the same.
	for _, path := range []string{"/runningpods/", "/stats/summary", "/metrics/cadvisor"} {
		go wait.UntilWithContext(ctx, func(ctx context.Context) {
			_, _ = clients.CoreV1().RESTClient().Get().RequestURI("/api/v1/nodes/" + node + "/proxy" + path).DoRaw(ctx)
		}, 20*time.Millisecond)
	}
}

// processes returns the ids of a program's processes in the pods that have a label.
func (c *realCluster) processes(ctx context.Context, name string, labels client.MatchingLabels) (pids []int) {
	GinkgoHelper()
	var pods corev1.PodList
	Expect(c.api.List(ctx, &pods, client.InNamespace(namespace), labels)).To(Succeed())
	all, err := filepath.Glob("/proc/[0-9]*")
	Expect(err).NotTo(HaveOccurred())
	for _, dir := range all {
		// A process may end at any time, and is then none of these.
		command, _ := os.ReadFile(dir + "/comm")
		groups, _ := os.ReadFile(dir + "/cgroup")
		for _, pod := range pods.Items {
			if string(command) == name+"\n" && strings.Contains(string(groups), string(pod.UID)) {
				pids = append(pids, int(integer(filepath.Base(dir))))
			}
		}
	}
	Expect(pids).To(HaveLen(len(pods.Items)), fmt.Sprint("processes called ", name))
	return pids
}
