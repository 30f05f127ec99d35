package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

// RuntimeFailing is a runtime, or a program behind it, that fails every call of one kind.
const RuntimeFailing FindingKind = "RuntimeFailing"

var runtimeFailing = Rule{
	Name: RuntimeFailing, Family: Hang,
	Doc: "The kubelet's metrics count failures to make or stop a sandbox, or to start a container, and no success in the window but for pods on the node's network. " +
		"A pod still waits for that, and none that came later got it. The error's text tells whether a CNI plugin, runc or the runtime is at fault. " +
		"One workload does not count if the error is of its own making, such as a sysctl, a memory limit or a wrong command.",
	Needs:    []Need{needsOperations, needsWorkloads},
	Explains: []FindingKind{CrashLoop, StuckStop, SlowPodStarts},
	Check:    OnNode(findFailingCalls),
}

// lifecycleCall is a CRI call, under its names in the metrics, the logs and the Events.
type lifecycleCall struct {
	method, operation, eventReason string
	// prevents says what a pod cannot do without it.
	prevents string
	// awaitedBy reports whether a pod is held up for want of it.
	awaitedBy func(spec *census.Workload, now time.Time) bool
	// forContainer is false for a call about a whole sandbox.
	forContainer bool
}

var lifecycleCalls = []lifecycleCall{
	{"RunPodSandbox", "run_podsandbox", "FailedCreatePodSandBox", "start", lacksSandbox, false},
	{"CreateContainer", "create_container", "Failed", "start", containerWaits("CreateContainerError"), true},
	{"StartContainer", "start_container", "Failed", "start", containerWaits("RunContainerError"), true},
	{"StopPodSandbox", "stop_podsandbox", "FailedKillPod", "stop", isOverdue, false},
}

// recentError is how old an error may be. The kubelet tries again every 10 to 20 s, so a short window can miss all tries.
const recentError = time.Minute

func lacksSandbox(spec *census.Workload, _ time.Time) bool {
	if spec.HasSandbox == nil {
		return spec.Phase == "Pending" && spec.StopBy.IsZero() && len(spec.IPs) == 0
	}
	return !*spec.HasSandbox && spec.StopBy.IsZero() && (spec.Phase == "Pending" || spec.Phase == "Running")
}

func containerWaits(reason string) func(*census.Workload, time.Time) bool {
	return func(spec *census.Workload, _ time.Time) bool {
		return slices.ContainsFunc(spec.Containers, func(c census.WorkloadContainer) bool {
			return c.Waiting == reason || reason == "RunContainerError" && !c.Running && c.LastExit != nil && c.LastExit.Reason == "StartError"
		})
	}
}

func findFailingCalls(e *analysis.Examination) Result {
	for _, call := range lifecycleCalls {
		if o := e.Operations[call.operation]; !o.EverFailed || o.Succeeded() > hostSandboxes(e.Census, call) {
			continue
		}
		held, text, quoted := heldUpByErrors(e, call)
		workloads := map[string]bool{}
		for _, pod := range held {
			workloads[pod.Workload()] = true
		}
		part := evidence.ParseRuntimeError(text)
		// One workload's call can fail for its own reasons. A container's start has so many that only an error of runc's counts.
		mayBeItsOwn := len(workloads) == 1 && (evidence.IsPodsOwnError(text) || call.forContainer && !part.OCI)
		if len(workloads) == 0 || mayBeItsOwn || call.prevents == "start" && laterPodRuns(e.Census, held, part) {
			continue
		}
		b, advice := blamePart(e, part)
		who := held[0].String()
		if len(held) > 1 {
			who += " and " + analysis.Count(len(held)-1, "more pod")
		}
		message := fmt.Sprintf("%s fails every %s, so %s cannot %s.", runtimeOf(e), call.method, who, call.prevents)
		if b.Kind != v1alpha2.CulpritDaemon {
			message = fmt.Sprintf("%s fails, and with it every %s of %s, so %s cannot %s.", b.who, call.method, runtimeOf(e), who, call.prevents)
		}
		return caused(b.causeThat(message, advice+" To see the whole error: "+blamePod(held[0], "").kubectl("describe", "pod"),
			append(quoted, citeOperation(e, call.operation)...)...))
	}
	return Result{}
}

