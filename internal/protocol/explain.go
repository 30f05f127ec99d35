package protocol

import (
	"fmt"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

// Problem returns the fault as a Task's status holds it.
func (f Fault) Problem(node string) v1alpha2.Problem {
	return v1alpha2.Problem{Node: node, Reason: f.Reason, Message: f.Explain(node), Daemon: string(f.Daemon), Detail: excerpt.Of(f.Detail, MaxDetail)}
}

// Explain names the fault's cause, what it cost, and the next step.
func (f Fault) Explain(node string) string {
	_, remedy := f.wording(node)
	return f.Describe(node) + " " + remedy
}

// Describe is Explain without the next step.
func (f Fault) Describe(node string) string {
	cause, _ := f.wording(node)
	if detail := strings.TrimRight(excerpt.Of(f.Detail, MaxDetail), "."); detail != "" {
		cause += ": " + detail
	}
	if len(f.Items) > 0 {
		cause += ". Missing or incomplete: " + strings.Join(f.Items, ", ")
	}
	return cause + "."
}

func (f Fault) wording(node string) (cause, remedy string) {
	subject := fmt.Sprintf("%s on %s", daemonName(f.Daemon), node)
	switch f.Reason {
	case v1alpha2.ReasonProfilingDisabled:
		return subject + " has profiling off", profilingSwitch(f.Daemon, f.Setup)
	case v1alpha2.ReasonProfilerBusy:
		return subject + " is being profiled by something else",
			"A process allows one CPU profile and one trace at a time. Stop the other profiler, or run again when it is done."
	case v1alpha2.ReasonUnauthorized:
		return subject + " refused the runner", access(f.Daemon)
	case v1alpha2.ReasonTargetUnreachable:
		return subject + " could not be reached", reach(f.Daemon)
	case v1alpha2.ReasonTargetTimeout:
		const next = "It may be stuck or starved of CPU. See the node's host/ folder, to which profiles: [Stacks] adds hang evidence."
		if len(f.Items) == 0 {
			return subject + " is unresponsive, and did not answer in time", next
		}
		return subject + " did not answer in time", next
	case v1alpha2.ReasonEvidenceIncomplete:
		return "Some hang evidence from " + node + " could not be read",
			"The rest is in the node's host/ folder. By hand, run as root."
	case v1alpha2.ReasonSamplingUnavailable:
		if f.Daemon != "" {
			return subject + " gave no CPU profile, and could not be sampled instead", "That needs a runner on the node, as root, and a kernel that allows perf events."
		}
		return "The CPUs of " + node + " could not be sampled",
			"NodeCPU needs a runner on the node, as root, and a kernel that allows perf events. The profiles CPU and Census need no perf events."
	case v1alpha2.ReasonSamplingIncomplete:
		return "The samples of the CPUs of " + node + " are incomplete",
			"What was sampled is kept. If records were lost, raise the CPU in the NodeObservability's pod.resources and run again."
	case v1alpha2.ReasonScriptNotFound:
		return "A script was not found on " + node,
			"Check that the ConfigMap and key that the NodeObservability's scripts name exist in the operator's namespace."
	case v1alpha2.ReasonScriptFailed:
		return "A script failed on " + node,
			"What it wrote is kept. See stderr and exit-code in its folder under scripts/, and correct the script."
	case v1alpha2.ReasonPrivateRoot:
		return "On " + node + ", whose / is a private mount, a script has no " + HostRoot + " and its HOST_ROOT is writable",
			"A script that only reads through HOST_ROOT loses nothing. To get both back, run mount --make-rshared / on the node."
	case v1alpha2.ReasonTargetRestarted:
		return subject + " stopped or restarted during the run",
			"Read its log on the node to learn why, then run again."
	case v1alpha2.ReasonInvalidProfile:
		return subject + " sent something that does not parse",
			"Run again. If it recurs, check that nothing else answers in its place."
	case v1alpha2.ReasonDiskFull:
		return "There is not enough room on " + node,
			"Free space on that disk, raise the NodeObservability's storage.hostPath.maxSize, or ask for a shorter duration."
	case v1alpha2.ReasonWriteFailed:
		return "The host directory on " + node + " cannot be written",
			"Set the NodeObservability's storage.hostPath.path to a directory on a writable disk."
	case v1alpha2.ReasonUploadFailed:
		return "The upload from " + node + " failed",
			"Until one succeeds, the files stay on the node. Mend the cause, then run kubectl nodeobs upload RUN, or fetch them with kubectl nodeobs get RUN."
	case v1alpha2.ReasonPodNotStarted:
		return "The runner on " + node + " started too late",
			"Raise startTimeout, or correct the node's clock if it is ahead."
	case v1alpha2.ReasonCancelled:
		if f.Daemon == "" {
			subject = "The work on " + node
		} else {
			subject = fmt.Sprintf("The profiling of %s on %s", f.Daemon, node)
		}
		return subject + " was stopped before its end", "What it had by then is kept. Create a new Run for the rest."
	case v1alpha2.ReasonRunnerDied:
		return "The runner on " + node + " did not finish",
			"What it had saved is still on the node. Create a new Run to collect again."
	default:
		return fmt.Sprintf("The runner on %s reported %s", node, excerpt.Of(string(f.Reason), MaxDetail)),
			"See runner.log in the node's folder."
	}
}

func daemonName(d artifact.Daemon) string {
	switch d {
	case artifact.Kubelet:
		return "The kubelet"
	case artifact.CRIO:
		return "CRI-O"
	case artifact.Containerd:
		return "containerd"
	default:
		return "The container runtime"
	}
}

func access(d artifact.Daemon) string {
	if d != artifact.Kubelet {
		return "Its socket is for root alone, so run as root."
	}
	return "The runner needs get on nodes/proxy and nodes/metrics: check the ClusterRoleBinding " +
		v1alpha2.RunnerServiceAccount + ". By hand, pass --token-file or --client-cert. With --direct, you need get on nodes/proxy."
}

func reach(d artifact.Daemon) string {
	if d != artifact.Kubelet {
		return "Check that it is running. If its socket is in an unusual place, set the NodeObservability's " +
			"runtime.socket, or by hand --runtime-socket."
	}
	return "Check that it and the API server are running, and that its port is open to the node itself."
}
