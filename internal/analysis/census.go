package analysis

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// Census is a node's census, with its files joined: a pod's cgroup to its spec, and a process
// to its pod and its children. Its methods work whichever of the files are absent.
type Census struct {
	evidence.Census
	// AllPods has each pod that the cgroups or the kubelet know of.
	AllPods []*Pod
	// KernelMessages are what the kernel's log tells of, oldest first.
	KernelMessages []evidence.KernelMessage

	podsByUID map[string]*Pod
	processes map[int]*census.Process
	children  map[int][]*census.Process
}

// Pod is all that a census says of one pod.
type Pod struct {
	UID, Namespace, Name string
	// Cgroup is nil for a pod that had none in the window, and Spec for one that the kubelet did not list.
	Cgroup *census.Pod
	Spec   *census.Workload
	// Ours marks a pod of the operator's.
	Ours bool

	// workload keeps the answer of [Pod.Workload], which the rules ask for many times.
	workload string
}

func joinCensus(files evidence.Census) *Census {
	c := &Census{Census: files, podsByUID: map[string]*Pod{}, children: map[int][]*census.Process{}}
	if c.Pods != nil {
		for i := range c.Pods.Pods {
			cgroup := &c.Pods.Pods[i]
			pod := c.addPod(cgroup.UID, cgroup.Namespace, cgroup.Name)
			pod.Cgroup, pod.Ours = cgroup, cgroup.Runner
		}
	}
	if c.Workloads != nil {
		for i := range c.Workloads.Pods {
			spec := &c.Workloads.Pods[i]
			pod := c.addPod(spec.UID, spec.Namespace, spec.Name)
			pod.Spec, pod.Ours = spec, pod.Ours || spec.Ours
		}
	}
	c.settleWhichPodsAreOurs()
	for _, pod := range c.AllPods {
		pod.workload = pod.Workload()
	}
	if c.Logs != nil && c.Logs.Kernel != nil {
		c.KernelMessages = evidence.ParseKernelLog(slices.Concat(c.Logs.Kernel.Earlier, c.Logs.Kernel.Lines))
	}

	all := c.AllProcesses()
	c.processes = make(map[int]*census.Process, len(all))
	for i := range all {
		// With one entry for each PID, only a process that is its own ancestor leads a walk of the tree back to itself.
		if p := &all[i]; c.processes[p.PID] == nil {
			c.processes[p.PID] = p
			c.children[p.Parent] = append(c.children[p.Parent], p)
		}
	}
	return c
}

func (c *Census) addPod(uid, namespace, name string) *Pod {
	pod := c.podsByUID[uid]
	if pod == nil {
		pod = &Pod{UID: uid}
		c.podsByUID[uid], c.AllPods = pod, append(c.AllPods, pod)
	}
	pod.Namespace, pod.Name = cmp.Or(namespace, pod.Namespace), cmp.Or(name, pod.Name)
	return pod
}

// ourPrefix begins the names of the manager's pod and of the plugin's readers, which lack the runners' label.
const ourPrefix = "node-observability-"

// settleWhichPodsAreOurs goes by the namespace of the runner's pod, if the census shows that.
// Outside it no pod is ours, whatever label it has copied. Within it, so is one that came and
// went between the kubelet's two lists, and whose labels are therefore unknown.
func (c *Census) settleWhichPodsAreOurs() {
	runner := slices.IndexFunc(c.AllPods, func(pod *Pod) bool { return pod.Cgroup != nil && pod.Cgroup.Runner && pod.Namespace != "" })
	if runner < 0 {
		return
	}
	namespace := c.AllPods[runner].Namespace
	for _, pod := range c.AllPods {
		pod.Ours = pod.Namespace == namespace && (pod.Ours || pod.Spec == nil || strings.HasPrefix(pod.Name, ourPrefix))
	}
}

// Pod returns nil for a UID that the census does not have.
func (c *Census) Pod(uid string) *Pod { return c.podsByUID[uid] }

// AllProcesses is empty if the census has none.
func (c *Census) AllProcesses() []census.Process {
	if c.Processes == nil {
		return nil
	}
	return c.Processes.Processes
}

// Process returns nil for a PID that the census does not have.
func (c *Census) Process(pid int) *census.Process { return c.processes[pid] }

