//go:build linux

// Package proctree reads a node's processes, and tells what part each has in running pods.
package proctree

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

// ticksPerSecond is USER_HZ, the unit of the times in /proc.
const ticksPerSecond = 100

// statReads wait for a process that is stuck while it starts a program.
var statReads = stuck.Reads[int]{Patience: 500 * time.Millisecond}

// Process is a process at one moment.
type Process struct {
	PID, Parent int
	Name        string
	// Group is its cgroup.
	Group string
	cgroups.Owner
	Threads, Files int
	// Zombies counts its children that are.
	Zombies int

	state  byte
	kernel bool
	// started, cpu and childCPU are in ticks.
	started, cpu, childCPU int64
	// ioBytes includes the children that it has reaped.
	residentBytes, ioBytes int64
}

// Is reports whether two readings are of one process, as a PID is used again.
func (p *Process) Is(other *Process) bool {
	return p != nil && other != nil && p.PID == other.PID && p.started == other.started
}

// isZombie is false while other threads live on after the first.
func (p *Process) isZombie() bool { return (p.state == 'Z' || p.state == 'X') && p.Threads <= 1 }

// Exiting reports whether its first thread has ended. In a snapshot, other threads of such a process have not.
func (p *Process) Exiting() bool { return p.state == 'Z' }

// Snapshot is all processes at one moment.
type Snapshot struct {
	// Processes are in order of PID, and without zombies.
	Processes []*Process
	// Members is nil if the cgroups cannot be read.
	Members *cgroups.Members
	// Incomplete says what is missing.
	Incomplete []string

	proc   string
	uptime float64
	// zombies are kept for the time that they used, which goes to whoever reaps them.
	zombies     []*Process
	descriptors struct {
		once  sync.Once
		byPID map[int]Descriptors
		whole bool
	}
}

// Take reads all processes in a /proc.
func Take(proc string, members *cgroups.Members) *Snapshot {
	return take(proc, members, &Snapshot{})
}

// Again reads all processes once more. It takes a process that has used no tick of CPU since to have done no I/O.
func (s *Snapshot) Again(members *cgroups.Members) *Snapshot { return take(s.proc, members, s) }

func take(proc string, members *cgroups.Members, earlier *Snapshot) *Snapshot {
	s := &Snapshot{Members: members, proc: proc}
	pids := PIDs(proc)
	if len(pids) > census.MaxProcesses {
		s.Incomplete = append(s.Incomplete, fmt.Sprintf("only the first %d of %d processes were read", census.MaxProcesses, len(pids)))
		pids = pids[:census.MaxProcesses]
	}
	var unread []int
	for i, result := range stuck.Each(&statReads, pids, func(pid int) *Process { return readProcess(proc, pid, earlier.Find(pid), !members.CountsIOOf(pid)) }) {
		p := result.Value
		if !result.Done {
			unread = append(unread, pids[i])
			p = readStatus(proc, pids[i])
		}
		switch {
		case p == nil:
		case p.isZombie():
			s.zombies = append(s.zombies, p)
		default:
			if !p.kernel {
				p.Group = members.GroupOf(p.PID)
				p.Owner = members.Owner(p.Group)
			}
			s.Processes = append(s.Processes, p)
		}
	}
	if len(unread) > 0 {
		s.Incomplete = append(s.Incomplete, fmt.Sprintf("the figures of %d processes, such as %d, could not be read in time", len(unread), unread[0]))
	}
	for _, zombie := range s.zombies {
		if parent := s.Find(zombie.Parent); parent != nil {
			parent.Zombies++
		}
	}
	s.uptime = uptime(proc)
	return s
}

// Find returns nil if there is no such process.
func (s *Snapshot) Find(pid int) *Process {
	if i, ok := slices.BinarySearchFunc(s.Processes, pid, func(p *Process, pid int) int { return p.PID - pid }); ok {
		return s.Processes[i]
	}
	return nil
}

// Age returns how long ago a process began, or 0 if that is not known.
func (s *Snapshot) Age(p *Process) time.Duration { return p.ageAt(s.uptime) }

// AgeNow is Age at this moment.
func AgeNow(proc string, p *Process) time.Duration { return p.ageAt(uptime(proc)) }

// uptime is in seconds. Without it no process has an age.
func uptime(proc string) float64 {
	var buf [64]byte
	text, _, _ := bytes.Cut(kernfile.Read(proc+"/uptime", buf[:]), []byte(" "))
	seconds, _ := strconv.ParseFloat(string(text), 64)
	return seconds
}

