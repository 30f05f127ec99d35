package report

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strconv"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// usageTable is a run's top pods or its top processes, by the census or by the kernel's samples.
type usageTable struct {
	ID, Title string
	// Legend explains columns that do not speak for themselves.
	Legend  string
	Columns []string
	Rows    []usageRow
	// More is how many the nodes' own lists have besides.
	More int
}

// usageRow is a pod or a process, and whether a cause names it.
type usageRow struct {
	Cells []cell
	Named bool
	// blamedBy reports whether the row is a cause's culprit.
	blamedBy func(diagnosis.Cause) bool
}

// user is a pod or a process, and its node.
type user[T any] struct {
	node  string
	usage *T
}

// usageColumn has words, or else a number.
type usageColumn[T any] struct {
	name   string
	words  func(*T) string
	value  func(*T) float64
	format func(float64) string
	// limit gives 0 where there is none.
	limit func(*T) float64
}

type (
	pod     = analysis.PodUsage
	process = analysis.ProcessUsage
)

var podColumns = []usageColumn[pod]{
	{name: "pod", words: func(p *pod) string { return v1alpha2.Culprit{Namespace: p.Namespace, Name: p.Name}.String() }},
	{name: "cores", format: cores, value: func(p *pod) float64 { return p.Cores }, limit: func(p *pod) float64 { return p.CPULimit }},
	{name: "memory", format: analysis.Bytes.Format, value: func(p *pod) float64 { return float64(p.MemoryBytes) }, limit: func(p *pod) float64 { return float64(p.MemoryLimit) }},
	{name: "tasks", format: whole, value: func(p *pod) float64 { return float64(p.Tasks) }},
	{name: "I/O", format: analysis.BytesPerSecond.Format, value: func(p *pod) float64 { return p.IOBytesPerSecond }},
	{name: "logs", format: analysis.BytesPerSecond.Format, value: func(p *pod) float64 { return p.LogBytesPerSecond }},
	{name: "probes/s", format: tenths, value: func(p *pod) float64 { return p.ProbesPerSecond }},
	{name: "restarts", format: whole, value: func(p *pod) float64 { return float64(p.Restarts) }},
	{name: "OOM kills", format: whole, value: func(p *pod) float64 { return float64(p.OOMKills) }},
	{name: "state", words: func(p *pod) string {
		if p.Frozen {
			return "frozen"
		}
		return ""
	}},
	{name: "owner", words: func(p *pod) string { return p.Owner }},
}

var processColumns = []usageColumn[process]{
	{name: "process", words: func(p *process) string { return p.Name }},
	{name: "PID", words: func(p *process) string { return strconv.Itoa(p.PID) }},
	{name: "state", words: func(p *process) string { return p.State }},
	{name: "cores", format: cores, value: func(p *process) float64 { return p.Cores }},
	{name: "memory", format: analysis.Bytes.Format, value: func(p *process) float64 { return float64(p.MemoryBytes) }},
	{name: "threads", format: whole, value: func(p *process) float64 { return float64(p.Threads) }},
	{name: "files", format: whole, value: func(p *process) float64 { return float64(p.Files) }},
	{name: "zombies", format: whole, value: func(p *process) float64 { return float64(p.Zombies) }},
	{name: "waits in", words: func(p *process) string { return p.WaitsIn }},
	{name: "owner", words: func(p *process) string { return p.Owner }},
}

func tenths(value float64) string { return fmt.Sprintf("%.1f", value) }

// usageTables returns the tables that have rows, each with at most the given number.
func usageTables(r *diagnosis.Report, rows int) []usageTable {
	pods := tabulate(usersOf(r.Nodes, func(n *analysis.Node) []pod { return n.TopPods }), podColumns, rows, r.Causes, func(p *pod, c v1alpha2.Culprit) bool {
		return c.Kind == v1alpha2.CulpritPod && c.Namespace == p.Namespace && c.Name == p.Name
	})
	processes := tabulate(usersOf(r.Nodes, func(n *analysis.Node) []process { return n.TopProcesses }), processColumns, rows, r.Causes, func(p *process, c v1alpha2.Culprit) bool {
		return c.PID != 0 && int(c.PID) == p.PID || c.Kind == v1alpha2.CulpritDaemon && c.Name == p.Name
	})
	pods.ID, pods.Title = podsID, "Top pods"
	processes.ID, processes.Title = processesID, "Top processes"
	return slices.DeleteFunc([]usageTable{pods, processes, cpuByNode(r, rows), cpuByPod(r, rows), cpuByProcess(r, rows)}, func(t usageTable) bool { return len(t.Rows) == 0 })
}

