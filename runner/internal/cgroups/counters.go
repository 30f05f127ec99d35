//go:build linux

package cgroups

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
)

// Counters are a group's figures at one moment. Those of a controller that it lacks are 0.
type Counters struct {
	// Found is false if the group is gone.
	Found bool
	// At is when the group was read.
	At time.Time

	CPU, Throttled            time.Duration
	Periods, ThrottledPeriods int64
	// CPURequest and CPULimit are in cores.
	CPURequest, CPULimit float64

	WorkingSet, MemoryLimit int64
	// OOMKills lacks those of the groups below, on version 1.
	OOMKills                       int64
	IOBytes, IOOperations          int64
	Tasks, TaskLimit, RefusedForks int64
	Waits                          *census.Waits
	Frozen                         bool
}

// Since returns the usage between an earlier reading and c. For a group that is new, earlier is zero.
func (c Counters) Since(earlier Counters) census.Usage {
	if c.CPU < earlier.CPU { // It was made anew under the same name, as a unit's is when that restarts.
		earlier = Counters{}
	}
	return census.Usage{
		CPUSeconds: Seconds(c.CPU - earlier.CPU), CPURequest: c.CPURequest, CPULimit: c.CPULimit,
		Periods:          max(0, c.Periods-earlier.Periods),
		ThrottledPeriods: max(0, c.ThrottledPeriods-earlier.ThrottledPeriods),
		ThrottledSeconds: Seconds(max(0, c.Throttled-earlier.Throttled)),
		Memory:           census.Level{Now: c.WorkingSet, Growth: c.WorkingSet - earlier.WorkingSet, Limit: c.MemoryLimit},
		OOMKills:         max(0, c.OOMKills-earlier.OOMKills),
		IOBytes:          max(0, c.IOBytes-earlier.IOBytes),
		IOOperations:     max(0, c.IOOperations-earlier.IOOperations),
		Tasks:            census.Level{Now: c.Tasks, Growth: c.Tasks - earlier.Tasks, Limit: c.TaskLimit},
		RefusedForks:     max(0, c.RefusedForks-earlier.RefusedForks),
		Waits:            WaitsBetween(earlier.Waits, c.Waits),
		Frozen:           c.Frozen && earlier.Frozen,
	}
}

// Seconds rounds to the millisecond, which keeps a file short.
func Seconds(d time.Duration) float64 { return thousandths(d.Seconds()) }

func thousandths(x float64) float64 { return math.Round(x*1000) / 1000 }

// Read returns a group's figures.
func (fs *FS) Read(group string) Counters { return fs.read(group, true) }

// ReadFirst is Read without the request and the limits, which only the later of two readings needs.
func (fs *FS) ReadFirst(group string) Counters { return fs.read(group, false) }

func (fs *FS) read(group string, withLimits bool) Counters {
	read := fs.readV2
	if fs.Version == 1 {
		read = fs.readV1
	}
	at := time.Now()
	c := read(group, withLimits)
	if c.Found {
		c.At = at
	}
	return c
}

func (fs *FS) readV2(group string, withLimits bool) Counters {
	dir := fs.open("", group)
	defer dir.Close()
	if dir == kernfile.None {
		return Counters{}
	}
	var buf [8192]byte
	stat := dir.Read("cpu.stat", buf[:])
	c := Counters{
		Found:            true,
		CPU:              time.Duration(kernfile.Value(stat, "usage_usec ")) * time.Microsecond,
		Throttled:        time.Duration(kernfile.Value(stat, "throttled_usec ")) * time.Microsecond,
		Periods:          kernfile.Value(stat, "nr_periods "),
		ThrottledPeriods: kernfile.Value(stat, "nr_throttled "),
		Tasks:            dir.Number("pids.current"),
	}
	if withLimits {
		quota, period, _ := bytes.Cut(dir.Read("cpu.max", buf[:]), []byte(" "))
		c.CPURequest, c.CPULimit = coresOfWeight(dir.Number("cpu.weight")), cores(kernfile.Number(quota), kernfile.Number(period))
		c.MemoryLimit, c.TaskLimit = dir.Number("memory.max"), dir.Number("pids.max")
	}

	c.WorkingSet = workingSetV2(dir, buf[:])
	c.OOMKills = kernfile.Value(dir.Read("memory.events", buf[:]), "oom_kill ")
	c.RefusedForks = kernfile.Value(dir.Read("pids.events", buf[:]), "max ")
	c.IOBytes, c.IOOperations = fs.ioV2(dir, buf[:])
	c.Waits = ReadWaits(dir, ".pressure")
	c.Frozen = fs.Frozen(group)
	return c
}