func (p *Process) ageAt(uptime float64) time.Duration {
	if p.started < 0 {
		return 0
	}
	return time.Duration(max(0, uptime*ticksPerSecond-float64(p.started))) * (time.Second / ticksPerSecond)
}

// PIDs lists the processes in a /proc, in order.
func PIDs(proc string) (pids []int) {
	dir, _ := kernfile.Open(proc) // Then there are none.
	defer dir.Close()
	for entry := range dir.Entries() {
		if pid := kernfile.Number(entry.Name); pid > 0 {
			pids = append(pids, int(pid))
		}
	}
	slices.Sort(pids)
	return pids
}

func folder(proc string, pid int) string { return proc + "/" + strconv.Itoa(pid) }

// readProcess returns nil for a process that has ended. was is an earlier reading of its PID, or nil.
func readProcess(proc string, pid int, was *Process, withIO bool) *Process {
	var buf [1024]byte
	path := folder(proc, pid)
	p := parseStat(pid, kernfile.Read(path+"/stat", buf[:]))
	if p == nil || p.kernel {
		return p
	}
	if p.Is(was) && p.cpu == was.cpu && p.childCPU == was.childCPU {
		p.ioBytes = was.ioBytes
	} else if withIO {
		io := kernfile.Read(path+"/io", buf[:])
		p.ioBytes = kernfile.Value(io, "read_bytes:") + kernfile.Value(io, "write_bytes:")
	}
	if !p.isZombie() {
		p.Files = countFiles(path + "/fd")
	}
	return p
}

// Identify returns a process's name, parent and start, or nil if it has ended or does not answer.
func Identify(proc string, pid int) *Process {
	p := stuck.One(&statReads, pid, func() *Process {
		var buf [1024]byte
		return parseStat(pid, kernfile.Read(folder(proc, pid)+"/stat", buf[:]))
	})
	if !p.Done {
		return readStatus(proc, pid)
	}
	if p.Value == nil || p.Value.isZombie() {
		return nil
	}
	return p.Value
}

func parseStat(pid int, stat []byte) *Process {
	// The name can hold anything, brackets included.
	open, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if open < 0 || end < open || len(stat) < end+3 {
		return nil
	}
	// These are numbered as in proc_pid_stat(5).
	const state, parent, flags, user, system, childUser, childSystem, threads, started, resident = 3, 4, 9, 14, 15, 16, 17, 20, 22, 24
	var field [resident + 1]int64
	for i, rest := state, stat[end+2:]; i < len(field); i++ {
		field[i] = kernfile.Number(rest)
		_, rest, _ = bytes.Cut(rest, []byte(" "))
	}
	const kernelThread = 0x00200000
	return &Process{
		PID: pid, Parent: int(field[parent]), Name: string(stat[open+1 : min(end, open+1+maxName)]), Threads: int(field[threads]),
		state: stat[end+2], kernel: field[flags]&kernelThread != 0, started: field[started],
		cpu: field[user] + field[system], childCPU: field[childUser] + field[childSystem],
		residentBytes: field[resident] * int64(os.Getpagesize()),
	}
}

// maxName is the length of a name, though a thread of the kernel's shows a longer one.
const maxName = 15

// readStatus gives the little that can be read of any process without a lock. Its start is not known.
func readStatus(proc string, pid int) *Process {
	status := kernfile.ReadAll(folder(proc, pid)+"/status", 16<<10)
	state := bytes.TrimSpace(kernfile.Line(status, "State:"))
	if len(state) == 0 {
		return nil
	}
	return &Process{
		PID: pid, Parent: int(kernfile.Value(status, "PPid:")), Name: string(bytes.TrimSpace(kernfile.Line(status, "Name:"))),
		Threads: int(kernfile.Value(status, "Threads:")), state: state[0], started: -1, residentBytes: kernfile.Value(status, "VmRSS:") << 10,
	}
}

// countFiles counts the entries of a folder fd. Since Linux 6.2 that is its size.
func countFiles(path string) (count int) {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) == nil && stat.Size > 0 && stat.Blocks == 0 {
		return int(stat.Size)
	}
	dir, _ := kernfile.Open(path) // The process may have ended.
	defer dir.Close()
	for range dir.Entries() {
		count++
	}
	return count
}
