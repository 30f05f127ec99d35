package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// progress redraws a table on a terminal, and elsewhere prints a line for each change.
type progress struct {
	// raw takes the cursor movements, and text all the rest.
	raw, text io.Writer
	// size is nil where there is no terminal.
	size func() (width, height int)
	// quiet leaves only the notes.
	quiet bool

	// drawn is how many lines the next drawing replaces.
	drawn int
	// states and runningSince are by node. This machine's clock may not be the cluster's.
	states       map[string]string
	runningSince map[string]time.Time
}

func newProgress(p *plugin) *progress {
	return &progress{
		raw: p.streams.ErrOut, text: p.errOut, size: terminalSize(p.streams.ErrOut), quiet: p.quiet,
		states: map[string]string{}, runningSince: map[string]time.Time{},
	}
}

// terminalSize returns nil for a stream that is no terminal.
func terminalSize(stream io.Writer) func() (width, height int) {
	file, ok := stream.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return func() (int, int) {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 1 && height > 2 {
			return width, height
		}
		return 80, 24
	}
}

// note prints a line that stays.
func (d *progress) note(line string) {
	d.erase()
	fmt.Fprintln(d.text, line)
}

func (d *progress) erase() {
	if d.drawn > 0 {
		fmt.Fprintf(d.raw, "\r\x1b[%dA\x1b[J", d.drawn)
		d.drawn = 0
	}
}

func (d *progress) show(run *v1alpha2.NodeObservabilityRun, tasks []v1alpha2.NodeObservabilityTask) {
	if d.quiet {
		return
	}
	if d.size != nil {
		d.draw(run, tasks)
		return
	}
	change := func(name, state string) {
		if d.states[name] != state {
			d.states[name] = state
			fmt.Fprintf(d.text, "%s: %s\n", name, state)
		}
	}
	for i := range tasks {
		change(tasks[i].Spec.NodeName, stateOf(&tasks[i]))
	}
	if run.Finished() || len(tasks) == 0 && len(run.Status.Conditions) > 0 {
		change("Run "+run.Name, summaryOf(run))
	}
}

func (d *progress) draw(run *v1alpha2.NodeObservabilityRun, tasks []v1alpha2.NodeObservabilityTask) {
	width, height := d.size()
	tasks = tasks[:min(len(tasks), height-2)]
	var nameWidth int
	for i := range tasks {
		nameWidth = max(nameWidth, len(tasks[i].Spec.NodeName))
	}
	var lines []string
	for i := range tasks {
		node, state := tasks[i].Spec.NodeName, stateOf(&tasks[i])
		if tasks[i].Outcome() == v1alpha2.OutcomeRunning {
			if d.runningSince[node].IsZero() {
				d.runningSince[node] = time.Now()
			}
			state = fmt.Sprintf("Running %s of %s", time.Since(d.runningSince[node]).Truncate(time.Second), run.Spec.Duration.Duration)
		}
		lines = append(lines, fmt.Sprintf("%-*s   %s", nameWidth, oneLine(node), oneLine(state)))
	}
	lines = append(lines, summaryOf(run))

	// A line that wrapped would be counted as one, and left behind.
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%.*s", width-1, line)
	}
	d.erase()
	fmt.Fprintln(d.text, strings.Join(lines, "\n"))
	d.drawn = len(lines)
}

// stateOf is a Task's outcome, and why it waits or fell short.
func stateOf(task *v1alpha2.NodeObservabilityTask) string {
	state := string(task.Outcome())
	if len(task.Status.Failures) > 0 {
		return fmt.Sprintf("%s (%s)", state, task.Status.Failures[0].Reason)
	}
	if c := meta.FindStatusCondition(task.Status.Conditions, v1alpha2.ConditionSucceeded); c != nil && c.Message != "" && task.Outcome() == v1alpha2.OutcomePending {
		return oneLine(state + ". " + c.Message)
	}
	return state
}

// summaryOf is like "Partial: 2 succeeded, 1 failed".
func summaryOf(run *v1alpha2.NodeObservabilityRun) string {
	c := run.Status.Counts
	if c == nil || c.Total == 0 {
		if waiting := meta.FindStatusCondition(run.Status.Conditions, v1alpha2.ConditionSucceeded); waiting != nil && !run.Finished() {
			return oneLine(waiting.Reason + ". " + waiting.Message)
		}
		return oneLine(string(run.Outcome()))
	}
	return oneLine(fmt.Sprintf("%s: %s", run.Outcome(), c))
}
