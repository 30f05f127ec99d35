package diagnosis

import (
	"cmp"
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// Leak is one holder with far more of a kernel table than any has reason to.
const Leak FindingKind = "Leak"

var leak = Rule{
	Name: Leak, Family: Exhaustion,
	Doc: "One holder has 1,000 mounts or cgroups, 5,000 tasks, 50,000 open files or 100,000 sockets. Or it has a fifth of that, and gains 1% " +
		"in the window and 2 a second. A daemon or a folder that serves all pods is allowed 20 more for each pod.",
	Needs:    []Need{needsTables},
	Explains: also(busyness, DaemonLeak),
	Check:    OnNode(findLeaks),
}

// farTooMany holds, for each table, what one holder on a healthy node does not reach. Sockets come before
// the open files that they are among. The tables of inotify are small, and so are judged by their limits alone.
var farTooMany = []struct {
	table census.TableName
	count int64
}{
	{census.Mounts, 1000}, {census.Cgroups, 1000}, {census.Tasks, 5000}, {census.Sockets, 100_000}, {census.OpenFiles, 50_000},
}

const (
	allowancePerPod                = 20
	growingShare, growingPerSecond = 0.01, 2
)

func findLeaks(e *analysis.Examination) (result Result) {
	c := e.Census
	for _, most := range farTooMany {
		table := tableOf(c, most.table)
		for _, holder := range table.Holders {
			b, known := blameHolder(c, holder, folderKindOf(table))
			count, allowance := holder.Count, int64(0)
			if b.pod == nil {
				allowance = allowancePerPod * int64(len(c.AllPods))
			}
			if table.Name == census.OpenFiles {
				allowance += socketsOf(c, holder.PID)
			}
			growth := c.Tables.PerSecond(float64(count.Growth))
			growing := growth >= growingPerSecond && float64(count.Growth) >= growingShare*float64(count.Now) && longEnough(c.Tables.Seconds) && !justStarted(c, b)
			if excess := count.Now - allowance; !known || excess < most.count && (!growing || excess < most.count/5) {
				continue
			}
			does := fmt.Sprintf("holds %s %s, %s of the node's.", number(count.Now), table.Name, percent(float64(count.Now)/float64(max(table.Used.Now, count.Now))))
			if growing {
				does += fmt.Sprintf(" It gains %.0f a second.", growth)
			}
			says := fmt.Sprintf("the node has %s %s", number(table.Used.Now), table.Name)
			if holder.Path != "" {
				says += "; these are under " + holder.Path
			}
			result.add(caused(b.cause(does, leakAdvice(b, table, holder),
				append([]Evidence{cite(e, artifact.CensusTables, says)}, citeDaemonWork(e, analysis.Volumes, analysis.ContainerStats)...)...)))
		}
	}
	return result
}

// tableOf returns the zero value for a table that the census lacks.
func tableOf(c *analysis.Census, name census.TableName) census.Table {
	for _, table := range c.Tables.Tables {
		if table.Name == name {
			return table
		}
	}
	return census.Table{}
}

func socketsOf(c *analysis.Census, pid int) int64 {
	for _, holder := range tableOf(c, census.Sockets).Holders {
		if holder.PID == pid {
			return holder.Count.Now
		}
	}
	return 0
}

// justStarted reports whether a culprit began within the window, where all that it has counts as growth.
func justStarted(c *analysis.Census, b blame) bool {
	if p := c.Process(int(b.PID)); p != nil {
		return p.AgeSeconds < c.Tables.Seconds
	}
	return b.pod != nil && b.pod.Cgroup != nil && !b.pod.Cgroup.Appeared.IsZero()
}

func leakAdvice(b blame, table census.Table, holder census.Holder) string {
	switch {
	case table.Name == census.Mounts:
		return "Each mount slows the kubelet and every container's start. Stop what makes them, and unmount them. To list them, on the node: " +
			shell.Command("grep", "-F", cmp.Or(holder.Path, holder.PodUID), "/proc/1/mountinfo")
	case table.Name == census.Cgroups:
		return "The kubelet reads each cgroup every few seconds. Stop what makes them, and remove the empty ones."
	}
	return "Restarting it frees them for a while, but the leak is its own to fix. " + b.look()
}
