package source

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/grace"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
	"github.com/nodeobs/node-observability-operator/runner/internal/kubeletpods"
	"github.com/nodeobs/node-observability-operator/runner/internal/wait"
)

// lastReadingTime bounds the second reading of a census that was stopped, or that nobody asked for.
const lastReadingTime = time.Second

// workloads are the kubelet's pods and the counts of their probes. It answers both from memory, even while the runtime hangs.
var workloads = collect.Source{
	Name:     artifact.CensusWorkloads.Name,
	Scope:    collect.Kubelet,
	Phase:    collect.During,
	Budget:   collect.Budget{Time: 3 * time.Second, Bytes: 64 << 20},
	AskedFor: askedForBy(v1alpha2.ProfileCensus),
	Implied:  censusImplied,
	Take:     takeWorkloads,
}

func takeWorkloads(ctx context.Context, w *collect.Work) error {
	opened := time.Now()
	first, firstErr := askKubelet(ctx, w)
	file := &census.Workloads{}
	var meanwhile sync.WaitGroup
	if !w.Implied() {
		patient := *w // What is left of the window costs nothing to wait.
		patient.Budget.Time = max(w.Budget.Time, w.Duration.Duration-time.Since(opened))
		meanwhile.Go(func() { file.Clock = compareClocks(ctx, &patient) })
		meanwhile.Go(func() { file.Stats = statsUnderPressure(ctx, &patient) })
	}
	stopped := wait.Sleep(ctx, w.Duration.Duration-time.Since(opened))

	ending, cancel := grace.Period(ctx, lastReadingTime)
	defer cancel()
	if w.Implied() {
		w.Budget.Time = lastReadingTime
	}
	file.Header = census.Between(opened, time.Now())
	last, lastErr := askKubelet(ending, w)
	meanwhile.Wait()
	if first.Pods == nil && last.Pods == nil {
		return cmp.Or(stopped, lastErr)
	}
	file.Pods = kubeletpods.Between(first, last)
	if firstErr != nil {
		file.Incomplete = append(file.Incomplete, "as the window opened, "+firstErr.Error())
	}
	if lastErr != nil {
		file.Incomplete = append(file.Incomplete, "as the window ended, "+lastErr.Error())
	}
	return cmp.Or(saveCensus(w, artifact.CensusWorkloads, file), stopped)
}

// statsUnderPressure stands in for the census of a node that will not take the runner's pod. Only the API server's
// proxy lets the runner ask, and the kubelet asks its runtime in turn, so no other node is put to this.
func statsUnderPressure(ctx context.Context, w *collect.Work) *census.KubeletStats {
	if w.Host.Available() || !w.Cluster.HasCondition(corev1.NodeDiskPressure) && !w.Cluster.HasCondition(corev1.NodePIDPressure) {
		return nil
	}
	stats, err := parseAnswer(ctx, w, "/stats/summary", kubeletpods.ReadStats)
	if err != nil {
		w.Log.Info("Left out", "item", "the kubelet's statistics", "because", err)
	}
	return stats
}

func askKubelet(ctx context.Context, w *collect.Work) (reading kubeletpods.Reading, err error) {
	var asking sync.WaitGroup
	var probesErr error
	asking.Go(func() { reading.Probes, probesErr = parseAnswer(ctx, w, "/metrics/probes", kubeletpods.ReadProbes) })
	reading.Pods, err = parseAnswer(ctx, w, "/pods", kubeletpods.ReadPods)
	asking.Wait()
	return reading, cmp.Or(err, probesErr)
}

func parseAnswer[T any](ctx context.Context, w *collect.Work, path string, parse func(io.Reader) (T, error)) (parsed T, err error) {
	response, err := w.Ask(ctx, daemon.Query{Path: path})
	if err == nil {
		defer response.Close()
		parsed, err = parse(io.LimitReader(response, w.Budget.Bytes))
	}
	if err != nil {
		err = fmt.Errorf("the kubelet's %s: %w", path, err)
	}
	return parsed, err
}
