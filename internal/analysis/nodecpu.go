package analysis

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

const (
	// kernelMark ends the names of the kernel's functions.
	kernelMark = " " + artifact.KernelMapping
	// mostProcesses is how many a node's numbers keep, and mostFleetProcesses how many the mean of a fleet does.
	mostProcesses, mostFleetProcesses = 10, 100
	// maxOutsidePerInside bounds the time that runc is taken to spend outside a pod, for its time inside. With runc 1.4 that is about 4.
	maxOutsidePerInside = 10
)

// runtimeTools are the programs that start a container or a command in it, and shimNames those that stay beside it.
var (
	runtimeTools = []string{"runc", "crun", "youki"}
	shimNames    = []string{"containerd-shim", "conmon", "conmonrs"}
)

// WholeNode is the little of [NodeCPU] that a report shows for every node.
type WholeNode struct {
	// Cores is all that the node used, and KernelCores the part of it that was spent in the kernel.
	Cores       float64 `json:"cores"`
	KernelCores float64 `json:"kernelCores"`
	// OutsideCores is the rest of a machine on which the node is a container. It counts nowhere else.
	OutsideCores float64 `json:"outsideCores,omitempty"`
	Seconds      float64 `json:"seconds"`
	Samples      int64   `json:"samples"`
	// Processes and Pods are the few that cost most.
	Processes []ProcessCPU `json:"processes,omitempty"`
	Pods      []PodCPU     `json:"pods,omitempty"`
}

// ProcessCPU is the time of all processes with one name, however briefly they lived.
type ProcessCPU struct {
	Name        string  `json:"name"`
	Cores       float64 `json:"cores"`
	KernelCores float64 `json:"kernelCores"`
}

// PodCPU is what a pod used, and what was spent on its behalf.
type PodCPU struct {
	// Namespace is empty, and Name the UID, for a pod whose name was not found.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Cores is the time of its own processes, and KernelCores the kernel's part of that. Process is the busiest of them.
	Cores       float64 `json:"cores"`
	KernelCores float64 `json:"kernelCores"`
	Process     string  `json:"process,omitempty"`
	// RuncCores is an estimate: see [Samples.divideRunc]. ShimCores is from the census, and 0 without one.
	RuncCores float64 `json:"runcCores,omitempty"`
	ShimCores float64 `json:"shimCores,omitempty"`
}

// Overhead is what runc and the shims spent for the pod.
func (p PodCPU) Overhead() float64 { return p.RuncCores + p.ShimCores }

// podName is a pod as a sample's labels give it. It is zero outside the pods.
type podName struct{ namespace, name string }

func nameOf(pod *Pod) podName { return podName{pod.Namespace, cmp.Or(pod.Name, pod.UID)} }

// owner is whose a sample of NodeCPU is. Its process is the stack's subsystem.
type owner struct {
	pod    podName
	daemon artifact.Daemon
	// plugin says that the stack shows the program to be a CNI plugin.
	plugin bool
}

// InKernel reports whether a function of [NodeCPU] is the kernel's.
func InKernel(function string) bool { return strings.HasSuffix(function, kernelMark) }

// tidyStacks marks the kernel's functions, and takes runtime.goexit from the root of each goroutine, as Go's own profiler does.
func tidyStacks(p *evidence.Profile) {
	for _, location := range p.Location {
		if location.Mapping == nil || location.Mapping.File != artifact.KernelMapping {
			continue
		}
		for _, line := range location.Line {
			if !InKernel(line.Function.Name) {
				line.Function.Name += kernelMark
			}
		}
	}
	for _, sample := range p.Sample {
		if last := len(sample.Location) - 1; last > 0 {
			if lines := sample.Location[last].Line; len(lines) == 1 && lines[0].Function.Name == "runtime.goexit" {
				sample.Location = sample.Location[:last]
			}
		}
	}
}