func (fs *FS) readV1(group string, withLimits bool) (c Counters) {
	var buf [8192]byte
	setting := func(dir kernfile.Dir, name string) int64 {
		if !withLimits {
			return 0
		}
		return dir.Number(name)
	}
	with := func(controller string, read func(kernfile.Dir)) {
		if dir := fs.open(controller, group); dir != kernfile.None {
			c.Found = true
			read(dir)
			dir.Close()
		}
	}
	with("cpuacct", func(dir kernfile.Dir) { c.CPU = time.Duration(dir.Number("cpuacct.usage")) })
	with("cpu", func(dir kernfile.Dir) {
		c.CPURequest = coresOfShares(setting(dir, "cpu.shares"))
		if quota := dir.Number("cpu.cfs_quota_us"); quota > 0 {
			c.CPULimit = cores(quota, setting(dir, "cpu.cfs_period_us"))
			stat := dir.Read("cpu.stat", buf[:])
			c.Periods, c.ThrottledPeriods = kernfile.Value(stat, "nr_periods "), kernfile.Value(stat, "nr_throttled ")
			c.Throttled = time.Duration(kernfile.Value(stat, "throttled_time "))
		}
	})
	with("memory", func(dir kernfile.Dir) {
		const unlimited = 1 << 62
		c.WorkingSet = workingSetV1(dir, buf[:])
		if limit := setting(dir, "memory.limit_in_bytes"); limit < unlimited {
			c.MemoryLimit = limit
		}
		c.OOMKills = kernfile.Value(dir.Read("memory.oom_control", buf[:]), "oom_kill ")
	})
	with("pids", func(dir kernfile.Dir) {
		c.Tasks, c.TaskLimit = dir.Number("pids.current"), setting(dir, "pids.max")
		c.RefusedForks = kernfile.Value(dir.Read("pids.events", buf[:]), "max ")
	})
	if fs.CountsIO() {
		with("blkio", func(dir kernfile.Dir) {
			c.IOBytes = ioBytesV1(dir, buf[:])
			c.IOOperations = kernfile.Value(dir.Read("blkio.throttle.io_serviced_recursive", buf[:]), "Total ")
		})
	}
	c.Frozen = fs.Frozen(group)
	return c
}

// Frozen reports whether a group is frozen or freezing. On version 2, one that is so only because
// of a group above it does not count.
func (fs *FS) Frozen(group string) bool {
	var buf [16]byte
	if fs.Version == 2 {
		return kernfile.Number(kernfile.Read(fs.folder("", group+"/cgroup.freeze"), buf[:])) == 1
	}
	state := kernfile.Read(fs.folder("freezer", group+"/freezer.state"), buf[:])
	return bytes.HasPrefix(state, []byte("FROZEN")) || bytes.HasPrefix(state, []byte("FREEZING"))
}

// countsAllIO reports whether the groups below one count the I/O of their processes, with what goes through the page cache.
func (fs *FS) countsAllIO(group string) bool {
	var buf [256]byte
	return fs.Version == 2 && slices.Contains(strings.Fields(string(kernfile.Read(fs.folder("", group)+"/cgroup.subtree_control", buf[:]))), "io")
}

// CountsIO reports whether the groups count I/O at all. On version 1, a newer kernel does so only for a disk that is throttled.
func (fs *FS) CountsIO() bool { return fs.countsIO }

// ReadOOMKills returns the kills in a group of version 1.
func (fs *FS) ReadOOMKills(group string) int64 {
	var buf [128]byte
	return kernfile.Value(kernfile.Read(fs.folder("memory", group+"/memory.oom_control"), buf[:]), "oom_kill ")
}

// CPUs counts the CPUs that the root group may use. It is 0 if that is not known.
func (fs *FS) CPUs() (count int) {
	file := "/cpuset.cpus.effective"
	if fs.Version == 1 {
		file = "/cpuset.effective_cpus"
	}
	for span := range bytes.SplitSeq(bytes.TrimSpace(kernfile.ReadAll(fs.folder("cpuset", file), 64<<10)), []byte(",")) {
		if first, last, isRange := bytes.Cut(span, []byte("-")); isRange {
			count += int(kernfile.Number(last)-kernfile.Number(first)) + 1
		} else if len(span) > 0 {
			count++
		}
	}
	return count
}

func cores(quota, period int64) float64 {
	if period == 0 {
		return 0
	}
	return thousandths(float64(quota) / float64(period))
}

// coresOfShares undoes the kubelet's conversion, which gives a pod with no request the least shares.
func coresOfShares(shares int64) float64 {
	const least, perCore = 2, 1024
	if shares <= least {
		return 0
	}
	return cores(shares, perCore)
}

// coresOfWeight undoes the kubelet's conversion of shares to a weight, in which one step is 0.026 cores.
// Newer OCI runtimes use a curve of their own for a container's group, though not for its pod's.
func coresOfWeight(weight int64) float64 {
	if weight <= 1 {
		return 0
	}
	return coresOfShares(2 + (weight-1)*262142/9999)
}

// ReadWaits returns the totals of the files cpu, memory and io with a suffix, or nil if there are none.
func ReadWaits(dir kernfile.Dir, suffix string) *census.Waits {
	var buf [256]byte
	found := false
	total := func(resource string) float64 {
		_, microseconds, ok := bytes.Cut(kernfile.Line(dir.Read(resource+suffix, buf[:]), "some "), []byte("total="))
		found = found || ok
		return float64(kernfile.Number(microseconds)) / 1e6
	}
	if waits := (census.Waits{CPU: total("cpu"), Memory: total("memory"), IO: total("io")}); found {
		return &waits
	}
	return nil
}

// WaitsBetween returns the difference of two totals. earlier is nil for a group that is new.
func WaitsBetween(earlier, later *census.Waits) *census.Waits {
	if later == nil {
		return nil
	}
	if earlier == nil {
		earlier = &census.Waits{}
	}
	return &census.Waits{
		CPU:    thousandths(max(0, later.CPU-earlier.CPU)),
		Memory: thousandths(max(0, later.Memory-earlier.Memory)),
		IO:     thousandths(max(0, later.IO-earlier.IO)),
	}
}
