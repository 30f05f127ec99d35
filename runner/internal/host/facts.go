package host

import (
	"os"
	"time"

	"github.com/prometheus/procfs"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// ticksPerSecond is USER_HZ, the unit of the times in /proc.
const ticksPerSecond = 100

// Facts returns what it can read of the node as a whole, with no daemons filled in.
func (h Host) Facts() (artifact.HostFacts, error) {
	facts := artifact.HostFacts{
		Time:     time.Now().UTC(),
		Daemons:  map[artifact.Daemon]artifact.Process{},
		Pressure: map[string]artifact.Pressure{},
	}
	proc, err := procfs.NewFS(h.Proc)
	if err != nil {
		return facts, err
	}
	for _, resource := range []string{"cpu", "memory", "io"} {
		if stats, err := proc.PSIStatsForResource(resource); err == nil {
			facts.Pressure[resource] = artifact.Pressure{Some: stall(stats.Some), Full: stall(stats.Full)}
		}
	}
	kernel, err := proc.Stat()
	facts.CPUs = len(kernel.CPU)
	return facts, err
}

func (h Host) bootTime() (time.Time, error) {
	proc, err := procfs.NewFS(h.Proc)
	if err != nil {
		return time.Time{}, err
	}
	kernel, err := proc.Stat()
	return time.Unix(int64(kernel.BootTime), 0).UTC(), err
}

// Describe returns a process's figures, or an error if it has ended.
func (h Host) Describe(pid int) (artifact.Process, error) {
	process, err := h.process(pid)
	if err != nil {
		return artifact.Process{}, err
	}
	stat, err := ReadPromptly(process.Stat)
	if err != nil {
		return artifact.Process{}, err
	}
	if exiting(stat) {
		return artifact.Process{}, os.ErrProcessDone
	}
	booted, _ := h.bootTime()                    // Facts reports the error.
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
