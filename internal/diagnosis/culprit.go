package diagnosis

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// blame is a culprit, and what a cause's words need to know of it.
type blame struct {
	v1alpha2.Culprit
	// who names it at the start of a sentence.
	who string
	// group is the same for culprits that are one to a reader: a workload's pods, or a program's processes.
	group string
	// remote says that the name is the address of a client that is not on the node.
	remote bool
	// pod is nil unless the culprit is a pod.
	pod *analysis.Pod
	// ours marks the operator's own pods and processes, which are never a culprit.
	ours bool
}

func blamePod(pod *analysis.Pod, container string) blame {
	return blame{
		Culprit: v1alpha2.Culprit{Kind: v1alpha2.CulpritPod, Namespace: pod.Namespace, Name: cmp.Or(pod.Name, pod.UID), Container: container, Owner: pod.Owner()},
		who:     pod.String(), group: "pod " + pod.Workload(), pod: pod, ours: pod.Ours,
	}
}

// blameNamed is for a culprit that has only a name.
func blameNamed(kind v1alpha2.CulpritKind, name string) blame {
	return blame{Culprit: v1alpha2.Culprit{Kind: kind, Name: name}, who: name, group: string(kind) + " " + name}
}

func blameDaemon(daemon artifact.Daemon) blame {
	return blameNamed(v1alpha2.CulpritDaemon, string(daemon))
}

// blameProcess names the pod that a process is in, or the daemon that it is, or else the process itself.
func blameProcess(c *analysis.Census, p *census.Process) blame {
	if daemon := c.DaemonWithPID(p.PID); daemon != "" {
		return blameDaemon(daemon)
	}
	if pod := c.Pod(p.PodUID); pod != nil && !analysis.IsMachinery(p.Role) {
		b := blamePod(pod, containerName(pod, p.ContainerID))
		b.PID = int32(p.PID)
		return b
	}
	b := blameNamed(v1alpha2.CulpritProcess, programOf(p))
	b.PID, b.who, b.ours = int32(p.PID), describe(p), p.Role == census.RoleRunner
	if unit := unitOf(p.Cgroup); unit != "" {
		b.Owner, b.who = unit, fmt.Sprintf("%s (PID %d, in %s)", b.Name, p.PID, unit)
	}
	return b
}

// unitOf returns the systemd unit that a cgroup stands for, or nothing.
func unitOf(cgroup string) string {
	if kind := path.Ext(cgroup); kind == ".service" || kind == ".scope" {
		return path.Base(cgroup)
	}
	return ""
}

// blameHolder names who has a share of a table or a file system. folder is the kind of culprit for a holder that is only a path.
func blameHolder(c *analysis.Census, holder census.Holder, folder v1alpha2.CulpritKind) (_ blame, known bool) {
	switch pod, process := c.Pod(holder.PodUID), c.Process(holder.PID); {
	case process != nil:
		return blameProcess(c, process), true
	case pod != nil:
		return blamePod(pod, ""), true
	case holder.Address != "":
		if pod := podWithAddress(c, holder.Address); pod != nil {
			return blamePod(pod, ""), true
		}
		return blame{}, false
	case holder.Path == "":
		return blame{}, false
	}
	if pod := onlyWriter(c, holder.Path); pod != nil {
		return blamePod(pod, ""), true
	}
	return blameNamed(folder, holder.Path), true
}

// podWithAddress returns nil for the node's own address. A pod that has ended keeps its address in its status, after another has got it.
func podWithAddress(c *analysis.Census, address string) *analysis.Pod {
	for _, pod := range c.AllPods {
		if pod.Spec != nil && !pod.Spec.HostNetwork && !pod.Spec.Ended() && slices.Contains(pod.Spec.IPs, address) {
			return pod
		}
	}
	return nil
}

// sharedFolders are written by the node's own programs, so a pod that mounts one need not be who fills it.
var sharedFolders = regexp.MustCompile(`^/(|dev|etc|home|mnt|opt|proc|run|srv|sys|tmp|usr|var|var/lib|var/run|var/tmp|(var/)?run/(containerd|crio|netns)\b.*|var/log\b.*|var/lib/(kubelet|containerd|containers|docker|rancher)\b.*)$`)

// onlyWriter returns a pod that mounts a folder of the node as its own, if no other workload does.
func onlyWriter(c *analysis.Census, folder string) (writer *analysis.Pod) {
	for _, pod := range c.AllPods {
		if pod.Spec == nil || pod.Ours || !slices.ContainsFunc(pod.Spec.HostPaths, func(mounted string) bool {
			mounted = path.Clean(mounted)
			return !sharedFolders.MatchString(mounted) && strings.HasPrefix(folder+"/", mounted+"/")
		}) {
			continue
		}
		if writer != nil && writer.Workload() != pod.Workload() {
			return nil
		}
		writer = pod
	}
	return writer
}

func containerName(pod *analysis.Pod, id string) string {
	if pod.Cgroup != nil {
		for _, container := range pod.Cgroup.Containers {
			if container.ID == id {
				return container.Name
			}
		}
	}
	return ""
}

// programOf prefers the name of the file, as the kernel's name for a process is cut short, and for a script can be the shell's.
func programOf(p *census.Process) string {
	if p.Command != nil && p.Command.Program != "" {
		return path.Base(p.Command.Program)
	}
	return p.Name
}

func describe(p *census.Process) string { return fmt.Sprintf("%s (PID %d)", programOf(p), p.PID) }

// cause makes a cause whose message says what the culprit does.
func (b blame) cause(does, remedy string, backing ...Evidence) Cause {
	return b.causeThat(b.who+" "+does, remedy, backing...)
}

// causeThat makes a cause whose message does not begin with the culprit.
func (b blame) causeThat(message, remedy string, backing ...Evidence) Cause {
	return Cause{Culprit: b.Culprit, Message: message, Remedy: remedy, Evidence: slices.Clone(backing), group: b.group, ours: b.ours}
}

// kubectl spells a command about the culprit's pod, such as logs.
func (b blame) kubectl(verb ...string) string {
	return shell.Command(slices.Concat([]string{"kubectl", "-n", b.Namespace}, verb, []string{b.Name})...)
}

// logs spells the command that shows the end of the culprit's log.
func (b blame) logs(flags ...string) string {
	if b.Container != "" {
		flags = append([]string{"-c", b.Container}, flags...)
	}
	return b.kubectl("logs") + " " + shell.Command(append(flags, "--tail", "20")...)
}

// look says how to learn more of the culprit.
func (b blame) look() string {
	switch {
	case b.pod != nil && b.Namespace == "":
		return "The pod has left the node. Its name is beside that UID in the kubelet's log."
	case b.pod != nil:
		return "To see it: " + b.kubectl("describe", "pod")
	case b.Kind == v1alpha2.CulpritDaemon:
		return "To read its log, on the node: " + shell.Command("journalctl", "-u", b.Name, "-n", "100")
	case b.remote:
		return "If that is the API server's address, its audit log shows who asks through it."
	case b.PID != 0:
		return fmt.Sprintf("To see it, on the node: ps -o pid,ppid,etime,cgroup,args -p %d", b.PID)
	case b.Kind == v1alpha2.CulpritProcess:
		return readKernelLog
	}
	return "To see it, on the node: " + shell.Command("ls", "-la", b.Name)
}
