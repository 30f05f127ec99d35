// Package artifact defines what a run leaves behind: the folder layout and the
// manifest. They are the same on a node, in a bucket and after a download, and
// docs/artifacts.md describes them.
package artifact

import (
	"fmt"
	"path"
	"strings"
	"time"
)

// Names within a node's folder.
const (
	ManifestFile = "manifest.json"
	LogFile      = "runner.log"
)

const (
	nodesDir    = "nodes"
	stampLayout = "20060102T150405Z"
	shortUID    = 8
)

// Daemon is a profiled program, spelled as in file names.
type Daemon string

// The daemons.
const (
	Kubelet    Daemon = "kubelet"
	CRIO       Daemon = "crio"
	Containerd Daemon = "containerd"
)

// Run identifies the run that made a folder.
type Run struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       string    `json:"uid"`
	Created   time.Time `json:"created"`
	// Schedule is the NodeObservabilitySchedule that the run came from, if any.
	Schedule string `json:"schedule,omitempty"`
}

// Folder returns the run's folder, relative to the storage root.
func (r Run) Folder() string {
	return fmt.Sprintf("%s/%s_%s_%.*s", r.Namespace, r.Created.UTC().Format(stampLayout), r.Name, shortUID, r.UID)
}

// Share is one node's part of a run.
type Share struct {
	Run  Run    `json:"run"`
	Node string `json:"node"`
}

// NodeFolder returns one node's folder within a run's.
func NodeFolder(runFolder, node string) string {
	return path.Join(runFolder, nodesDir, node)
}

// ProfileFile names a pprof file, such as kubelet-cpu.pprof.
func ProfileFile(d Daemon, kind string) string {
	return fmt.Sprintf("%s-%s.pprof", d, strings.ToLower(kind))
}

// TraceFile names an execution trace.
func TraceFile(d Daemon) string { return string(d) + "-trace.out" }

// StacksFile names the nth goroutine dump, counting from 1.
func StacksFile(d Daemon, n int) string { return fmt.Sprintf("%s-stacks-%d.txt", d, n) }

// EarlierStacksFile names a dump that was found on the node, and that a new one overwrote there.
func EarlierStacksFile(d Daemon) string { return fmt.Sprintf("host/%s-earlier-stacks.txt", d) }

// BlockedTasksFile names the nth list of tasks in uninterruptible sleep, counting from 1.
func BlockedTasksFile(n int) string { return fmt.Sprintf("host/blocked-tasks-%d.txt", n) }

// ThreadsFile names the file that holds the kernel's view of a daemon's threads.
func ThreadsFile(d Daemon) string { return fmt.Sprintf("host/%s-threads.txt", d) }

// JournalFile names the file that holds a daemon's recent journal.
func JournalFile(d Daemon) string { return fmt.Sprintf("host/%s-journal.txt", d) }

// KernelLogFile holds the kernel's recent messages.
const KernelLogFile = "host/kernel-log.txt"

// ScriptFolder names the folder that holds what a script wrote.
func ScriptFolder(script string) string { return path.Join("scripts", script) }

// Names within a script's folder, beside the script's own files.
const (
	ScriptStdout   = "stdout"
	ScriptStderr   = "stderr"
	ScriptExitCode = "exit-code"
)

// Moment is one side of the collection.
type Moment string

// The moments at which host facts are read.
const (
	Before Moment = "before"
	After  Moment = "after"
)

// FactsFile names the file that holds the HostFacts of a moment.
func FactsFile(m Moment) string { return fmt.Sprintf("host/%s.json", m) }

// MetricsFile names the file that holds the kubelet's metrics of a moment.
func MetricsFile(m Moment) string { return fmt.Sprintf("host/kubelet-metrics-%s.txt", m) }

// CheckName returns an error unless name is safe as one element of a path.
func CheckName(name string) error {
	if name == "" || name == "." || name == ".." || len(name) > 255 || strings.ContainsFunc(name, unsafeInName) {
		return fmt.Errorf("%q cannot be the name of a file or folder", name)
	}
	return nil
}

// CheckPath returns an error unless p is a relative path that stays below its base.
func CheckPath(p string) error {
	for name := range strings.SplitSeq(p, "/") {
		if CheckName(name) != nil {
			return fmt.Errorf("%q is not a plain relative path", p)
		}
	}
	return nil
}

func unsafeInName(r rune) bool { return r == '/' || r == '\\' || r < ' ' || r == 0x7f }
