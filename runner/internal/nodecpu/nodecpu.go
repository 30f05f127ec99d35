//go:build linux

// Package nodecpu makes a profile of a whole node from the kernel's samples. It tells whose each
// sample is, names its stack, and counts it in bounded memory.
//
//	recorder, err := nodecpu.Start(node, daemons)
//	defer recorder.Close()
//	err = recorder.Record(ctx, 30*time.Second)
//	err = recorder.WriteProfile(file)
package nodecpu

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/perf"
	"github.com/nodeobs/node-observability-operator/runner/internal/symbols"
)

const (
	// readInterval is the longest time between two reads of the samples. Waking up costs more than reading them.
	readInterval = 200 * time.Millisecond
	// startDelay is the time from a process's start to the next read. By then it has mapped
	// its program, and one that lives for 20 ms is still there.
	startDelay = 8 * time.Millisecond
	// tidyInterval is how often CPUs are followed, pods named and ended processes forgotten.
	tidyInterval = time.Second
)

// The label of samples that belong to no process of the node.
const (
	// interruptsProcess is the work, mostly for the network, that an otherwise idle CPU does after an interrupt.
	interruptsProcess = "[interrupts]"
	// outsideProcess is the rest of the machine, where the node is itself a container.
	outsideProcess = "[outside the node]"
	// endedProcess is one that was gone before its name could be read.
	endedProcess = "[ended]"
)

// Recorder samples a node from Start until Close. It is for one goroutine.
type Recorder struct {
	sampler   *perf.Sampler
	processes *processes
	namer     *namer
	counts    *counts
	pods      *podNames
	// idleIsNoPID says that a sample with no PID can only be of an idle CPU.
	idleIsNoPID bool

	began, read, tidied time.Time
	lost, throttled     uint64
	kernelErr, cpuErr   error
	// stack is reused for each sample.
	stack []frameID
}

// Start begins to sample. daemons has the node's kubelet and runtime by PID, whose programs are the
// host's even if they run in a container.
func Start(node host.Host, daemons map[int]artifact.Daemon) (*Recorder, error) {
	r := &Recorder{counts: newCounts(), pods: newPodNames(node), idleIsNoPID: inFirstPIDNamespace()}
	kernel, err := host.ReadPromptly(func() (*symbols.Kernel, error) { return readKernel(node) })
	if err != nil {
		kernel, r.kernelErr = &symbols.Kernel{}, err
	}
	inspector := newInspector(node, daemons)
	r.processes, r.namer = newProcesses(inspector), newNamer(kernel, newPrograms(inspector))
	// Without the kernel's names, an idle CPU's work cannot be told from its rest.
	if r.sampler, err = perf.Open(perf.Options{CPUFolder: "/sys/devices/system/cpu", SkipIdle: r.kernelErr != nil}); err != nil {
		return nil, err
	}
	r.began = time.Now()
	r.read, r.tidied = r.began, r.began
	return r, nil
}

func readKernel(node host.Host) (*symbols.Kernel, error) {
	kallsyms, err := os.Open(node.Proc + "/kallsyms")
	if err != nil {
		return nil, err
	}
	defer kallsyms.Close()
	return symbols.ReadKernel(kallsyms)
}

func inFirstPIDNamespace() bool {
	const firstPIDNamespace = 0xEFFFFFFC // The kernel calls it PROC_PID_INIT_INO.
	var stat unix.Stat_t
	return unix.Stat("/proc/self/ns/pid", &stat) == nil && stat.Ino == firstPIDNamespace
}

// Record counts samples until so long after Start. If ctx ends first, it returns that error and keeps what it has.
func (r *Recorder) Record(ctx context.Context, until time.Duration) error {
	for r.read.Sub(r.began) < until && ctx.Err() == nil {
		r.sampler.Wait(max(0, min(readInterval, until-time.Since(r.began))))
		time.Sleep(startDelay)
		previous := r.read
		r.takeRecords()
		// The kernel tells of a full ring with the next record that fits, which must not be left unread.
		if r.read.Sub(previous) > 2*readInterval && r.read.Sub(r.began) >= until {
			time.Sleep(2 * r.sampler.Period)
			r.takeRecords()
		}
	}
	return ctx.Err()
}

