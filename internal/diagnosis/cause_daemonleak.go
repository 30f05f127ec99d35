package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
)

// DaemonLeak is a daemon that piles up goroutines or memory in one place.
const DaemonLeak FindingKind = "DaemonLeak"

var daemonLeak = Rule{
	Name: DaemonLeak, Family: OwnFault,
	Doc: "A daemon has 2,000 goroutines in one function, and 40 more for each pod. Or one subsystem holds 1 GiB of its heap, and 4 MiB more for each pod. " +
		"Loose files are allowed 500 pods.",
	Needs: []Need{{What: "goroutines or a heap profile, and the number of pods", Doubts: partialDumpsOf(analysis.Daemons...), InNode: func(e *analysis.Examination) bool {
		return (e.Pods != nil || e.Folder.IsLoose()) && (len(e.Dumps) > 0 || needsProfile(analysis.Goroutine, "").InNode(e) || needsProfile(analysis.Heap, "").InNode(e))
	}}},
	Explains: []FindingKind{HeapOutlier, GoroutineOutlier, CPUOutlier, HighCPU},
	Rises:    []analysis.Quantity{analysis.MemoryUse},
	Check:    OnNode(findDaemonLeaks),
}

const (
	leakedGoroutines, goroutinesPerPod = 2000, 40
	leakedBytes, bytesPerPod           = 1 << 30, 4 << 20
	// mostPods is more than nearly any node runs. It stands in where the number is unknown.
	mostPods = 500
)

func findDaemonLeaks(e *analysis.Examination) (result Result) {
	pods, load := float64(mostPods), fmt.Sprintf("more than %d pods would need", mostPods)
	if e.Pods != nil {
		pods, load = *e.Pods, fmt.Sprintf("with %s to serve", analysis.Count(int(*e.Pods), "pod"))
	}
	for _, daemon := range analysis.Daemons {
		b := blameDaemon(daemon)
		if site, count := fullestSite(e.Goroutines(daemon)); float64(count) >= leakedGoroutines+goroutinesPerPod*pods {
			file := cmp.Or(e.Dumps[daemon].File, e.Folder.Path(analysis.Source{Daemon: daemon, Kind: analysis.Goroutine}.File()))
			result.add(caused(b.cause(fmt.Sprintf("has piled up %s goroutines in %s, %s.", number(int64(count)), analysis.ShortName(site), load),
				reportAdvice(daemon), Evidence{File: file, Says: "they all wait in " + site})))
		}
		source := analysis.Source{Daemon: daemon, Kind: analysis.Heap}
		heap, _ := e.Measure(source)
		if subsystem, share := analysis.LargestExcess(heap.Subsystems, nil); share*heap.Value >= leakedBytes+bytesPerPod*pods {
			result.add(caused(b.cause(fmt.Sprintf("holds %s of heap for %s, %s.", inBytes(share*heap.Value), subsystem, load),
				reportAdvice(daemon), Evidence{File: e.Folder.Path(source.File()), Says: fmt.Sprintf("that is %s of its heap", percent(share))})))
		}
	}
	return result
}

// fullestSite returns the function in which most goroutines wait.
func fullestSite(groups analysis.GroupSet) (site string, count int) {
	counts := map[string]int{}
	for _, g := range groups {
		counts[g.Site] += g.Count
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] > count {
			site, count = name, counts[name]
		}
	}
	return site, count
}
