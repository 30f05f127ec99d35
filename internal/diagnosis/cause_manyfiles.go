package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// ManyFiles is a pod with so many files that measuring its disk use keeps a daemon busy.
const ManyFiles FindingKind = "ManyFiles"

var manyFiles = Rule{
	Name: ManyFiles, Family: Work,
	Doc:      "The daemons spend 0.05 cores on walking folders, and one workload has 20,000 files or too many to count in time, and half of all that the pods have.",
	Needs:    []Need{needsFileSystems, needsCPUProfile},
	Explains: busyness,
	Check:    OnNode(findManyFiles),
}

const manyFilesCount, walkingCores = 20_000, 0.05

// walkingMarks are the functions in which the kubelet, containerd and CRI-O measure or change a whole tree.
var walkingMarks = []string{
	"volume/util/fs.DiskUsage", "cadvisor/fs.GetDirUsage", "volume.walkDeep", "continuity/fs.DiskUsage", "/pkg/directory.Usage", "cri-o/utils.GetDiskUsageStats",
}

func findManyFiles(e *analysis.Examination) (result Result) {
	var files shares
	var largest census.Holder
	for _, fs := range e.Census.FileSystems.FileSystems {
		for _, holder := range fs.Holders {
			if pod := e.Census.Pod(holder.PodUID); pod != nil {
				files.add(blamePod(pod, ""), float64(holder.Count.Now))
				if holder.Count.Now > largest.Count.Now {
					largest = holder
				}
			}
		}
	}
	top := files.largest()
	if (top.amount < manyFilesCount && !largest.AtLeast) || top.fraction < 0.5 {
		return Result{}
	}
	for _, daemon := range analysis.Daemons {
		source := analysis.Source{Daemon: daemon, Kind: analysis.CPU}
		if cores := e.Below(source, walkingMarks); cores >= walkingCores {
			m, _ := e.Measure(source)
			return caused(top.cause(
				fmt.Sprintf("has %s%s files, and %s spends %s on counting them.", atLeast(largest), number(int64(top.amount)), daemon, inCores(cores)),
				"Have it remove old files, or keep them on a PersistentVolume, which is not walked. "+top.look(),
				cite(e, artifact.CensusFileSystems, "the most are in "+largest.Path),
				Evidence{File: e.Folder.Path(source.File()), Says: fmt.Sprintf("%s of the CPU of %s is in walking folders%s", inCores(cores), daemon, sampledAside(m.Sampled))}))
		}
	}
	if largest.AtLeast && top.amount >= manyFilesCount {
		result.note("On %s, %s has at least %s files. The kubelet counts such files once a minute, so it takes a window of 70 s to see what that costs.",
			e.Name, top.who, number(int64(top.amount)))
	}
	return result
}

func atLeast(holder census.Holder) string {
	if holder.AtLeast {
		return "at least "
	}
	return ""
}
