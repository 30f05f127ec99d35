package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// RuntimeUnanswered is a runtime that does not answer, for no reason that the files show. It is what a relay can tell.
const RuntimeUnanswered FindingKind = "RuntimeUnanswered"

var runtimeUnanswered = Rule{
	Name: RuntimeUnanswered, Family: Hang,
	Doc: "A call of the kubelet's is under way in dumps that span 5 s, and the runtime makes no progress: it ends no relist, " +
		"or for a call that starts or stops something, no call of that sort. Such a call is given a minute after a boot, and twice what the node usually takes to make a sandbox.",
	Needs:    []Need{needsKubeletDumps},
	Explains: []FindingKind{BadCondition, Unresponsive, WaitingOnRuntime, PLEGStalled, SlowRuntime, SlowPLEG, SlowPodStarts, GoroutineOutlier},
	Check:    OnNode(findUnansweringRuntime),
}

func findUnansweringRuntime(e *analysis.Examination) Result {
	dumps := e.Dumps[artifact.Kubelet]
	calls := slices.DeleteFunc(unansweredCalls(e), func(call analysis.WaitingCall) bool {
		switch {
		case call.Minutes > 0:
			return false
		case !longEnough(dumps.Window.Seconds()), call.Method == "PullImage":
			return true
		case slices.Contains(slowCalls, call.Method) || call.Method == "StopContainer":
			return e.Operations == nil || startsOrStopsSucceed(e) || !nearlyIdle(e) || awaitsItsFirstPod(e) || usualForTheNode(e, dumps.Window)
		}
		// The same goroutine can be caught in three quick calls of a slow runtime, which then ends relists too.
		return e.PLEG != nil && e.PLEG.Count > 0
	})
	if len(calls) == 0 {
		return Result{}
	}
	seconds := dumps.Window.Seconds()
	for _, call := range calls {
		seconds = max(seconds, 60*float64(call.Minutes))
	}
	b := blameDaemon(runtimeOf(e))
	remedy := "It is stuck, or waits for something that this run did not see. Keep its goroutine dumps before you restart it. " + b.look()
	if e.Census.Processes == nil {
		remedy = "It is stuck, or waits for runc, a shim or a CNI plugin. To tell which, diagnose with the agent on, or look on the node: ps -ef --forest"
	}
	cause := b.cause(fmt.Sprintf("has not answered the kubelet's %s for %s or more.", listCalls(calls), lasting(seconds)), remedy, citeWaitingCalls(e)...)
	cause.idle = doesNoWork(e, runtimeOf(e))
	return caused(cause)
}

func startsOrStopsSucceed(e *analysis.Examination) bool {
	return slices.ContainsFunc([]string{"run_podsandbox", "start_container", "stop_container"}, func(name string) bool { return e.Operations[name].Succeeded() > 0 })
}