// The IDs of the tables in a page.
const (
	podsID      = "pods"
	processesID = "processes"

	nodeCPUID    = "cpu-by-node"
	podCPUID     = "cpu-by-pod"
	processCPUID = "cpu-by-process"
)

func usersOf[T any](nodes []*analysis.Node, listOf func(*analysis.Node) []T) (users []user[T]) {
	for _, node := range nodes {
		list := listOf(node)
		for i := range list {
			users = append(users, user[T]{node.Name, &list[i]})
		}
	}
	return users
}

// tabulate lists the culprits first, and the others by the first column that has a number.
// It leaves out the columns that are empty in every row.
func tabulate[T any](all []user[T], columns []usageColumn[T], rows int, causes []diagnosis.Cause, is func(*T, v1alpha2.Culprit) bool) usageTable {
	blamed := map[string][]v1alpha2.Culprit{}
	for _, c := range causes {
		blamed[c.Node] = append(blamed[c.Node], c.Culprit)
	}
	numeric := slices.DeleteFunc(slices.Clone(columns), func(c usageColumn[T]) bool { return c.value == nil })
	var chosen []user[T]
	for _, u := range all {
		if len(chosen) < rows && slices.ContainsFunc(blamed[u.node], func(c v1alpha2.Culprit) bool { return is(u.usage, c) }) {
			chosen = append(chosen, u)
		}
	}
	culprits := len(chosen)
	chosen = addLeaders(chosen, all, numeric, rows)
	slices.SortStableFunc(chosen[culprits:], func(a, b user[T]) int { return cmp.Compare(numeric[0].value(b.usage), numeric[0].value(a.usage)) })

	table := usageTable{Columns: []string{"node"}, More: len(all) - len(chosen)}
	for i, u := range chosen {
		blamedBy := func(c diagnosis.Cause) bool { return c.Node == u.node && is(u.usage, c.Culprit) }
		table.Rows = append(table.Rows, usageRow{Cells: []cell{{Text: u.node, Words: true}}, Named: i < culprits, blamedBy: blamedBy})
	}
	for _, c := range columns {
		if !slices.ContainsFunc(chosen, func(u user[T]) bool { return c.has(u.usage) }) {
			continue
		}
		table.Columns = append(table.Columns, c.name)
		for i, u := range chosen {
			table.Rows[i].Cells = append(table.Rows[i].Cells, c.cell(u.usage))
		}
	}
	return table
}

// addLeaders fills the rows with the highest of each column in turn, so that a pod
// that only writes logs is not crowded out by those that use CPU.
func addLeaders[T any](chosen, all []user[T], columns []usageColumn[T], rows int) []user[T] {
	var rankings [][]user[T]
	for _, c := range columns {
		rankings = append(rankings, highest(all, c.value, rows))
	}
	for place := range rows {
		for _, ranking := range rankings {
			if len(chosen) < rows && place < len(ranking) && !slices.Contains(chosen, ranking[place]) {
				chosen = append(chosen, ranking[place])
			}
		}
	}
	// Those that lead in nothing, such as a tool that hangs, take the rows that are left.
	for _, u := range all {
		if len(chosen) < rows && !slices.Contains(chosen, u) {
			chosen = append(chosen, u)
		}
	}
	return chosen
}

// highest returns the n users with the highest values above zero, in order, without sorting all.
func highest[T any](all []user[T], value func(*T) float64, n int) (top []user[T]) {
	for _, u := range all {
		own := value(u.usage)
		if at := sort.Search(len(top), func(i int) bool { return value(top[i].usage) < own }); own > 0 && at < n {
			top = slices.Insert(top[:min(len(top), n-1)], at, u)
		}
	}
	return top
}

func (c usageColumn[T]) has(usage *T) bool {
	if c.value == nil {
		return c.words(usage) != ""
	}
	return c.value(usage) > 0
}

func (c usageColumn[T]) cell(usage *T) cell {
	if c.value == nil {
		return cell{Text: cmp.Or(c.words(usage), "-"), Words: true}
	}
	value := c.value(usage)
	text := c.format(value)
	if c.limit != nil && c.limit(usage) > 0 {
		text += " of " + c.format(c.limit(usage))
	}
	return cell{Text: text, Value: &value}
}
