package analysis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// PodUsage is what one pod used in the window.
type PodUsage struct {
	Namespace string  `json:"namespace"`
	Name      string  `json:"name"`
	Owner     string  `json:"owner,omitempty"`
	Cores     float64 `json:"cores"`
	// CPULimit and MemoryLimit are 0 if there is none.
	CPULimit          float64 `json:"cpuLimit,omitempty"`
	MemoryBytes       int64   `json:"memoryBytes"`
	MemoryLimit       int64   `json:"memoryLimit,omitempty"`
	Tasks             int64   `json:"tasks"`
	IOBytesPerSecond  float64 `json:"ioBytesPerSecond"`
	LogBytesPerSecond float64 `json:"logBytesPerSecond"`
	ProbesPerSecond   float64 `json:"probesPerSecond"`
	// Restarts counts those in the window.
	Restarts int64 `json:"restarts"`
	OOMKills int64 `json:"oomKills,omitempty"`
	Frozen   bool  `json:"frozen,omitempty"`
}

// ProcessUsage is what one process used in the window.
type ProcessUsage struct {
	PID   int    `json:"pid"`
	Name  string `json:"name"`
	State string `json:"state"`
	// Owner is its pod, as NAMESPACE/NAME, or else its cgroup.
	Owner string `json:"owner,omitempty"`
	// Cores includes the children that it reaped.
	Cores       float64 `json:"cores"`
	MemoryBytes int64   `json:"memoryBytes"`
	Threads     int64   `json:"threads"`
	Files       int64   `json:"files"`
	Zombies     int64   `json:"zombies,omitempty"`
	// WaitsIn is the kernel function that it sleeps in, if it is a daemon's tool or is blocked.
	WaitsIn string `json:"waitsIn,omitempty"`
}

// mostOfEach is how many pods, or processes, are kept for each resource.
const mostOfEach = 5

// addCensus keeps the little of a census that a report shows for every node.
func (n *Node) addCensus(c *Census) {
	if c.Cluster != nil {
		n.Roles, n.rolesKnown = c.Cluster.Roles, true
	}
	if c.Pods != nil {
		n.TopPods = topPods(c)
	}
	if c.Processes != nil {
		n.TopProcesses = topProcesses(c)
	}
}

func topPods(c *Census) []PodUsage {
	var all []PodUsage
	for _, pod := range c.AllPods {
		if pod.Cgroup != nil && !pod.Ours {
			all = append(all, c.usageOf(pod))
		}
	}
	return largest(all,
		func(u PodUsage) float64 { return u.Cores },
		func(u PodUsage) float64 { return float64(u.MemoryBytes) },
		func(u PodUsage) float64 { return float64(u.Tasks) },
		func(u PodUsage) float64 { return u.IOBytesPerSecond },
		func(u PodUsage) float64 { return u.LogBytesPerSecond },
		func(u PodUsage) float64 { return u.ProbesPerSecond },
		func(u PodUsage) float64 { return float64(u.Restarts) },
		func(u PodUsage) float64 { return float64(u.OOMKills) },
		func(u PodUsage) float64 { return oneIf(u.Frozen) })
}

func (c *Census) usageOf(pod *Pod) PodUsage {
	used := pod.Cgroup
	usage := PodUsage{
		Namespace: pod.Namespace, Name: cmp.Or(pod.Name, pod.UID), Owner: pod.Owner(),
		Cores: c.Pods.PerSecond(used.CPUSeconds), CPULimit: used.CPULimit,
		MemoryBytes: used.Memory.Now, MemoryLimit: used.Memory.Limit, Tasks: used.Tasks.Now,
		IOBytesPerSecond: c.Pods.PerSecond(float64(used.IOBytes)), OOMKills: used.OOMKills,
		Frozen: used.Frozen || slices.ContainsFunc(used.Containers, func(c census.Container) bool { return c.Frozen }),
	}
	var logged, probes int64
	for _, bytes := range used.LogBytes {
		logged += bytes
	}
	for _, container := range pod.Containers() {
		usage.Restarts += container.Restarts.Growth
		for _, probe := range container.Probes {
			probes += probe.Runs
		}
	}
	usage.LogBytesPerSecond, usage.ProbesPerSecond = c.Pods.PerSecond(float64(logged)), c.Pods.PerSecond(float64(probes))
	return usage
}

func topProcesses(c *Census) (top []ProcessUsage) {
	all := make([]*census.Process, 0, len(c.AllProcesses()))
	for i, p := range c.AllProcesses() {
		if pod := c.Pod(p.PodUID); p.Role != census.RoleRunner && (pod == nil || !pod.Ours) {
			all = append(all, &c.Processes.Processes[i])
		}
	}
	for _, p := range largest(all,
		func(p *census.Process) float64 { return c.Cores(p) },
		func(p *census.Process) float64 { return float64(p.Memory.Now) },
		func(p *census.Process) float64 { return float64(p.Threads.Now) },
		func(p *census.Process) float64 { return float64(p.Files.Now) },
		func(p *census.Process) float64 { return float64(p.Zombies.Now) },
		// These use nothing, and are what a hang is about.
		func(p *census.Process) float64 { return oneIf(p.Role == census.RoleTool) * p.AgeSeconds },
		func(p *census.Process) float64 { return oneIf(p.StateHeld && strings.ContainsAny(p.State, "DTt")) }) {
		usage := ProcessUsage{
			PID: p.PID, Name: p.Name, State: p.State, Owner: p.Cgroup, Cores: c.Cores(p),
			MemoryBytes: p.Memory.Now, Threads: p.Threads.Now, Files: p.Files.Now, Zombies: p.Zombies.Now, WaitsIn: p.WaitsIn,
		}
		if pod := c.Pod(p.PodUID); pod != nil {
			usage.Owner = pod.String()
		}
		top = append(top, usage)
	}
	return top
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// largest returns the items that are among the largest by any of the measures, in order of the first measure.
func largest[T any](items []T, measures ...func(T) float64) (kept []T) {
	taken := map[int]bool{}
	for _, measure := range measures {
		var top []int
		for i, item := range items {
			if size := measure(item); size > 0 && (len(top) < mostOfEach || size > measure(items[top[mostOfEach-1]])) {
				place, _ := slices.BinarySearchFunc(top, size, func(j int, size float64) int { return cmp.Or(cmp.Compare(size, measure(items[j])), -1) })
				top = slices.Insert(top, place, i)[:min(len(top)+1, mostOfEach)]
			}
		}
		for _, i := range top {
			if !taken[i] {
				taken[i], kept = true, append(kept, items[i])
			}
		}
	}
	slices.SortStableFunc(kept, func(a, b T) int { return cmp.Compare(measures[0](b), measures[0](a)) })
	return kept
}
