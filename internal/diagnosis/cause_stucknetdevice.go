package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// StuckNetDevice is a network device that the kernel cannot remove, as something still refers to it.
const StuckNetDevice FindingKind = "StuckNetDevice"

var stuckNetDevice = Rule{
	Name: StuckNetDevice, Family: Hang,
	Doc: "The kernel has logged 3 times in a row, and last within 15 s of the window, that it waits for one network device to become free. It does so every 10 s. " +
		"That can go on for months with no harm, so the kubelet must also wait in every dump for a call about a sandbox, and a daemon or a tool be blocked in the kernel.",
	Needs:    []Need{needsKernelLog},
	Explains: also(stall, StuckPlugin, StuckTool, SlowTool),
	Check:    OnNode(findStuckNetDevices),
}

// netDeviceGap is the most time between two messages about one wait.
const netDeviceGap, leastNetDeviceWaits = 15 * time.Second, 3

func findStuckNetDevices(e *analysis.Examination) Result {
	forSandbox := func(call analysis.WaitingCall) bool { return strings.HasSuffix(call.Method, "PodSandbox") }
	if !slices.ContainsFunc(unansweredCalls(e), forSandbox) || len(blockedMachinery(e)) == 0 {
		return Result{}
	}
	for _, waits := range kernelSaid(e.Census, evidence.NetDeviceBusy).byDevice() {
		// Every pod has an eth0 and a lo, so earlier messages can be about another device of that name.
		first := len(waits) - 1
		for first > 0 && waits[first].Time.Sub(waits[first-1].Time) <= netDeviceGap {
			first--
		}
		if waits = waits[first:]; waits.occasions(netDeviceGap/2) < leastNetDeviceWaits || !waits.lastWithin(e.Census, netDeviceGap) {
			continue
		}
		device := waits[0].Device
		return caused(blameNamed(v1alpha2.CulpritDevice, device).causeThat(
			fmt.Sprintf("The kernel has waited for %s or more to remove the network device %s. That can hold up every pod's network as it is made or torn down.",
				lasting(waits.last().Time.Sub(waits[0].Time).Seconds()), device),
			"The kernel has leaked a reference to it. If the wait does not end, drain the node and restart it, then look for a kernel with a fix.",
			slices.Concat(waits.quote(e), citeBlocked(e, e.Blocked), citeWaitingCalls(e))...))
	}
	return Result{}
}
