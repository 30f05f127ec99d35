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
	Doc: "One workload, program or folder has 1,000 mounts or cgroups, 5,000 tasks, 50,000 open files or 100,000 sockets. Or it has a fifth of that, and gains 5% " +
		"in the window and 2 a second. A daemon or a folder that serves all pods is allowed 20 more for each pod. " +
		"Large servers need many tasks, files and sockets, so those are only a finding while they do not grow and are under a tenth of the node's limit.",
	Needs:    []Need{needsTables},
	Explains: also(busyness, DaemonLeak),
	Check:    OnNode(findLeaks),
}

// farTooMany holds, for each table, what one holder on a healthy node does not reach. Sockets come before
// the open files that they are among. The tables of inotify are small, and so are judged by their limits alone.
var farTooMany = []struct {
	table census.TableName
	count int64
	// slowsDaemons says that each entry costs the daemons time, however far the limit is.
	slowsDaemons bool
}{
	{census.Mounts, 1000, true}, {census.Cgroups, 1000, true}, {census.Tasks, 5000, false}, {census.Sockets, 100_000, false}, {census.OpenFiles, 50_000, false},
}

const (
	allowancePerPod                = 20
	growingShare, growingPerSecond = 0.05, 2
	harmlessShare                  = 0.1
)

func findLeaks(e *analysis.Examination) (result Result) {
	c := e.Census
	sockets := map[string]int64{}
	for _, s := range holdersOf(c, tableOf(c, census.Sockets)).ranked() {
		sockets[s.group] = int64(s.amount)
	}
	for _, most := range farTooMany {
		table := tableOf(c, most.table)
		for _, holding := range holdingsOf(c, table) {
			b, holder, count, allowance := holding.blame, holding.largest, holding.count, int64(0)
			if b.pod == nil {
				allowance = allowancePerPod * int64(len(c.AllPods))
			}
			if table.Name == census.OpenFiles {
				allowance += sockets[b.group]
			}
			growth := c.Tables.PerSecond(float64(count.Growth))
			growing := growth >= growingPerSecond && float64(count.Growth) >= growingShare*float64(count.Now) && longEnough(c.Tables.Seconds) && !justStarted(c, b)
			if excess := count.Now - allowance; excess < most.count && (!growing || excess < most.count/5) {
				continue
			}
			does := fmt.Sprintf("holds %s %s, %s of the node's.", number(count.Now), table.Name, percent(float64(count.Now)/float64(max(table.Used.Now, count.Now))))
			if growing {
				does += fmt.Sprintf(" It gains %.0f a second.", growth)
			}
			if !growing && !most.slowsDaemons && (census.Level{Now: count.Now, Limit: table.Used.Limit}).Fullness() < harmlessShare {
				result.add(found(Finding{File: e.Folder.Path(artifact.CensusTables.Pattern), Message: fmt.Sprintf("On %s, %s %s", e.Name, b.who, does)}))
				continue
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

// holding is one workload's, program's or folder's part of a table.
type holding struct {
	blame
	count census.Level
	// largest is the pod, process or folder that has most of it.
	largest census.Holder
}

// holdingsOf adds up the copies of one workload or program. It leaves out our own.
func holdingsOf(c *analysis.Census, table census.Table) (holdings []holding) {
	for _, s := range holdersOf(c, table).ranked() {
		sum := holding{blame: s.blame}
		for _, holder := range table.Holders {
			if b, known := blameHolder(c, holder, folderKindOf(table)); known && b.group == s.group {
				sum.count.Now, sum.count.Growth = sum.count.Now+holder.Count.Now, sum.count.Growth+holder.Count.Growth
				if holder.Count.Now > sum.largest.Count.Now {
					sum.largest = holder
				}
			}
		}
		holdings = append(holdings, sum)
	}
	return holdings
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

// justStarted reports whether a culprit began within the window, where all that it has counts as growth.
func justStarted(c *analysis.Census, b blame) bool {
	if p := c.Process(int(b.PID)); p != nil {
		return p.AgeSeconds < c.Tables.Seconds
	}
	return b.pod != nil && b.pod.Cgroup != nil && !b.pod.Cgroup.Appeared.IsZero()
}

func leakAdvice(b blame, table census.Table, holder census.Holder) string {
	switch table.Name {
	case census.Mounts:
		return "Each mount slows the kubelet and every container's start. Stop what makes them, and unmount them. To list them, on the node: " +
			shell.Command("grep", "-F", cmp.Or(holder.Path, holder.PodUID), "/proc/1/mountinfo")
	case census.Cgroups:
		return "The kubelet reads each cgroup every few seconds. Stop what makes them, and remove the empty ones."
	}
	return "Restarting it frees them for a while, but the leak is its own to fix. " + b.look()
}
