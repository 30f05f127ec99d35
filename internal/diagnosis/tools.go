package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// stuckRun is a tool that a daemon or a shim has started, and that has not returned.
type stuckRun struct {
	// started is the process that the daemon or shim waits for, and below are those that it waits for in turn.
	started *census.Process
	below   []*census.Process
}

const (
	// A tool takes well under a second on an idle node, and a few on one that starts many pods at once.
	stuckToolSeconds = 10
	// idleToolCores is the most that a tool which only waits can use, with a retry now and then.
	idleToolCores = 0.05
)

// stuckAge is the age from which a tool that only waits is stuck: the whole window, or 10 s.
func stuckAge(c *analysis.Census) float64 { return min(c.Processes.Seconds, stuckToolSeconds) }

// waitingRuns returns those of the tools that counts accepts which only wait, and are at least some seconds old.
func waitingRuns(c *analysis.Census, least float64, counts func(*census.Process) bool) (runs []stuckRun) {
	for i, p := range c.AllProcesses() {
		if p.Role != census.RoleTool || p.AgeSeconds < least {
			continue
		}
		run := stuckRun{started: &c.Processes.Processes[i]}
		if parent := c.Process(p.Parent); parent == nil || parent.Role == census.RoleTool || !counts(run.started) {
			continue
		}
		cores, runnable := c.Cores(run.started), p.State == "R"
		for _, below := range c.Descendants(run.started) {
			cores += c.Cores(below)
			if below.AgeSeconds >= least/2 {
				run.below, runnable = append(run.below, below), runnable || below.State == "R"
			}
		}
		// One that is ready to run is short of CPU, and waits for nothing else.
		if cores <= idleToolCores && !runnable {
			runs = append(runs, run)
		}
	}
	slices.SortStableFunc(runs, func(a, b stuckRun) int { return cmp.Compare(b.started.AgeSeconds, a.started.AgeSeconds) })
	return runs
}

// plumbing is what a script waits in, without being the reason why.
var plumbing = []string{"sh", "bash", "dash", "ash", "busybox", "sleep", "flock", "timeout", "cat", "env", "nsenter", "exe"}

// culprit is the innermost program that has not returned.
func (r stuckRun) culprit() *census.Process {
	for _, p := range slices.Backward(r.below) {
		if p.Role == census.RoleTool && !slices.Contains(plumbing, programOf(p)) && !slices.Contains(plumbing, p.Name) && !strings.HasPrefix(p.Name, "runc:[") {
			return p
		}
	}
	return r.started
}

// innermost is the process whose wait holds up the others.
func (r stuckRun) innermost() *census.Process {
	if len(r.below) == 0 {
		return r.started
	}
	return r.below[len(r.below)-1]
}

func (r stuckRun) cite(e *analysis.Examination) Evidence {
	var chain []string
	if parent := e.Census.Process(r.started.Parent); parent != nil {
		chain = append(chain, describe(parent))
	}
	for _, p := range append([]*census.Process{r.started}, r.below...) {
		chain = append(chain, describe(p))
	}
	const longest = 6
	says := strings.Join(chain[:min(len(chain), longest)], " waits for ")
	if last := r.innermost(); last.WaitsIn != "" {
		says += fmt.Sprintf(", which is in state %s in %s", last.State, last.WaitsIn)
	}
	return cite(e, artifact.CensusProcesses, says)
}

func (r stuckRun) advice() string {
	return fmt.Sprintf("See what holds it, on the node: cat /proc/%d/stack; ls -l /proc/%[1]d/fd", r.innermost().PID)
}

// waitingFor words who is held up by some runs of one program, the oldest first.
func waitingFor(e *analysis.Examination, runs []stuckRun) string {
	var pods []string
	for _, run := range runs {
		if pod := podServedBy(e.Census, run.started); pod != nil && !slices.Contains(pods, pod.String()) {
			pods = append(pods, pod.String())
		}
	}
	who := string(cmp.Or(e.Census.DaemonWithPID(runs[0].started.Parent), runtimeOf(e))) + " has"
	if len(pods) == 1 {
		who = pods[0] + " has"
	} else if len(pods) > 1 {
		who = fmt.Sprintf("%s and %s have", pods[0], analysis.Count(len(pods)-1, "more pod"))
	}
	return fmt.Sprintf("%s waited %s for", who, lasting(runs[0].started.AgeSeconds))
}

// byProgram groups runs by their culprit's name, and keeps their order.
func byProgram(runs []stuckRun) (groups [][]stuckRun) {
	for _, run := range runs {
		i := slices.IndexFunc(groups, func(g []stuckRun) bool { return programOf(g[0].culprit()) == programOf(run.culprit()) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], run)
	}
	return groups
}

// citeOperation says how the kubelet's calls of one kind went, if any ended.
func citeOperation(e *analysis.Examination, name string) []Evidence {
	o := e.Operations[name]
	if o.Count == 0 {
		return nil
	}
	return []Evidence{citeMetrics(e, fmt.Sprintf("%s of %s ended in the window, after %s on average, and %d failed",
		analysis.Count(o.Count, "call"), name, analysis.Seconds.Format(o.MeanSeconds), o.Errors))}
}
