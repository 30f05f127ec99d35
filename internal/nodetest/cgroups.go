package nodetest

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Cgroups is a tree of plain files that reads like a node's /sys/fs/cgroup.
type Cgroups struct {
	Root string
	// Version is 1 or 2.
	Version int
	// Systemd chooses the names of the kubelet's driver systemd, and not those of cgroupfs.
	Systemd bool
}

// CgroupLayouts returns both versions with both drivers, by name. They have no Root yet.
func CgroupLayouts() map[string]Cgroups {
	return map[string]Cgroups{
		"v1 cgroupfs": {Version: 1}, "v1 systemd": {Version: 1, Systemd: true},
		"v2 cgroupfs": {Version: 2}, "v2 systemd": {Version: 2, Systemd: true},
	}
}

// Figures are what a group's files say. A limit of 0 is none.
type Figures struct {
	CPU, Throttled            time.Duration
	Periods, ThrottledPeriods int
	// The CPU's request and limit are in thousandths of a core.
	CPURequest, CPULimit           int
	Memory, Inactive, MemoryLimit  int
	OOMKills                       int
	ReadBytes, WrittenBytes        int
	Tasks, TaskLimit, RefusedForks int
	// CPUWait shows only on version 2.
	CPUWait time.Duration
	Frozen  bool
}

// PodsGroup returns the group above all pods.
func (c Cgroups) PodsGroup() string {
	if c.Systemd {
		return "/kubepods.slice"
	}
	return "/kubepods"
}

// PodGroup returns the group of a burstable pod.
func (c Cgroups) PodGroup(p Pod) string {
	if c.Systemd {
		return "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + strings.ReplaceAll(p.UID, "-", "_") + ".slice"
	}
	return "/kubepods/burstable/pod" + p.UID
}

// ContainerGroup returns the group of a pod's container or sandbox.
func (c Cgroups) ContainerGroup(p Pod, id string) string {
	if c.Systemd {
		id = "cri-containerd-" + id + ".scope"
	}
	return c.PodGroup(p) + "/" + id
}

// AddPod makes the groups of a pod, with the same figures in the pod's and in its container's.
func (c Cgroups) AddPod(p Pod, f Figures) {
	c.Set(c.PodGroup(p), f)
	c.Set(c.ContainerGroup(p, p.ContainerID), f)
	c.Set(c.ContainerGroup(p, p.SandboxID), Figures{})
}

// Set makes a group and those above it, and gives it figures.
func (c Cgroups) Set(group string, f Figures) {
	if _, err := os.Stat(c.folders(path.Dir(group))[0] + "/cgroup.procs"); err != nil && group != "/" {
		c.Set(path.Dir(group), Figures{})
	}
	for _, folder := range c.folders(group) {
		Append(folder+"/cgroup.procs", "")
	}
	if c.Version == 2 {
		for name, content := range f.filesV2() {
			Write(filepath.Join(c.Root, group, name), content+"\n")
		}
		return
	}
	for name, content := range f.filesV1() {
		hierarchy, _, _ := strings.Cut(name, ".")
		if strings.HasPrefix(hierarchy, "cpu") {
			hierarchy = "cpu,cpuacct"
		}
		Write(filepath.Join(c.Root, hierarchy, group, name), content+"\n")
	}
}

// Join lists processes as members of a group.
func (c Cgroups) Join(group string, pids ...int) {
	for _, folder := range c.folders(group) {
		for _, pid := range pids {
			Append(folder+"/cgroup.procs", fmt.Sprintln(pid))
		}
	}
}

// Remove removes a group and those below it.
func (c Cgroups) Remove(group string) {
	for _, folder := range c.folders(group) {
		Check(os.RemoveAll(folder))
	}
}

// Listing returns the file /proc/PID/cgroup of a member of a group.
func (c Cgroups) Listing(group string) string {
	if c.Version == 2 {
		return "0::" + group + "\n"
	}
	return fmt.Sprintf("6:freezer:%[1]s\n5:blkio:%[1]s\n4:pids:%[1]s\n3:memory:%[1]s\n2:cpu,cpuacct:%[1]s\n1:name=systemd:%[1]s\n", group)
}

func (c Cgroups) folders(group string) (folders []string) {
	if c.Version == 2 {
		return []string{filepath.Join(c.Root, group)}
	}
	for _, hierarchy := range []string{"systemd", "cpu,cpuacct", "memory", "pids", "blkio", "freezer"} {
		folders = append(folders, filepath.Join(c.Root, hierarchy, group))
	}
	return folders
}