func labelOf(sample *profile.Sample, key string) string {
	if values := sample.Label[key]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// processOf is the subsystem of a sample of NodeCPU. It leaves out the pod, whose name differs from node to node.
func processOf(sample *profile.Sample) Subsystem {
	name := labelOf(sample, artifact.ProcessLabel)
	if strings.HasPrefix(name, "runc:[") { // It renames itself at each step into a container.
		return "runc"
	}
	return cmp.Or(Subsystem(name), Other)
}

func ownerOf(sample *profile.Sample) *owner {
	o := &owner{
		pod:    podName{labelOf(sample, artifact.NamespaceLabel), labelOf(sample, artifact.PodLabel)},
		daemon: artifact.Daemon(labelOf(sample, artifact.DaemonLabel)),
	}
	o.plugin = *o == owner{} && slices.ContainsFunc(sample.Location, func(l *profile.Location) bool {
		return l.Mapping != nil && strings.Contains(l.Mapping.File, "/cni/") ||
			len(l.Line) > 0 && strings.HasPrefix(l.Line[0].Function.Name, "github.com/containernetworking/cni/pkg/skel.")
	})
	return o
}

// Samples is all that [NodeCPU] says of one node.
type Samples struct {
	// RuncCores is the time of runc and its like, and PluginCores that of the CNI plugins, for all pods together.
	RuncCores, PluginCores float64
	// MachineryCores is those two, the daemons and the shims. Unlike [Census.MachineryCores], it has the shims that have ended.
	MachineryCores float64
	// Lacks is what the file says that it lacks, such as records that were lost.
	Lacks []string

	*measured
	processes map[Subsystem]*ProcessCPU
	pods      map[podName]*PodCPU
}

// addSamples takes nil for a node that has none. It comes after the census, which names pods and their shims.
func (e *Examination) addSamples(m *measured) {
	if m == nil {
		return
	}
	s := &Samples{measured: m, processes: map[Subsystem]*ProcessCPU{}, pods: map[podName]*PodCPU{}, Lacks: m.lacks}
	e.Samples, e.CPU = s, &WholeNode{Cores: m.Value, OutsideCores: m.outside, Seconds: m.Seconds, Samples: m.Samples}
	s.addUp(e.Census)
	s.divideRunc(s.addShims(e.Census))

	var processes []ProcessCPU
	for _, name := range slices.Sorted(maps.Keys(s.processes)) {
		processes = append(processes, *s.processes[name])
		e.CPU.KernelCores += s.processes[name].KernelCores
	}
	slices.SortStableFunc(processes, func(a, b ProcessCPU) int { return cmp.Compare(b.Cores, a.Cores) })
	e.CPU.Processes = slices.Clone(processes[:min(len(processes), mostProcesses)])
	e.CPU.Pods = s.topPods(e.Census)
}

func (s *Samples) pod(name podName) *PodCPU {
	if s.pods[name] == nil {
		s.pods[name] = &PodCPU{Namespace: name.namespace, Name: name.name}
	}
	return s.pods[name]
}

// addUp gives each pod only the time that runc spent inside it.
func (s *Samples) addUp(c *Census) {
	type member struct {
		pod     *PodCPU
		process string
	}
	members, busiest := map[member]float64{}, map[*PodCPU]float64{}
	onHost, plugins := map[Subsystem]float64{}, map[Subsystem]bool{}
	for _, stack := range s.stacks {
		name, inKernel := string(stack.subsystem), stack.value*oneIf(InKernel(stack.functions[0]))
		if s.processes[stack.subsystem] == nil {
			s.processes[stack.subsystem] = &ProcessCPU{Name: name}
		}
		// A pod that builds images or runs a cluster has a runc and shims of its own, which are not the node's.
		ofTheHost := !slices.Contains(stack.functions, artifact.WorkloadFrame)
		isRunc, isShim := ofTheHost && slices.Contains(runtimeTools, name), ofTheHost && slices.Contains(shimNames, name)
		process := s.processes[stack.subsystem]
		process.Cores, process.KernelCores = process.Cores+stack.value, process.KernelCores+inKernel
		s.RuncCores += stack.value * oneIf(isRunc)
		s.MachineryCores += stack.value * oneIf(isRunc || isShim || stack.owner.daemon != "")

		label := stack.owner.pod
		if label.name == "" {
			onHost[stack.subsystem] += stack.value
			plugins[stack.subsystem] = plugins[stack.subsystem] || stack.owner.plugin
			continue
		}
		if known := c.Pod(label.name); known != nil && label.namespace == "" {
			label = nameOf(known)
		}
		switch pod := s.pod(label); {
		case isRunc:
			pod.RuncCores += stack.value
		case isShim && c.Processes != nil: // CRI-O keeps conmon in the pod, and addShims counts it.
		default:
			pod.Cores, pod.KernelCores = pod.Cores+stack.value, pod.KernelCores+inKernel
			members[member{pod, name}] += stack.value
			if cores := members[member{pod, name}]; cores > busiest[pod] {
				busiest[pod], pod.Process = cores, name
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(onHost)) {
		s.PluginCores += onHost[name] * oneIf(plugins[name])
	}
	s.MachineryCores += s.PluginCores
}

// addShims takes each shim's time from the census, as a sample does not say whom a shim works for. For each pod that
// had one of containerd's throughout, it returns the time of that shim's children, which include every runc for the pod.
func (s *Samples) addShims(c *Census) (children map[*PodCPU]float64) {
	children = map[*PodCPU]float64{}
	for _, p := range c.AllProcesses() {
		if pod := c.PodOfShim(&p); pod != nil {
			used := s.pod(nameOf(pod))
			used.ShimCores += c.Processes.PerSecond(p.CPUSeconds)
			if p.Name == shimNames[0] && p.AgeSeconds >= c.Processes.Seconds {
				children[used] += c.Processes.PerSecond(p.ChildCPUSeconds)
			}
		}
	}
	return children
}

// PodOfShim returns the pod that a process is the shim of, or nil.
func (c *Census) PodOfShim(p *census.Process) *Pod {
	if p.Role != census.RoleShim || p.Command == nil {
		return nil
	}
	return c.Pod(p.Command.ForPodUID)
}

// divideRunc gives the pods the time that runc spent outside them. Each start of a container or a command ends with a step inside
// the pod, so that time is divided as those steps' is. This also holds for a pod that has come and gone. The time of a shim's
// children cannot serve instead, as it includes the commands and the containers that ended, but no pod is given more than that.
func (s *Samples) divideRunc(atMost map[*PodCPU]float64) {
	var inside float64
	for _, pod := range s.sortedPods() {
		inside += pod.RuncCores
	}
	if inside == 0 {
		return
	}
	ratio := min(max(s.RuncCores-inside, 0)/inside, maxOutsidePerInside)
	for _, pod := range s.pods {
		outside := ratio * pod.RuncCores
		if most, known := atMost[pod]; known {
			outside = min(outside, most)
		}
		pod.RuncCores += outside
	}
}

func (s *Samples) sortedPods() []*PodCPU {
	return slices.SortedFunc(maps.Values(s.pods), func(a, b *PodCPU) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

func (s *Samples) topPods(c *Census) []PodCPU {
	ours := map[podName]bool{}
	for _, pod := range c.AllPods {
		ours[nameOf(pod)] = pod.Ours
	}
	var all []PodCPU
	for _, pod := range s.sortedPods() {
		if !ours[podName{pod.Namespace, pod.Name}] {
			all = append(all, *pod)
		}
	}
	return largest(all, func(p PodCPU) float64 { return p.Cores + p.Overhead() }, PodCPU.Overhead)
}

// OfPod is zero for a pod that cost nothing.
func (s *Samples) OfPod(pod *Pod) PodCPU {
	if used := s.pods[nameOf(pod)]; used != nil {
		return *used
	}
	return PodCPU{}
}

// DaemonTime is a daemon's part of a node's samples.
type DaemonTime struct {
	Cores      float64
	Subsystems map[Subsystem]float64

	stacks []stack
}

// OfDaemon divides the daemon's samples as its own profile would be.
func (s *Samples) OfDaemon(daemon artifact.Daemon) DaemonTime {
	t := DaemonTime{Subsystems: map[Subsystem]float64{}}
	for _, stack := range s.stacks {
		if stack.owner.daemon == daemon {
			stack.subsystem = classify(daemon, stack.functions)
			t.Cores, t.stacks = t.Cores+stack.value, append(t.stacks, stack)
			t.Subsystems[stack.subsystem] += stack.value
		}
	}
	return t
}

// Busiest returns the innermost function that has most of a subsystem's time.
func (t DaemonTime) Busiest(subsystem Subsystem) (busiest Share) {
	functions := map[string]float64{}
	for _, stack := range t.stacks {
		if name := stack.functions[0]; stack.subsystem == subsystem {
			if functions[name] += stack.value; functions[name] > busiest.Value {
				busiest = Share{Name: name, Value: functions[name]}
			}
		}
	}
	return busiest
}

// NodeFlame is the flame graph of one node's [NodeCPU].
type NodeFlame struct {
	Node string
	Breakdown
}

// FlamesOf returns the graphs of the first [MaxDetailed] nodes that have samples. It reads their
// files a second time, which costs less than keeping every node's. It fails only when ctx ends.
func FlamesOf(ctx context.Context, nodes []*Node) (flames []NodeFlame, err error) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return n.CPU == nil })
	err = InOrder(ctx, nodes[:min(len(nodes), MaxDetailed)], func(n *Node) *NodeFlame {
		m := measure(n.Folder.NewReader(), NodeCPU)
		if m == nil {
			return nil
		}
		own := newSum(NodeCPU)
		own.add(m)
		return &NodeFlame{n.Name, own.breakdown()}
	}, func(flame *NodeFlame) {
		if flame != nil {
			flames = append(flames, *flame)
		}
	})
	return flames, err
}