func (r *Recorder) takeRecords() {
	r.read = time.Now()
	for record := range r.sampler.Read() {
		r.take(record)
	}
	for _, p := range r.processes.inspectStarted(r.read) {
		r.namer.programs.of(p, p.image.mappings[0]) // Its file may be out of reach once it has ended.
	}
	if r.read.Sub(r.tidied) >= tidyInterval {
		r.tidied = r.read
		if err := r.sampler.FollowCPUs(); err != nil {
			r.cpuErr = err
		}
		r.processes.forgetEnded(r.read)
		r.namer.programs.forgetOverwritten()
		r.pods.lookUp()
	}
}

func (r *Recorder) take(record perf.Record) {
	switch record := record.(type) {
	case *perf.Sample:
		r.count(record)
	case perf.Lost:
		r.lost += record.Count
		r.processes.forgetAll() // Any of them may have started another program since.
	case perf.Throttled:
		r.throttled++
	default:
		r.processes.update(record, r.read)
	}
}

func (r *Recorder) count(sample *perf.Sample) {
	r.stack = r.namer.appendKernel(r.stack[:0], sample.Kernel)
	var who owner
	switch {
	case sample.PID == perf.Reaped:
		who.process = endedProcess
	case sample.PID != perf.NoPID:
		p := r.processes.sampled(sample.PID, r.read)
		who = owner{process: p.name, podUID: p.PodUID, daemon: r.processes.inspector.daemons[p.pid]}
		if kind, _, numbered := strings.Cut(p.name, "/"); numbered && len(sample.User) == 0 {
			who.process = kind // The kernel's threads have names like kworker/3:1, and there are thousands.
		}
		// While the kernel loads a program, the addresses are still those of the last one.
		if !r.stackHas("load_elf_binary") {
			r.stack = r.namer.appendUser(r.stack, p, sample.User)
		}
	case !r.idleIsNoPID && !r.stackHas("do_idle", "cpu_startup_entry"):
		if who.process = outsideProcess; len(sample.User) > 0 {
			r.stack = append(r.stack, r.namer.frames.id(frame{name: outsideProcess}))
		}
	case r.stackHas("handle_softirqs", "__do_softirq", "__softirqentry_text_start"):
		who.process = interruptsProcess
	default:
		return // The CPU was idle.
	}
	r.pods.want(r.counts.add(who, r.stack).podUID)
}

func (r *Recorder) stackHas(functions ...string) bool {
	return slices.ContainsFunc(r.stack, func(id frameID) bool { return slices.Contains(functions, r.namer.frames.all[id].name) })
}

// Shortfalls says what the samples so far lack, beyond the names that their stacks show to be missing.
func (r *Recorder) Shortfalls() (lacks []string) {
	if r.lost > 0 {
		lacks = append(lacks, fmt.Sprintf("%d samples and other records were lost, as the runner could not keep up", r.lost))
	}
	if r.throttled > 0 {
		lacks = append(lacks, fmt.Sprintf("the kernel paused the sampling %d times", r.throttled))
	}
	if r.cpuErr != nil {
		lacks = append(lacks, "a CPU may be missing: "+r.cpuErr.Error())
	}
	if r.kernelErr != nil {
		lacks = append(lacks, "the kernel's functions have no names: "+r.kernelErr.Error())
	}
	if hung := r.processes.inspector.hung; hung > 0 {
		lacks = append(lacks, fmt.Sprintf("%d reads of processes or their programs did not return, so some samples lack names or a pod", hung))
	}
	return lacks
}

// WriteProfile writes all that has been recorded as a pprof file.
func (r *Recorder) WriteProfile(to io.Writer) error {
	r.pods.lookUp()
	return writeProfile(to, r, append([]string{fmt.Sprintf("lost records: %d", r.lost)}, r.Shortfalls()...))
}

// Window returns the time that has been recorded.
func (r *Recorder) Window() artifact.Interval {
	return artifact.Interval{From: r.began.UTC(), To: r.read.UTC()}
}

// Close ends the sampling, and lets go of the programs' files.
func (r *Recorder) Close() {
	r.sampler.Close()
	r.namer.programs.close()
}
