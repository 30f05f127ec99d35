package source

import (
	"context"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
)

// kubeletMetrics are two scrapes, whose difference shows what the kubelet did in between. It
// asks the runtime for some of them, so they hang when that does.
var kubeletMetrics = collect.Source{
	Name:     "kubelet metrics",
	Scope:    collect.Kubelet,
	Phase:    collect.Before | collect.After,
	Budget:   textBudget,
	MaxDelay: time.Second,
	Take: func(ctx context.Context, w *collect.Work) error {
		if w.TimedOutEarlier() {
			return nil
		}
		_, err := w.Download(ctx, artifact.MetricsFile(w.Moment()), daemon.Query{Path: "/metrics"}, collect.StartsWith("# "))
		return err
	},
}