// Descendants returns the processes below one, each after its parent.
func (c *Census) Descendants(p *census.Process) []*census.Process {
	family := []*census.Process{p}
	for i := 0; i < len(family); i++ {
		for _, child := range c.children[family[i].PID] {
			if child.PID != p.PID {
				family = append(family, child)
			}
		}
	}
	return family[1:]
}

// Daemons returns what was seen of the kubelet and the runtime, if the census has processes.
func (c *Census) Daemons() []census.Daemon {
	if c.Processes == nil {
		return nil
	}
	return c.Processes.Daemons
}

// HasCondition is false if the census has nothing from the API server.
func (c *Census) HasCondition(kind corev1.NodeConditionType) bool {
	return c.Cluster != nil && c.Cluster.HasCondition(kind)
}

// DaemonWithPID returns "" for a process that is no daemon.
func (c *Census) DaemonWithPID(pid int) artifact.Daemon {
	for _, d := range c.Daemons() {
		if d.PID == pid && pid != 0 {
			return d.Name
		}
	}
	return ""
}

// Cores is what a process used, with the children that it reaped.
func (c *Census) Cores(p *census.Process) float64 {
	return c.Processes.PerSecond(p.CPUSeconds + p.ChildCPUSeconds)
}

// MachineryCores is what running the pods cost: the CPU of the daemons, the shims and their tools.
func (c *Census) MachineryCores() (cores float64) {
	for i, p := range c.AllProcesses() {
		if IsMachinery(p.Role) {
			cores += c.Cores(&c.Processes.Processes[i])
		}
	}
	return cores
}

// IsMachinery reports whether a role is that of a daemon, a shim or a tool.
func IsMachinery(role census.Role) bool {
	return role == census.RoleDaemon || role == census.RoleShim || role == census.RoleTool
}

// End is when the census ended, by the node's clock. It is zero if there is no census.
func (c *Census) End() time.Time {
	switch {
	case c.Workloads != nil:
		return c.Workloads.To
	case c.Pods != nil:
		return c.Pods.To
	}
	return time.Time{}
}

// String is NAMESPACE/NAME, or the UID of a pod whose name is unknown.
func (p *Pod) String() string {
	if p.Name == "" {
		return p.UID
	}
	return p.Namespace + "/" + p.Name
}

// Owner is like Deployment/cart, or empty.
func (p *Pod) Owner() string {
	if p.Spec == nil {
		return ""
	}
	return p.Spec.Owner
}

// Containers returns the specs of its containers, if the kubelet listed it.
func (p *Pod) Containers() []census.WorkloadContainer {
	if p.Spec == nil {
		return nil
	}
	return p.Spec.Containers
}

// Usage is zero for a pod that has no cgroup.
func (p *Pod) Usage() census.Usage {
	if p.Cgroup == nil {
		return census.Usage{}
	}
	return p.Cgroup.Usage
}

// generatedSuffix matches the end of a name that a counter or Kubernetes has made. A generated
// name ends in five characters from an alphabet without vowels, after a ReplicaSet's hash.
var generatedSuffix = regexp.MustCompile(`(-[bcdfghjklmnpqrstvwxz2456789]{5,10}|-?[0-9]+)+$`)

// NameStem returns the name of a pod or its owner without the end that a counter or Kubernetes has made.
func NameStem(name string) string { return generatedSuffix.ReplaceAllString(name, "") }

// Workload is the same for pods that are copies of each other. It goes by their names, which
// works without the kubelet, and also for pods that have no owner or each have a Job of their own.
func (p *Pod) Workload() string {
	if p.workload != "" {
		return p.workload
	}
	name := p.Name
	if kind, owner, _ := strings.Cut(p.Owner(), "/"); kind == "Deployment" || kind == "DaemonSet" || kind == "StatefulSet" {
		name = owner
	}
	return p.Namespace + "/" + cmp.Or(NameStem(name), p.Name, p.UID)
}

// Seconds is the shortest window of the files that count events, or 0 if there is none of them.
func (c *Census) Seconds() float64 {
	var windows []float64
	if c.Pods != nil {
		windows = append(windows, c.Pods.Seconds)
	}
	if c.Processes != nil {
		windows = append(windows, c.Processes.Seconds)
	}
	if c.Workloads != nil {
		windows = append(windows, c.Workloads.Seconds)
	}
	if len(windows) == 0 {
		return 0
	}
	return slices.Min(windows)
}
