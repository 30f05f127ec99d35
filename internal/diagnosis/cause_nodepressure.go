package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// NodePressure is a kubelet that refuses pods, the runner's too, for want of disk or of PIDs.
const NodePressure FindingKind = "NodePressure"

var nodePressure = Rule{
	Name: NodePressure, Family: Exhaustion,
	Doc: "The Node has DiskPressure or PIDPressure, so it is seen only from outside, and by the kubelet's own figures 80% of a file system or of the PIDs is used. " +
		"The culprit is a workload that has a quarter of that, and otherwise what has run out.",
	Needs:    []Need{needsConditions, needsWorkloads},
	Explains: breakage,
	Check:    OnNode(findNodePressure),
}

// underPressure is below the kubelet's default thresholds, which are 85% to 95%. A condition stays for 5 minutes after it has passed, so alone it is only a finding.
const underPressure = 0.8

const letRunnerIn = "To have a diagnosis name who has most, set the NodeObservability's pod.priorityClassName to system-node-critical, " +
	"which lets its pod onto the node, and on a full one may evict another. Or look there yourself: "

// resource is one of those that the kubelet evicts pods for.
type resource struct {
	condition corev1.NodeConditionType
	culprit   blame
	// what follows "N% of".
	what   string
	used   census.Level
	format func(int64) string
	ofPod  func(census.PodStats) int64
	// search is a command that finds who has most of it.
	search string
}

func resourcesIn(stats *census.KubeletStats) []resource {
	bytes, inodes := func(p census.PodStats) int64 { return p.Bytes }, func(p census.PodStats) int64 { return p.Inodes }
	nodeFS, imageFS := blameNamed(v1alpha2.CulpritMount, "nodefs"), blameNamed(v1alpha2.CulpritMount, "imagefs")
	// Where the images have a file system of their own, a pod's figures do not say how much of it is there.
	unknown := func(census.PodStats) int64 { return 0 }
	imageSpace := stats.ImageFS
	if imageSpace.Bytes.Limit == stats.NodeFS.Bytes.Limit {
		imageSpace = census.Space{}
	}
	const disk, ofKubelet, ofImages = corev1.NodeDiskPressure, " on the kubelet's file system (nodefs)", " on the images' file system (imagefs)"
	return []resource{
		{disk, nodeFS, "the space" + ofKubelet, stats.NodeFS.Bytes, inBytes[int64], bytes, "du -x -d 3 / | sort -n | tail"},
		{disk, nodeFS, "the inodes" + ofKubelet, stats.NodeFS.Inodes, number, inodes, "du --inodes -x -d 3 / | sort -n | tail"},
		{disk, imageFS, "the space" + ofImages, imageSpace.Bytes, inBytes[int64], unknown, "crictl imagefsinfo; crictl images"},
		{disk, imageFS, "the inodes" + ofImages, imageSpace.Inodes, number, unknown, "crictl imagefsinfo; crictl images"},
		{corev1.NodePIDPressure, blameNamed(v1alpha2.CulpritKernel, "kernel.pid_max"), "the PIDs", stats.Tasks, number,
			func(p census.PodStats) int64 { return p.Processes }, "ps -eo nlwp,pid,cgroup,comm --sort=-nlwp | head"},
	}
}

func findNodePressure(e *analysis.Examination) Result {
	stats := e.Census.Workloads.Stats
	if stats == nil {
		return Result{}
	}
	short := slices.DeleteFunc(resourcesIn(stats), func(r resource) bool {
		return !e.Census.HasCondition(r.condition) || r.used.Fullness() < underPressure
	})
	if len(short) == 0 {
		return Result{}
	}
	r := slices.MaxFunc(short, func(a, b resource) int { return cmp.Compare(a.used.Fullness(), b.used.Fullness()) })
	var held shares
	for _, usage := range stats.Pods {
		if pod := e.Census.Pod(usage.UID); pod != nil {
			held.add(blamePod(pod, ""), float64(r.ofPod(usage)))
		}
	}
	refuses := fmt.Sprintf("The kubelet refuses and evicts pods, as %s of %s is used", percent(r.used.Fullness()), r.what)
	backing := []Evidence{
		cite(e, artifact.CensusWorkloads, fmt.Sprintf("the kubelet counts %s of %s", r.format(r.used.Now), r.format(r.used.Limit))),
		cite(e, artifact.CensusCluster, "the Node has the condition "+string(r.condition)),
	}
	if top := held.largest(); top.amount >= diskHolderShare*float64(r.used.Now) {
		return caused(top.causeThat(fmt.Sprintf("%s, and %s has %s.", refuses, top.who, r.format(int64(top.amount))),
			"Bound it, with a limit on ephemeral-storage or the kubelet's podPidsLimit. "+top.look(), backing...))
	}
	return caused(r.culprit.causeThat(refuses+". Its figures do not show by whom.",
		letRunnerIn+r.search, backing...))
}
