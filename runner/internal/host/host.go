// Package host reads a node's files, processes and logs. A read that can hang has a deadline.
package host

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/prometheus/procfs"
)

// Host is the node's files and processes, as this process sees them. The zero Host says
// that there is no node's file system to read, which leaves only the kubelet to collect from.
type Host struct {
	// Root is where the node's file system is mounted.
	Root string
	// Proc is a /proc that shows the node's processes.
	Proc string
}

// ErrAbsent says that the node has no such thing, which is no fault.
var ErrAbsent = errors.New("the node has none")

// Available reports whether there is a node to read.
func (h Host) Available() bool { return h != Host{} }

// Resolve returns where a path on the node is found. Links resolve as on the node:
// /var/run is often an absolute link to /run.
func (h Host) Resolve(name string) string {
	resolved, err := securejoin.SecureJoin(h.Root, name)
	if err != nil {
		return filepath.Join(h.Root, filepath.Clean("/"+name)) // Using it will give the error.
	}
	return resolved
}

// ReadFile reads a small file of the node.
func (h Host) ReadFile(name string) ([]byte, error) {
	if !h.Available() {
		return nil, os.ErrNotExist
	}
	return ReadPromptly(func() ([]byte, error) { return os.ReadFile(h.Resolve(name)) })
}

// Stat describes a file of the node.
func (h Host) Stat(name string) (os.FileInfo, error) {
	return ReadPromptly(func() (os.FileInfo, error) { return os.Stat(h.Resolve(name)) })
}

// SeenBy returns the node with its files as a process sees them, which may have mounts of its own.
func (h Host) SeenBy(pid int) Host {
	return Host{Root: filepath.Join(h.Proc, strconv.Itoa(pid), "root"), Proc: h.Proc}
}

// CopyProcFile writes a file of /proc, such as loadavg. It returns ErrAbsent if the kernel has no such file.
func (h Host) CopyProcFile(w io.Writer, name string) error {
	file, err := os.Open(filepath.Join(h.Proc, name))
	if errors.Is(err, os.ErrNotExist) {
		return ErrAbsent
	} else if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// procFile returns a file of /proc that cannot block, or nothing.
func (h Host) procFile(name string) string {
	if !h.Available() {
		return ""
	}
	content, _ := os.ReadFile(filepath.Join(h.Proc, name))
	return strings.TrimSpace(string(content))
}

// KernelVersion is empty if the node's files are not available.
func (h Host) KernelVersion() string { return h.procFile("sys/kernel/osrelease") }

func (h Host) process(pid int) (procfs.Proc, error) {
	proc, err := procfs.NewFS(h.Proc)
	if err != nil {
		return procfs.Proc{}, err
	}
	return proc.Proc(pid)
}

// Command returns a process's name, or nothing if there is no such process.
func (h Host) Command(pid int) string {
	if !h.Available() {
		return ""
	}
	return strings.TrimSpace(readShort(h.Proc + "/" + strconv.Itoa(pid) + "/comm"))
}

// Flag returns the value of a flag on a process's command line.
func (h Host) Flag(pid int, name string) string { return h.Flags(pid)(name) }

// Flags reads a process's command line once, and returns a function that gives a flag's value.
func (h Host) Flags(pid int) func(name string) string {
	var args []string
	if process, err := h.process(pid); err == nil {
		args, _ = ReadPromptly(process.CmdLine) // It is in the process's memory, which a stuck thread may have locked.
	}
	return func(name string) string {
		for i, arg := range args {
			if value, ok := strings.CutPrefix(arg, name+"="); ok {
				return value
			}
			if arg == name && i+1 < len(args) {
				return args[i+1]
			}
		}
		return ""
	}
}

// FindProcess returns the node's own process with one of the names, or 0. A pod can
// run a cluster of its own, so it takes the least nested one, and then the oldest.
func (h Host) FindProcess(names ...string) int { return cmp.Or(h.FindProcesses(names...)...) }

// FindProcesses returns all processes with one of the names, in the order of FindProcess's preference.
func (h Host) FindProcesses(names ...string) (pids []int) {
	proc, err := procfs.NewFS(h.Proc)
	if err != nil {
		return nil
	}
	processes, _ := proc.AllProcs()
	depth, start := map[int]int{}, map[int]uint64{}
	for _, process := range processes {
		if !slices.Contains(names, h.Command(process.PID)) {
			continue
		}
		if stat, err := ReadPromptly(process.Stat); err == nil && !exiting(stat) {
			pids, depth[process.PID], start[process.PID] = append(pids, process.PID), h.Depth(process.PID), stat.Starttime
		}
	}
	slices.SortStableFunc(pids, func(a, b int) int { return cmp.Or(cmp.Compare(depth[a], depth[b]), cmp.Compare(start[a], start[b])) })
	return pids
}

// Depth returns how many PID namespaces a process is in, from that of Proc down, or 0 if there is no such process.
func (h Host) Depth(pid int) int {
	process, err := h.process(pid)
	if err != nil {
		return 0
	}
	status, _ := process.NewStatus() // It may have ended.
	return len(status.NSpids)
}

// exiting reports whether a process has given up its memory, which it does before it closes its sockets.
func exiting(stat procfs.ProcStat) bool { return stat.VSize == 0 }
