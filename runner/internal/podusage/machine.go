//go:build linux

package podusage

import (
	"bytes"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
)

// machine is the kernel's counters at one moment.
type machine struct {
	cpus int
	// idle and stolen are in hundredths of a second.
	idle, stolen, forks, oomKills int64
	memory, available             int64
	waits                         *census.Waits
}

func readMachine(proc string) machine {
	stat, memory := kernfile.ReadAll(proc+"/stat", 4<<20), kernfile.ReadAll(proc+"/meminfo", 64<<10)
	pressure, _ := kernfile.Open(proc + "/pressure") // Not every kernel has it.
	defer pressure.Close()
	m := machine{
		cpus: bytes.Count(stat, []byte("\ncpu")), forks: kernfile.Value(stat, "processes "), oomKills: readOOMKills(proc),
		memory: kernfile.Value(memory, "MemTotal:") << 10, available: kernfile.Value(memory, "MemAvailable:") << 10,
		waits: cgroups.ReadWaits(pressure, ""),
	}
	const idle, ioWait, stolen = 3, 4, 7
	if times := bytes.Fields(kernfile.Line(stat, "cpu ")); len(times) > stolen {
		m.idle, m.stolen = kernfile.Number(times[idle])+kernfile.Number(times[ioWait]), kernfile.Number(times[stolen])
	}
	return m
}

func readOOMKills(proc string) int64 {
	return kernfile.Value(kernfile.ReadAll(proc+"/vmstat", 64<<10), "oom_kill ")
}

func (m machine) since(earlier machine) census.Machine {
	return census.Machine{
		CPUs:          m.cpus,
		IdleSeconds:   float64(max(0, m.idle-earlier.idle)) / 100,
		StolenSeconds: float64(max(0, m.stolen-earlier.stolen)) / 100,
		Memory:        census.Level{Now: m.memory - m.available, Growth: earlier.available - m.available, Limit: m.memory},
		Forks:         m.forks - earlier.forks,
		OOMKills:      m.oomKills - earlier.oomKills,
		Waits:         cgroups.WaitsBetween(earlier.waits, m.waits),
	}
}
