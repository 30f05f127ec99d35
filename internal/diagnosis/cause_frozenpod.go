package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// FrozenPod is a pod whose cgroup is frozen, so that runc can neither enter nor stop it.
const FrozenPod FindingKind = "FrozenPod"

var frozenPod = Rule{
	Name: FrozenPod, Family: Hang,
	Doc:      "A pod's cgroup, or a container's, is frozen at both readings.",
	Needs:    []Need{needsPods, needsWindow},
	Explains: also(stall, StuckTool, StuckDriver),
	Check:    OnNode(findFrozenPods),
}

func findFrozenPods(e *analysis.Examination) (result Result) {
	for _, pod := range e.Census.AllPods {
		if pod.Cgroup == nil {
			continue
		}
		b, which := blamePod(pod, ""), "its cgroup"
		if !pod.Cgroup.Frozen {
			i := slices.IndexFunc(pod.Cgroup.Containers, func(c census.Container) bool { return c.Frozen })
			if i < 0 {
				continue
			}
			b.Container = pod.Cgroup.Containers[i].Name
			which = "the cgroup of its container " + cmp.Or(b.Container, pod.Cgroup.Containers[i].ID)
		}
		thaw := "write 0 to cgroup.freeze"
		if e.Census.Pods.CgroupVersion == 1 {
			thaw = "write THAWED to freezer.state"
		}
		result.add(caused(b.cause(
			"is frozen: its processes do not run, and the runtime can neither enter nor stop them.",
			fmt.Sprintf("Unless someone paused it on purpose, %s in that cgroup. To find the pod's, on the node: %s",
				thaw, shell.Command("find", "/sys/fs/cgroup", "-name", "*pod"+strings.ReplaceAll(pod.UID, "-", "?")+"*")),
			append([]Evidence{cite(e, artifact.CensusPods, fmt.Sprintf("%s was frozen at both readings, %s apart", which, lasting(e.Census.Pods.Seconds)))}, citeWaitingCalls(e)...)...)))
	}
	return result
}
