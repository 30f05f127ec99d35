package cluster

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/tools"
)

// KubernetesVersion is the version that the cluster runs.
const KubernetesVersion = tools.KubernetesVersion

func fetchPrograms(ctx context.Context, paths layout) (tools.Programs, error) {
	if _, err := exec.LookPath("crio"); err != nil {
		return tools.Fetch(ctx, paths.cache(), tools.Cluster()...)
	}
	programs, err := tools.Fetch(ctx, paths.cache(), slices.Concat(tools.Cluster(), tools.CRIO())...)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"crio", "pinns"} {
		path, err := exec.LookPath(name)
		if err != nil {
			return nil, fmt.Errorf("crio is on PATH, and needs its helper there too: %w", err)
		}
		if programs[name], err = filepath.EvalSymlinks(path); err != nil {
			return nil, err
		}
	}
	return programs, nil
}

// EnvtestAssets fetches kubectl, etcd and kube-apiserver, and returns their
// directory for use as KUBEBUILDER_ASSETS. It does not need root.
func EnvtestAssets(ctx context.Context, checkoutRoot, kubernetesVersion string) (string, error) {
	paths, err := newLayout(checkoutRoot)
	if err != nil {
		return "", err
	}
	wanted, err := version.ParseSemantic(kubernetesVersion)
	if err != nil {
		return "", fmt.Errorf("the Kubernetes version must look like %s: %w", KubernetesVersion, err)
	}
	programs, err := tools.Fetch(ctx, paths.cache(), tools.Envtest(wanted.String())...)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(paths.cache(), "envtest-"+wanted.String())
	return dir, programs.LinkInto(dir)
}

// FleetPrograms fetches kubectl, etcd, kube-apiserver, kube-controller-manager and kwok,
// and returns their paths by name. It does not need root. kwok takes minutes to build.
func FleetPrograms(ctx context.Context, checkoutRoot string) (map[string]string, error) {
	paths, err := newLayout(checkoutRoot)
	if err != nil {
		return nil, err
	}
	return tools.Fetch(ctx, paths.cache(), tools.Fleet()...)
}

// Perf fetches Debian's perf, and returns the command line that runs it with its own libraries, on the machine or in a node.
func Perf(ctx context.Context, checkoutRoot string) ([]string, error) {
	paths, err := newLayout(checkoutRoot)
	if err != nil {
		return nil, err
	}
	dir, err := tools.Userland(ctx, paths.cache(), []string{"linux-perf"})
	if err != nil {
		return nil, fmt.Errorf("fetching linux-perf: %w", err)
	}
	var libraries, loaders []string
	for _, lib := range []string{"lib", "usr/lib"} {
		found, _ := fs.Glob(os.DirFS(dir), lib+"/*-linux-gnu") // Both patterns are valid.
		for _, folder := range found {
			libraries = append(libraries, filepath.Join(dir, folder))
		}
		found, _ = fs.Glob(os.DirFS(dir), lib+"/*-linux-gnu/ld-linux*.so*")
		loaders = append(loaders, found...)
	}
	if len(loaders) == 0 {
		return nil, fmt.Errorf("%s has no dynamic loader", dir)
	}
	return []string{filepath.Join(dir, loaders[0]), "--library-path", strings.Join(libraries, ":"), filepath.Join(dir, "usr/bin/perf")}, nil
}
