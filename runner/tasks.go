package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// task is a thread, as the kernel sees it. Of its files in /proc only status, wchan and
// stack are read: cmdline, environ and maps wait for a lock that a stuck task may hold,
// and its links lead to the mounts that it is stuck on.
type task struct {
	pid, tid int
	name     string
	// state is like "D (disk sleep)".
	state string
}

func (t task) file(name string) string { return fmt.Sprintf("%d/task/%d/%s", t.pid, t.tid, name) }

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

// stopped reports whether a signal or a debugger holds a process.
func (h Host) stopped(pid int) bool {
	return strings.HasPrefix(strings.ToUpper(h.status(pid, "State")), "T")
}

// ids returns the numbers in a directory of /proc, in order.
func (h Host) ids(dir string) (ids []int, err error) {
	entries, err := os.ReadDir(filepath.Join(h.Proc, dir))
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

// tasksOf returns a process's threads, or none if it has ended.
func (h Host) tasksOf(pid int) (tasks []task) {
	tids, _ := h.ids(path.Join(strconv.Itoa(pid), "task"))
	for _, tid := range tids {
		t := task{pid: pid, tid: tid}
		if status := h.procFile(t.file("status")); status != "" {
			t.name, t.state = statusField(status, "Name"), statusField(status, "State")
			tasks = append(tasks, t)
		}
	}
	return tasks
}

func (h Host) writeBlockedTasks(ctx context.Context, w io.Writer) error {
	pids, err := h.ids(".")
	if err != nil {
		return err
	}
	var blocked []task
	var seen int
	for _, pid := range pids {
		if ctx.Err() != nil {
			break // What was found is still listed.
		}
		tasks := h.tasksOf(pid)
		seen += len(tasks)
		blocked = append(blocked, slices.DeleteFunc(tasks, func(t task) bool { return !strings.HasPrefix(t.state, "D") })...)
	}
	title := fmt.Sprintf("%d of %d tasks are in uninterruptible sleep", len(blocked), seen)
	return cmp.Or(h.writeTasks(ctx, w, title, blocked), ctx.Err())
}

// writeThreads shows where a daemon is, even one that can say nothing itself.
func (h Host) writeThreads(ctx context.Context, w io.Writer, pid int) error {
	tasks := h.tasksOf(pid)
	if len(tasks) == 0 {
		return errAbsent
	}
	return h.writeTasks(ctx, w, fmt.Sprintf("process %d has %d threads", pid, len(tasks)), tasks)
}

// writeTasks lists the tasks before their stacks, as reading a stack can block.
func (h Host) writeTasks(ctx context.Context, w io.Writer, title string, tasks []task) error {
	var list strings.Builder
	fmt.Fprintf(&list, "# %s: %s.\n", timestamp(), title)
	for _, t := range tasks {
		fmt.Fprintf(&list, "pid %d tid %d %q %s\n", t.pid, t.tid, t.name, t.state)
	}
	if _, err := io.WriteString(w, list.String()); err != nil {
		return err
	}
	for _, t := range tasks {
		if err := ctx.Err(); err != nil {
			return err
		}
		stack, err := promptly(func() (string, error) {
			stack, err := os.ReadFile(filepath.Join(h.Proc, t.file("stack")))
			return fmt.Sprintf("waits in %s\n%s", h.procFile(t.file("wchan")), stack), err
		})
		if err != nil {
			stack += fmt.Sprintf("no kernel stack: %v\n", err)
		}
		if _, err := fmt.Fprintf(w, "\n## pid %d tid %d %q %s", t.pid, t.tid, t.name, stack); err != nil {
			return err
		}
	}
	return nil
}
