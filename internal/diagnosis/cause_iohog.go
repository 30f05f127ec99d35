package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// IOHog is a pod or a process that keeps the daemons' disk so busy that they wait for it.
const IOHog FindingKind = "IOHog"

var ioHog = Rule{
	Name: IOHog, Family: Starvation,
	Doc: "The device under the daemons' folders is busy for 70% of the window, with 2 operations under way on average or a wait for I/O in half of the window. " +
		"A workload or a program outside the pods does 70% of the node's I/O, and 10 MiB or 500 operations a second. " +
		"That is about what the device does, so it does not go to a volume of its own.",
	Needs:    []Need{needsPods, needsProcesses, needsFileSystems, needsWindow},
	Explains: also(slowness, SlowTool, SlowDisk, BlockedInKernel, HungTask, PressureOutlier),
	Rises:    []analysis.Quantity{analysis.IOUse},
	Check:    OnNode(findIOHog),
}

const (
	contendedShare, contendedQueue = 0.7, 2
	ioHogShare                     = 0.7
	// An operation costs a disk about as much as moving this many bytes does.
	bytesPerOperation = 20 << 10
	ioHogBytes        = 10 << 20
)

func findIOHog(e *analysis.Examination) Result {
	c := e.Census
	waited := c.Pods.Machine.Waits != nil && c.Pods.PerSecond(c.Pods.Machine.Waits.IO) >= 0.5
	i := slices.IndexFunc(c.FileSystems.FileSystems, func(fs census.FileSystem) bool {
		return fs.Device != nil && len(fs.Holds) > 0 && c.FileSystems.PerSecond(fs.Device.BusySeconds) >= contendedShare &&
			(waited || c.FileSystems.PerSecond(fs.Device.WaitSeconds) >= contendedQueue)
	})
	if i < 0 {
		return Result{}
	}
	var load shares
	for _, pod := range c.AllPods {
		u := pod.Usage()
		load.add(blamePod(pod, ""), c.Pods.PerSecond(float64(max(u.IOBytes, u.IOOperations*bytesPerOperation))))
	}
	for _, p := range c.AllProcesses() {
		if p.PodUID == "" && p.IOBytes > 0 {
			b := blameProcess(c, &p)
			b.ours = b.ours || p.Role != "" // The daemons' I/O is on behalf of pods. It counts in the total alone.
			load.add(b, c.Processes.PerSecond(float64(p.IOBytes)))
		}
	}
	top, fs := load.largest(), c.FileSystems.FileSystems[i]
	// The cgroups' figures are for all devices together. The margin allows for writes that the kernel merges or puts off.
	const margin = 3
	onDevice := c.FileSystems.PerSecond(float64(max(fs.Device.Bytes, fs.Device.Operations*bytesPerOperation)))
	if top.fraction < ioHogShare || top.amount < ioHogBytes || top.amount > margin*onDevice || onDevice > margin*top.amount {
		return Result{}
	}
	amount := inBytes(top.amount) + " a second"
	if top.pod != nil {
		u := top.pod.Usage()
		amount = fmt.Sprintf("%s in %.0f operations a second", inBytes(c.Pods.PerSecond(float64(u.IOBytes))), c.Pods.PerSecond(float64(u.IOOperations)))
	}
	return caused(top.cause(
		fmt.Sprintf("does %s of the node's I/O, %s, and %s is saturated.", percent(top.fraction), amount, fs.Device.Name),
		"Move its data to a volume of its own, or have it write less. "+top.look(),
		cite(e, artifact.CensusFileSystems, fmt.Sprintf("%s holds %s, and was busy for %s of the window with %.1f operations under way",
			fs.Device.Name, words.SomeOf(fs.Holds), percent(c.FileSystems.PerSecond(fs.Device.BusySeconds)), c.FileSystems.PerSecond(fs.Device.WaitSeconds)))))
}
