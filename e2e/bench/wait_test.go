//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"os/exec"
	"time"

	. "github.com/onsi/ginkgo/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func (c *realCluster) pluginCommand(ctx context.Context, args ...string) *exec.Cmd {
	flags := []string{"--kubeconfig=" + c.Kubeconfig(), "--cache-dir=" + GinkgoT().TempDir(), "--dir=" + GinkgoT().TempDir()}
	return exec.CommandContext(ctx, program("kubectl-nodeobs"), append(args, flags...)...)
}

// plugin returns what the plugin printed, and how long it took from its start to its exit.
func (c *realCluster) plugin(ctx context.Context, args ...string) (printed string, took time.Duration) {
	GinkgoHelper()
	cmd, began := c.pluginCommand(ctx, args...), time.Now()
	printed = execute(cmd)
	return printed, time.Since(began)
}

var _ = Describe("A user's wait", Ordered, ContinueOnFailure, func() {
	const node, duration = "node-3", 2 * time.Second
	seconds := fmt.Sprint(duration.Seconds())
	var c *realCluster
	BeforeAll(func(ctx context.Context) {
		c = startRealCluster(ctx)
		c.changeSettings(ctx, `{"agent": {"enabled": true}}`)
	})

	// timeRun leaves no doubt that the files are there: run exits 0 only once it has verified them all.
	timeRun := func(ctx context.Context, what string, rounds int, t target, flags ...string) {
		var raw, ours []time.Duration
		for range rounds {
			began := time.Now()
			c.kubectl(ctx, "get", "--raw", "/api/v1/nodes/"+node+"/proxy/debug/pprof/profile?seconds="+seconds)
			raw = append(raw, time.Since(began)-duration)
			_, took := c.plugin(ctx, append([]string{"run", node, "--executor=agent", "--duration=" + duration.String()}, flags...)...)
			ours = append(ours, took-duration)
		}
		recordRatio(what, ours, "`kubectl get --raw` of one profile", raw, t)
	}

	It("is short for run by agent", func(ctx context.Context) {
		timeRun(ctx, "`run` by agent, from the command to verified files and the verdict, beyond the duration", 15, atMost(3))
		timeRun(ctx, "The same for only the kubelet's CPU profile", 7, target{}, "--target=kubelet", "--profile=cpu")
	})

	It("is that of a Job that only sleeps, for a Run by Job", func(ctx context.Context) {
		const rounds = 20
		spec := v1alpha2.RunSpec{Nodes: v1alpha2.NodeSelection{Names: []string{node}}, Executor: v1alpha2.ExecutorJob, Duration: metav1.Duration{Duration: duration}}
		first, _ := c.run(ctx, spec)
		pod, _ := c.podOf(ctx, first)
		// A kubelet sees an end up to a second late. Over phases that are spread evenly, that evens out in a mean and not in a median.
		var bare, ours time.Duration
		for round := range rounds {
			c.awaitPhase(ctx, round, rounds)
			_, slept := c.runByHand(ctx, pod, "sleep", seconds)
			c.awaitPhase(ctx, round, rounds)
			_, ran := c.run(ctx, spec)
			bare, ours = bare+(slept.length()-duration)/rounds, ours+(ran.length()-duration)/rounds
		}
		record(figure{
			What: "A Run by Job with a bucket, beyond the duration", Value: float64(ours) / float64(bare), Unit: "times", Target: atMost(1.1),
			Detail: fmt.Sprintf("%.2f s against %.2f s for a bare Job that only sleeps; means of %d", ours.Seconds(), bare.Seconds(), rounds),
		})
	})

	It("is longer with no bucket", func(ctx context.Context) {
		c.changeSettings(ctx, `{"storage": {"s3": null}}`)
		timeRun(ctx, "`run` by agent with no bucket, so through a reader pod", 5, target{})
	})
})
