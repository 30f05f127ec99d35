package runner

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/prometheus/procfs"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// ticksPerSecond is USER_HZ, the unit of the times in /proc.
const ticksPerSecond = 100

// Host is the node's files and processes, as this process sees them. The zero Host says
// that no node is in sight, which leaves only the kubelet to collect from.
type Host struct {
	// Root is where the node's file system is mounted.
	Root string
	// Proc is a /proc that shows the node's processes.
	Proc string
}

func (h Host) inSight() bool { return h != Host{} }

// resolve returns where a path on the node is found. Links resolve as on the node:
// /var/run is often an absolute link to /run.
func (h Host) resolve(name string) string {
	resolved, err := securejoin.SecureJoin(h.Root, name)
	if err != nil {
		return filepath.Join(h.Root, filepath.Clean("/"+name)) // Using it will give the error.
	}
	return resolved
}

func (h Host) readFile(name string) ([]byte, error) {
	if !h.inSight() {
		return nil, os.ErrNotExist
	}
	return promptly(func() ([]byte, error) { return os.ReadFile(h.resolve(name)) })
}

// procFile returns a file of /proc that cannot block, or nothing.
func (h Host) procFile(name string) string {
	if !h.inSight() {
		return ""
	}
	content, _ := os.ReadFile(filepath.Join(h.Proc, name))
	return strings.TrimSpace(string(content))
}

func (h Host) kernelVersion() string { return h.procFile("sys/kernel/osrelease") }

func (h Host) process(pid int) (procfs.Proc, error) {
	proc, err := procfs.NewFS(h.Proc)
	if err != nil {
		return procfs.Proc{}, err
	}
	return proc.Proc(pid)
}

// command returns a process's name, or nothing if there is no such process.
func (h Host) command(pid int) string { return h.procFile(strconv.Itoa(pid) + "/comm") }

// flag returns the value of a flag on a process's command line.
func (h Host) flag(pid int, name string) string {
	process, err := h.process(pid)
	if err != nil {
		return ""
	}
	args, _ := promptly(process.CmdLine) // It is in the process's memory, which a stuck thread may have locked.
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

// findProcess returns the node's own process with one of the names, or 0. A pod can
// run a cluster of its own, so it takes the least nested one, and then the oldest.
func (h Host) findProcess(names ...string) (found int) {
	proc, err := procfs.NewFS(h.Proc)
	if err != nil {
		return 0
	}
	processes, _ := proc.AllProcs()
	bestDepth, bestStart := math.MaxInt, uint64(0)
	for _, process := range processes {
		if !slices.Contains(names, h.command(process.PID)) {
			continue
		}
		stat, err := promptly(process.Stat)
		if err != nil || exiting(stat) {
			continue
		}
		status, _ := process.NewStatus()
		if depth := len(status.NSpids); depth < bestDepth || depth == bestDepth && stat.Starttime < bestStart {
			found, bestDepth, bestStart = process.PID, depth, stat.Starttime
		}
	}
	return found
}

// exiting reports whether a process has given up its memory, which it does before it closes its sockets.
func exiting(stat procfs.ProcStat) bool { return stat.VSize == 0 }

// facts reads what it can, and returns an error for the rest.
func (h Host) facts(targets []*target) (artifact.HostFacts, error) {
	facts := artifact.HostFacts{
		Time:     time.Now().UTC(),
		Daemons:  map[artifact.Daemon]artifact.Process{},
		Pressure: map[string]artifact.Pressure{},
	}
	proc, err := procfs.NewFS(h.Proc)
	if err != nil {
		return facts, err
	}
	kernel, err := proc.Stat()
	errs := []error{err}
	facts.CPUs = len(kernel.CPU)
	booted := time.Unix(int64(kernel.BootTime), 0).UTC()

	for _, t := range targets {
		process, err := h.describe(t.pid, booted)
		if err != nil && t.pid != 0 {
			// It has ended; its successor's figures tell when that began.
			process, err = h.describe(h.findProcess(t.commands()...), booted)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("no %s process: %w", t.role, err))
			continue
		}
		facts.Daemons[t.daemon] = process
	}
	for _, resource := range []string{"cpu", "memory", "io"} {
		if stats, err := proc.PSIStatsForResource(resource); err == nil {
			facts.Pressure[resource] = artifact.Pressure{Some: stall(stats.Some), Full: stall(stats.Full)}
		}
	}
	return facts, errors.Join(errs...)
}

func (t *target) commands() []string {
	if t.daemon == artifact.Kubelet {
		return kubeletCommands
	}
	return []string{string(t.daemon)}
}

func (h Host) describe(pid int, booted time.Time) (artifact.Process, error) {
	process, err := h.process(pid)
	if err != nil {
		return artifact.Process{}, err
	}
	stat, err := promptly(process.Stat)
	if err != nil {
		return artifact.Process{}, err
	}
	if exiting(stat) {
		return artifact.Process{}, os.ErrProcessDone
	}
	openFiles, _ := process.FileDescriptorsLen() // Only root may count them.
	return artifact.Process{
		PID:           pid,
		Command:       stat.Comm,
		Started:       booted.Add(time.Duration(stat.Starttime) * (time.Second / ticksPerSecond)),
		StartTicks:    stat.Starttime,
		UserSeconds:   float64(stat.UTime) / ticksPerSecond,
		SystemSeconds: float64(stat.STime) / ticksPerSecond,
		RSSBytes:      int64(stat.ResidentMemory()),
		Threads:       stat.NumThreads,
		OpenFiles:     openFiles,
	}, nil
}

func stall(line *procfs.PSILine) *artifact.Stall {
	if line == nil {
		return nil
	}
	return &artifact.Stall{Avg10: line.Avg10, Avg60: line.Avg60, Avg300: line.Avg300, TotalMicroseconds: line.Total}
}