// limit returns the text of a limit, or the word for none.
func limit(n int, none string) string {
	if n == 0 {
		return none
	}
	return strconv.Itoa(n)
}

// shares is the kubelet's conversion of a request.
func (f Figures) shares() int { return max(2, f.CPURequest*1024/1000) }

// The I/O of either version is in operations of this size.
const blockSize = 4096

func (f Figures) filesV1() map[string]string {
	state := "THAWED"
	if f.Frozen {
		state = "FROZEN"
	}
	io := func(read, written int) string {
		return fmt.Sprintf("8:0 Read %d\n8:0 Write %d\n8:0 Sync 0\n8:0 Async 0\n8:0 Total %d\nTotal %[3]d", read, written, read+written)
	}
	return map[string]string{
		"cpuacct.usage":         fmt.Sprint(f.CPU.Nanoseconds()),
		"cpu.shares":            fmt.Sprint(f.shares()),
		"cpu.cfs_quota_us":      limit(f.CPULimit*100, "-1"),
		"cpu.cfs_period_us":     "100000",
		"cpu.stat":              fmt.Sprintf("nr_periods %d\nnr_throttled %d\nthrottled_time %d", f.Periods, f.ThrottledPeriods, f.Throttled.Nanoseconds()),
		"memory.usage_in_bytes": fmt.Sprint(f.Memory),
		"memory.limit_in_bytes": limit(f.MemoryLimit, "9223372036854771712"),
		"memory.stat":           fmt.Sprintf("cache 0\ninactive_file 0\ntotal_cache %d\ntotal_inactive_file %[1]d\ntotal_active_file 0", f.Inactive),
		"memory.oom_control":    fmt.Sprint("oom_kill_disable 0\nunder_oom 0\noom_kill ", f.OOMKills),
		"pids.current":          fmt.Sprint(f.Tasks),
		"pids.max":              limit(f.TaskLimit, "max"),
		"pids.events":           fmt.Sprint("max ", f.RefusedForks),
		"freezer.state":         state,

		"blkio.throttle.io_service_bytes_recursive": io(f.ReadBytes, f.WrittenBytes),
		"blkio.throttle.io_serviced_recursive":      io(f.ReadBytes/blockSize, f.WrittenBytes/blockSize),
	}
}

func (f Figures) filesV2() map[string]string {
	frozen := "0"
	if f.Frozen {
		frozen = "1"
	}
	pressure := func(waited time.Duration) string {
		return fmt.Sprintf("some avg10=0.00 avg60=0.00 avg300=0.00 total=%d\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=0", waited.Microseconds())
	}
	return map[string]string{
		"cgroup.controllers":     "cpuset cpu io memory pids",
		"cgroup.subtree_control": "cpuset cpu io memory pids",
		"cgroup.freeze":          frozen,
		"cgroup.events":          "populated 1\nfrozen " + frozen,
		"cpu.stat": fmt.Sprintf("usage_usec %d\nuser_usec 0\nsystem_usec 0\nnr_periods %d\nnr_throttled %d\nthrottled_usec %d",
			f.CPU.Microseconds(), f.Periods, f.ThrottledPeriods, f.Throttled.Microseconds()),
		"cpu.weight":     fmt.Sprint(1 + (f.shares()-2)*9999/262142),
		"cpu.max":        limit(f.CPULimit*100, "max") + " 100000",
		"memory.current": fmt.Sprint(f.Memory),
		"memory.max":     limit(f.MemoryLimit, "max"),
		"memory.stat":    fmt.Sprintf("anon %d\nfile %d\nfile_mapped 0\ninactive_anon 0\ninactive_file %[2]d", f.Memory-f.Inactive, f.Inactive),
		"memory.events":  fmt.Sprintf("low 0\nhigh 0\nmax 0\noom 0\noom_kill %d\noom_group_kill 0", f.OOMKills),
		"pids.current":   fmt.Sprint(f.Tasks),
		"pids.max":       limit(f.TaskLimit, "max"),
		"pids.events":    fmt.Sprint("max ", f.RefusedForks),
		"io.stat": fmt.Sprintf("8:0 rbytes=%d wbytes=%d rios=%d wios=%d dbytes=0 dios=0",
			f.ReadBytes, f.WrittenBytes, f.ReadBytes/blockSize, f.WrittenBytes/blockSize),
		"cpu.pressure": pressure(f.CPUWait), "memory.pressure": pressure(0), "io.pressure": pressure(0),
	}
}
