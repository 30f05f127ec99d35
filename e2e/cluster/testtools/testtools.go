// Package testtools fetches programs into the dev cluster's tool cache, for
// tests that run them without a cluster. It does not need root.
package testtools

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/tools"
)

// MinIO returns the path of minio.
func MinIO(ctx context.Context) (string, error) { return fetch(ctx, tools.MinIO(), "minio") }

// SeaweedFS returns the path of weed.
func SeaweedFS(ctx context.Context) (string, error) { return fetch(ctx, tools.SeaweedFS(), "weed") }

// The versions of Helm that the chart is tested with.
const (
	Helm3 = "3.19.0"
	Helm4 = "4.2.0"
)

// Helm returns the path of a version of helm.
func Helm(ctx context.Context, version string) (string, error) {
	return fetch(ctx, tools.Helm(version), "helm")
}

// Promtool returns the path of promtool.
func Promtool(ctx context.Context) (string, error) { return fetch(ctx, tools.Promtool(), "promtool") }

// Prometheus returns the path of prometheus.
func Prometheus(ctx context.Context) (string, error) {
	return fetch(ctx, tools.Prometheus(), "prometheus")
}

// Alertmanager returns the path of Prometheus's Alertmanager.
func Alertmanager(ctx context.Context) (string, error) {
	return fetch(ctx, tools.Alertmanager(), "prometheus-alertmanager")
}

// Rclone returns the path of rclone.
func Rclone(ctx context.Context) (string, error) { return fetch(ctx, tools.Rclone(), "rclone") }

// startDir is read early, as a test may change its directory.
var startDir, _ = os.Getwd()

func fetch(ctx context.Context, pkg tools.Package, program string) (string, error) {
	dir, err := filepath.EvalSymlinks(startDir)
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			programs, err := tools.Fetch(ctx, filepath.Join(dir, ".cache", "devcluster"), pkg)
			return programs[program], err
		}
	}
	return "", errors.New("the tool cache is in the checkout, so run this from within one")
}