// hostSandboxes counts the calls in the window that may have been for a pod on the node's network,
// as ours are. They need no CNI plugin, so their success clears none.
func hostSandboxes(c *analysis.Census, call lifecycleCall) (count int) {
	for _, pod := range c.AllPods {
		if spec := pod.Spec; spec != nil && spec.HostNetwork && call.mayBeFor(spec, c.Workloads.From) {
			count++
		}
	}
	return count
}

func (call lifecycleCall) mayBeFor(spec *census.Workload, opened time.Time) bool {
	const startTime = 10 * time.Second
	switch call.method {
	case "RunPodSandbox":
		return opened.Sub(spec.Arrived) < startTime
	case "StopPodSandbox":
		return spec.Gone || !spec.StopBy.IsZero() || spec.Ended()
	}
	return false
}

// heldUpByErrors returns the pods that wait for a call which has failed for them, and the text of one such error.
func heldUpByErrors(e *analysis.Examination, call lifecycleCall) (held []*analysis.Pod, text string, quoted []Evidence) {
	c := e.Census
	for _, pod := range oursLast(c.AllPods) {
		if pod.Spec == nil || pod.Spec.Gone || !call.awaitedBy(pod.Spec, c.End()) {
			continue
		}
		said, quote := errorFor(e, pod, call)
		// With neither a log nor Events, failures within the window are all that shows it.
		if said != "" || e.Operations[call.operation].Errors > 0 && pod.Spec.Arrived.Before(c.Workloads.From) {
			held = append(held, pod)
		}
		if text == "" && said != "" {
			text, quoted = said, []Evidence{quote}
		}
	}
	return held, text, quoted
}

// oursLast orders pods so that a message names one that the reader cares for.
func oursLast(pods []*analysis.Pod) []*analysis.Pod {
	var theirs, ours []*analysis.Pod
	for _, pod := range pods {
		if pod.Ours {
			ours = append(ours, pod)
		} else {
			theirs = append(theirs, pod)
		}
	}
	return append(theirs, ours...)
}

// errorFor prefers the kubelet's log to an Event, which others can forge.
func errorFor(e *analysis.Examination, pod *analysis.Pod, call lifecycleCall) (text string, quote Evidence) {
	since := e.Census.Workloads.From.Add(-recentError)
	for _, line := range slices.Backward(logOf(e.Census, artifact.Kubelet)) {
		if line.Time.After(since) && strings.Contains(line.Text, `pod="`+pod.String()+`"`) && strings.Contains(line.Text, "rpc error") {
			return line.Text, quoteLine(e, artifact.Kubelet, line)
		}
	}
	if event := latestEvent(e.Census, pod, call.eventReason); event != nil && event.Last.After(since) {
		return event.Message, cite(e, artifact.CensusCluster, fmt.Sprintf("the Event %s of %s says: %s", event.Reason, pod, excerpt.Of(event.Message, maxQuote)))
	}
	return "", Evidence{}
}

// laterPodRuns reports whether a pod that came after all those that are held up has started. Then the part works, and the fault is in those pods.
func laterPodRuns(c *analysis.Census, held []*analysis.Pod, part evidence.FailedPart) bool {
	last := slices.MaxFunc(held, func(a, b *analysis.Pod) int { return a.Spec.Arrived.Compare(b.Spec.Arrived) }).Spec.Arrived
	return slices.ContainsFunc(c.AllPods, func(pod *analysis.Pod) bool {
		return pod.Spec != nil && pod.Spec.Arrived.After(last) && (part.OCI || !pod.Spec.HostNetwork) &&
			slices.ContainsFunc(pod.Spec.Containers, func(container census.WorkloadContainer) bool { return container.Running })
	})
}

func blamePart(e *analysis.Examination, part evidence.FailedPart) (_ blame, advice string) {
	switch {
	case part.Network:
		b := blameNamed(v1alpha2.CulpritPlugin, cmp.Or(part.Name, "CNI"))
		b.who = strings.TrimSpace("The CNI plugin " + part.Name)
		return b, "Check the network's agent on this node, its files in /etc/cni/net.d, and whether it has addresses left."
	case part.OCI:
		b := blameNamed(v1alpha2.CulpritProcess, cmp.Or(part.Name, "OCI runtime"))
		return b, "Check that it is whole and runs on the node, and what has changed there lately."
	}
	return blameDaemon(runtimeOf(e)), "Read the runtime's error."
}
