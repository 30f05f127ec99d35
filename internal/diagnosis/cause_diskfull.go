package diagnosis

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// DiskFull is a file system that is out of space or of inodes.
const DiskFull FindingKind = "DiskFull"

var diskFull = Rule{
	Name: DiskFull, Family: Exhaustion,
	Doc: "A file system that holds the daemons' folders has used 90% of its space or inodes, or 80% under DiskPressure, and one holder has a quarter of that. " +
		"At 98%, any file system that pods write to counts. Then, and under DiskPressure, the culprit is the mount if there is no such holder.",
	Needs:    []Need{needsFileSystems},
	Explains: breakage,
	Check:    OnNode(findFullDisks),
}

const (
	// By default the kubelet evicts pods when 90% of its file system is used.
	nearlyFullDisk, fullDisk = 0.9, 0.98
	diskHolderShare          = 0.25
)

func findFullDisks(e *analysis.Examination) (result Result) {
	for _, fs := range e.Census.FileSystems.FileSystems {
		nearlyFull, whollyFull := nearlyFullDisk, fullDisk
		if len(fs.Holds) == 0 {
			nearlyFull = fullDisk
		} else if e.Census.HasCondition(corev1.NodeDiskPressure) {
			nearlyFull, whollyFull = underPressure, underPressure
		}
		used, what, amountOf := fs.Bytes, "space", func(h census.Holder) int64 { return h.Bytes }
		format := inBytes[int64]
		if fs.Inodes.Fullness() > used.Fullness() {
			used, what, amountOf = fs.Inodes, "inodes", func(h census.Holder) int64 { return h.Count.Now }
			format = func(n int64) string { return number(n) + " inodes" }
		}
		if fs.ReadOnly || used.Fullness() < nearlyFull {
			continue
		}
		backing := []Evidence{cite(e, artifact.CensusFileSystems, fmt.Sprintf("%s (%s) has used %s of %s", fs.Path, fs.Type, format(used.Now), format(used.Limit)))}
		var held shares
		largest := map[string]census.Holder{}
		for _, holder := range fs.Holders {
			if b, known := blameHolder(e.Census, holder, v1alpha2.CulpritMount); known {
				if held.add(b, float64(amountOf(holder))); amountOf(holder) > amountOf(largest[b.group]) {
					largest[b.group] = holder
				}
			}
		}
		full := fmt.Sprintf("%s has used %s of its %s", fs.Path, percent(used.Fullness()), what)
		top, contained := held.largest(), len(fs.Holds) == 0 && fs.Path != "/"
		holder := largest[top.group]
		// A holder that is too large to count, while all others were counted whole, has what those do not.
		uncounted := holder.AtLeast && !slices.ContainsFunc(fs.Holders, func(h census.Holder) bool { return h.AtLeast && h != holder }) && what == "inodes"
		switch owner, isVolume := blameHolder(e.Census, census.Holder{PodUID: fs.PodUID, Path: fs.Path}, v1alpha2.CulpritMount); {
		case top.amount >= diskHolderShare*float64(used.Now) || uncounted:
			if holder.Path != "" && holder.Path != fs.Path {
				backing = append(backing, cite(e, artifact.CensusFileSystems, "the most is in "+holder.Path))
			}
			result.add(caused(top.causeThat(fmt.Sprintf("%s, and %s holds %s%s.", full, top.who, atLeast(holder), format(int64(top.amount))), freeAdvice(top.blame, holder), backing...).containedIf(contained)))
		case used.Fullness() < whollyFull:
		case isVolume && owner.pod != nil:
			result.add(caused(owner.causeThat(fmt.Sprintf("%s. It is a volume of %s.", full, owner.who), freeAdvice(owner, holder), backing...).containedIf(contained)))
		default:
			mount := blameNamed(v1alpha2.CulpritMount, fs.Path)
			result.add(caused(mount.causeThat(full+".", freeAdvice(mount, holder), backing...).containedIf(contained)))
		}
	}
	return result
}

func freeAdvice(b blame, holder census.Holder) string {
	switch {
	case holder.PID != 0:
		return "It keeps deleted files open, and their space is free only once it closes them. " + b.look()
	case b.pod != nil:
		return "Have it remove what it no longer needs, and bound it with a limit on ephemeral-storage or a larger volume. " + b.look()
	}
	return "Free some, or grow the file system. To see what fills it, on the node: " + shell.Command("du", "-x", "-d", "2", b.Name) + " (with --inodes for inodes)"
}
