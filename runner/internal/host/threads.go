package host

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"

	"github.com/prometheus/procfs"
)

// thread is a thread, as the kernel sees it. Of its files in /proc, cmdline, environ and maps
// are never read, as they wait for a lock that a stuck task may hold.
type thread struct {
	pid, tid int
	name     string
	// state is like "D (disk sleep)".
	state string
	proc  procfs.Proc
}

func (t thread) file(name string) string { return fmt.Sprintf("%d/task/%d/%s", t.pid, t.tid, name) }

func (t thread) isBlocked() bool { return strings.HasPrefix(t.state, "D") }

// statusField returns one value from the text of a status file.
func statusField(status, name string) string {
	_, rest, _ := strings.Cut("\n"+status, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// status returns one value from a process's status file.
func (h Host) status(pid int, field string) string {
	return statusField(h.procFile(fmt.Sprintf("%d/status", pid)), field)
}

// Stopped reports whether a signal or a debugger holds a process.
func (h Host) Stopped(pid int) bool {
	return strings.HasPrefix(strings.ToUpper(h.status(pid, "State")), "T")
}

// threadsOf returns a process's threads, or none if it has ended.
func (h Host) threadsOf(pid int) (threads []thread) {
	proc, err := procfs.NewFS(h.Proc)
	if err != nil {
		return nil
	}
	all, _ := proc.AllThreads(pid)
	sort.Sort(all)
	for _, entry := range all {
		t := thread{pid: pid, tid: entry.PID, proc: entry}
		if status := readShort(h.Proc + "/" + t.file("status")); status != "" {
			t.name, t.state = statusField(status, "Name"), statusField(status, "State")
			threads = append(threads, t)
		}
	}
	return threads
}

// WriteBlockedTasks lists the threads of all processes that are in uninterruptible sleep.
func (h Host) WriteBlockedTasks(ctx context.Context, w io.Writer) error {
	proc, err := procfs.NewFS(h.Proc)
	if err != nil {
		return err
	}
	processes, err := proc.AllProcs()
	if err != nil {
		return err
	}
	sort.Sort(processes)
	var blocked []thread
	var seen int
	for _, process := range processes {
		if ctx.Err() != nil {
			break // What was found is still listed.
		}
		threads := h.threadsOf(process.PID)
		seen += len(threads)
		blocked = append(blocked, slices.DeleteFunc(threads, func(t thread) bool { return !t.isBlocked() })...)
	}
	title := fmt.Sprintf("%d of %d tasks are in uninterruptible sleep", len(blocked), seen)
	return cmp.Or(h.writeList(ctx, w, title, blocked), ctx.Err())
}

// WriteThreads shows where a daemon is, even one that can say nothing itself.
func (h Host) WriteThreads(ctx context.Context, w io.Writer, pid int) error {
	threads := h.threadsOf(pid)
	if len(threads) == 0 {
		return ErrAbsent
	}
	return h.writeList(ctx, w, fmt.Sprintf("process %d has %d threads", pid, len(threads)), threads)
}

// writeList lists the threads before their stacks, as reading a stack can block.
func (h Host) writeList(ctx context.Context, w io.Writer, title string, threads []thread) error {
	var list strings.Builder
	fmt.Fprintf(&list, "# %s: %s.\n", timestamp(), title)
	for _, t := range threads {
		fmt.Fprintf(&list, "pid %d tid %d %q %s\n", t.pid, t.tid, t.name, t.state)
	}
	if _, err := io.WriteString(w, list.String()); err != nil {
		return err
	}
	mountOf, mountsAnswer := h.mountFinder(), true
	for _, t := range threads {
		if err := ctx.Err(); err != nil {
			return err
		}
		stack, err := ReadPromptly(func() (string, error) {
			var stack strings.Builder
			err := h.CopyProcFile(&stack, t.file("stack"))
			wchan, _ := t.proc.Wchan() // The kernel writes 0 for a thread that is running.
			return fmt.Sprintf("waits in %s\n%s", cmp.Or(wchan, "0"), &stack), err
		})
		if err != nil {
			stack += fmt.Sprintf("no kernel stack: %v\n", err)
		} else if t.isBlocked() && mountsAnswer {
			// A few file systems do wait for their server here. One such wait is all that this is worth.
			point, err := ReadPromptly(func() (string, error) { return mountOf(t), nil })
			if mountsAnswer = err == nil; point != "" {
				stack = strings.Replace(stack, "\n", fmt.Sprintf("\non a file of the mount %q\n", point), 1)
			}
		}
		if _, err := fmt.Fprintf(w, "\n## pid %d tid %d %q %s", t.pid, t.tid, t.name, stack); err != nil {
			return err
		}
	}
	return nil
}
