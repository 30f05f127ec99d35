package evidence

import (
	"iter"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// ownPackages has parts of the names of functions that only one daemon runs. Each daemon
// also links some of the others' packages, such as their clients, so a whole module tells nothing.
var ownPackages = []struct {
	daemon artifact.Daemon
	marks  []string
}{
	{artifact.Kubelet, []string{
		"k8s.io/kubernetes/cmd/kubelet/", "k8s.io/kubernetes/pkg/kubelet.", "/pkg/kubelet/pleg.", "/pkg/kubelet/prober.", "/pkg/kubelet/kuberuntime.",
		"/pkg/kubelet/cm.", "/pkg/kubelet/cm/", "/pkg/kubelet/volumemanager", "/pkg/kubelet/eviction.", "/pkg/kubelet/status.", "/pkg/kubelet/stats.",
		"/pkg/kubelet/server.", "/pkg/kubelet/server/stats.", "/pkg/kubelet/config.", "/pkg/kubelet/cadvisor.", "/pkg/kubelet/images.",
	}},
	{artifact.Containerd, []string{
		"/cmd/containerd/", "containerd/containerd/services/", "containerd/containerd/pkg/cri/", "containerd/cri/pkg/server.", "containerd/containerd/gc/scheduler.",
		"containerd/containerd/runtime/v2.", "containerd/containerd/metrics/cgroups", "containerd/v2/internal/cri/", "containerd/v2/plugins/services/",
		"containerd/v2/plugins/gc.", "containerd/v2/core/runtime/v2.", "containerd/v2/core/metrics/",
	}},
	{artifact.CRIO, []string{"github.com/cri-o/cri-o/"}},
}

// daemonOf returns the daemon that most of some functions belong to, or "" if none does.
func daemonOf(functions iter.Seq[string]) artifact.Daemon {
	votes, seen := make([]int, len(ownPackages)), map[string]bool{}
	for function := range functions {
		// Every linked package is initialized, and the type arguments of a generic function name other packages.
		function, _, _ = strings.Cut(function, "[")
		if seen[function] || strings.Contains(function, ".init") {
			continue
		}
		seen[function] = true
		for i, own := range ownPackages {
			if slices.ContainsFunc(own.marks, func(mark string) bool { return strings.Contains(function, mark) }) {
				votes[i]++
			}
		}
	}
	if most := slices.Max(votes); most > 0 {
		return ownPackages[slices.Index(votes, most)].daemon
	}
	return ""
}

// DaemonNamed returns the daemon whose program has a name, or "".
func DaemonNamed(program string) artifact.Daemon {
	switch daemon := artifact.Daemon(program); daemon {
	case artifact.Kubelet, artifact.Containerd, artifact.CRIO:
		return daemon
	}
	return ""
}
