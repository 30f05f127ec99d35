//go:build linux

package nodecpu

import (
	"bytes"
	"context"
	"fmt"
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
	startDelay = 10 * time.Millisecond
	// readsPerCPU bounds the reads in a second for each of the node's CPUs, so that a storm of processes costs a small
	// node no more of its CPU than a large one. Those that are not used are saved for up to savedReads.
	readsPerCPU, savedReads = 10, 2 * time.Second
	// tidyInterval is how often CPUs are followed, pods named and ended processes forgotten.
	tidyInterval = time.Second
	// kernelTimeout is for the list of the kernel's functions, which takes an idle CPU about 0.1 s.
	kernelTimeout = 10 * time.Second
	// fewSamples are too few to tell whether a daemon's functions can be named.
	fewSamples = 5
)

// The label of samples that belong to no process of the node.
const (
	// interruptsProcess is the work, mostly for the network, that an otherwise idle CPU does after an interrupt.
	interruptsProcess = "[interrupts]"
	// endedProcess is one that was gone before its name could be read.
	endedProcess = "[ended]"
)

// recorder samples a node until it is closed. It is for one goroutine.
type recorder struct {
	sampler   *perf.Sampler
	inspector *inspector
	daemons   *daemons
	processes *processes
	namer     *namer
	pods      *podNames
	tallies   []*tally
	// wholeNode is false if all but the daemons are passed over.
	wholeNode bool
	// idleIsNoPID says that a sample with no PID can only be of an idle CPU.
	idleIsNoPID bool

	read, nextRead, tidied time.Time
	lost, throttled        uint64
	kernelErr, cpuErr      error
	// stack is reused for each sample.
	stack []frameID
}

// tally is the samples of one profile.
type tally struct {
	// daemon is whose they are, or empty for the whole node.
	daemon artifact.Daemon
	began  time.Time
	counts *counts
	// named and unnamed count a daemon's samples by whether any function of theirs has a name.
	named, unnamed int
}

// startRecorder begins to sample. It reads none of the node's processes and files after a time.
func startRecorder(node host.Host, daemons []Daemon, wholeNode bool, readUntil time.Time) (*recorder, error) {
	// This comes first, so that the window opens on time however slow the rest is.
	sampler, err := perf.Open(perf.Options{CPUFolder: "/sys/devices/system/cpu", UserStacksOnly: !wholeNode})
	if err != nil {
		return nil, err
	}
	began := time.Now()
	kernel, kernelErr := &symbols.Kernel{}, error(nil)
	if wholeNode {
		ctx, cancel := context.WithTimeout(context.Background(), min(kernelTimeout, time.Until(readUntil)/2))
		defer cancel()
		if kernel, kernelErr = host.ReadUntil(ctx, func() (*symbols.Kernel, error) { return readKernel(node) }); kernelErr != nil {
			kernel = &symbols.Kernel{}
		}
	}
	r := newRecorder(sampler, newInspector(node, readUntil), daemons, kernel)
	r.wholeNode, r.kernelErr, r.read, r.tidied = wholeNode, kernelErr, began, began
	return r, nil
}

func newRecorder(sampler *perf.Sampler, in *inspector, daemons []Daemon, kernel *symbols.Kernel) *recorder {
	return &recorder{
		sampler: sampler, inspector: in, daemons: newDaemons(in, daemons), processes: newProcesses(in),
		namer: newNamer(kernel, newPrograms(in)), pods: newPodNames(in), idleIsNoPID: inFirstPIDNamespace(),
	}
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

// addTally counts the samples that have not been read yet, and all later ones.
func (r *recorder) addTally(daemon artifact.Daemon) *tally {
	t := &tally{daemon: daemon, began: r.read, counts: newCounts()}
	r.tallies = append(r.tallies, t)
	return t
}

func (r *recorder) removeTally(t *tally) {
	r.tallies = slices.DeleteFunc(r.tallies, func(other *tally) bool { return other == t })
}

// record waits for samples, though not much beyond a time, and counts them.
func (r *recorder) record(until time.Time) {
	r.await(until)
	previous := r.read
	r.takeRecords()
	// The kernel tells of a full ring with the next record that fits, which must not be left unread.
	if r.read.Sub(previous) > 2*readInterval && !r.read.Before(until) {
		time.Sleep(2 * r.sampler.Period)
		r.takeRecords()
	}
}

func (r *recorder) await(until time.Time) {
	if oldest := time.Now().Add(-savedReads); r.nextRead.Before(oldest) {
		r.nextRead = oldest
	}
	r.nextRead = r.nextRead.Add(time.Second / time.Duration(readsPerCPU*r.sampler.CPUs))
	if early := time.Until(r.nextRead); early > 0 {
		if time.Sleep(min(early, time.Until(until))); r.sampler.Changed() {
			return
		}
	}
	if r.sampler.Wait(min(readInterval, time.Until(until))) {
		time.Sleep(startDelay)
	}
}

func (r *recorder) takeRecords() {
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

func (r *recorder) take(record perf.Record) {
	switch record := record.(type) {
	case *perf.Sample:
		r.count(record)
	case perf.Lost:
		r.lost += record.Count
		r.processes.forgetAll() // Any of them may have started another program since.
	case perf.Throttled:
		r.throttled++
	default:
		r.daemons.update(record)
		if r.wholeNode || r.daemons.of(perf.ProcessOf(record)) != "" {
			r.processes.update(record, r.read)
		}
	}
}

func (r *recorder) count(sample *perf.Sample) {
	who := owner{daemon: r.daemons.of(sample.PID)}
	if !r.wholeNode && who.daemon == "" {
		return
	}
	r.stack = r.namer.appendKernel(r.stack[:0], sample.Kernel)
	kernelDepth := len(r.stack)
	switch {
	case sample.PID == perf.Reaped:
		who.process = endedProcess
	case sample.PID != perf.NoPID:
		p := r.processes.sampled(sample.PID, r.read)
		who.process, who.podUID = p.name, p.PodUID
		if kind, _, numbered := strings.Cut(p.name, "/"); numbered && len(sample.User) == 0 {
			who.process = kind // The kernel's threads have names like kworker/3:1, and there are thousands.
		}
		// While the kernel loads a program, the addresses are still those of the last one.
		if !r.stackHas("load_elf_binary") {
			r.stack = r.namer.appendUser(r.stack, p, sample.User)
		}
	case r.kernelErr != nil && len(sample.User) == 0:
		return // Without the kernel's names, an idle CPU's work cannot be told from its rest.
	case !r.idleIsNoPID && !r.stackHas("do_idle", "cpu_startup_entry"):
		if who.process = artifact.OutsideProcess; len(sample.User) > 0 {
			r.stack = append(r.stack, r.namer.frames.id(frame{name: artifact.OutsideProcess}))
		}
	case r.stackHas("handle_softirqs", "__do_softirq", "__softirqentry_text_start"):
		who.process = interruptsProcess
	default:
		return // The CPU was idle.
	}
	for _, t := range r.tallies {
		switch t.daemon {
		case "":
			r.pods.want(t.counts.add(who, r.stack).podUID)
		case who.daemon:
			r.countForDaemon(t, r.stack[kernelDepth:])
		}
	}
}

// countForDaemon gives a stack the shape that it has in a Go program's own profile, so that the two can be
// merged and compared. There, time in the kernel is that of the function that called it, and there are no labels.
func (r *recorder) countForDaemon(t *tally, stack []frameID) {
	if slices.ContainsFunc(stack, func(id frameID) bool { return !r.namer.frames.all[id].standsIn() }) {
		t.named++
	} else {
		t.unnamed++
	}
	for len(stack) > 1 && (stack[len(stack)-1] == unnamedFrame || r.namer.frames.all[stack[len(stack)-1]].name == "runtime.goexit") {
		stack = stack[:len(stack)-1]
	}
	t.counts.add(owner{}, stack)
}

func (r *recorder) stackHas(functions ...string) bool {
	return slices.ContainsFunc(r.stack, func(id frameID) bool { return slices.Contains(functions, r.namer.frames.all[id].name) })
}

// profile returns all that a tally has so far.
func (r *recorder) profile(t *tally) (Profile, error) {
	r.pods.lookUp()
	p := Profile{Window: artifact.Interval{From: t.began.UTC(), To: r.read.UTC()}, Shortfalls: r.shortfalls(t)}
	var comments []string
	if t.daemon != "" {
		comments = append(comments, artifact.SampledComment)
	}
	var packed bytes.Buffer
	err := writeProfile(&packed, r, t, append(append(comments, fmt.Sprint(artifact.LostRecordsComment, r.lost)), p.Shortfalls...))
	p.Packed = packed.Bytes()
	return p, err
}

func (r *recorder) shortfalls(t *tally) (lacks []string) {
	if r.lost > 0 {
		lacks = append(lacks, fmt.Sprintf("%d samples and other records were lost, as the runner could not keep up", r.lost))
	}
	if r.throttled > 0 {
		lacks = append(lacks, fmt.Sprintf("the kernel paused the sampling %d times", r.throttled))
	}
	if r.cpuErr != nil {
		lacks = append(lacks, "a CPU may be missing: "+r.cpuErr.Error())
	}
	if t.unnamed > max(t.named, fewSamples) {
		lacks = append(lacks, fmt.Sprintf("%d of %d samples have no function's name, which takes a 64-bit program of Go 1.18 or later", t.unnamed, t.named+t.unnamed))
	}
	if r.kernelErr != nil && t.daemon == "" {
		lacks = append(lacks, "the kernel's functions have no names: "+r.kernelErr.Error())
	}
	if r.inspector.cgroupsErr != nil && t.daemon == "" {
		lacks = append(lacks, "no sample has a pod: "+r.inspector.cgroupsErr.Error())
	}
	if missed := r.inspector.hung + r.inspector.late; missed > 0 && (t.daemon == "" || t.unnamed > 0) {
		lacks = append(lacks, fmt.Sprintf("%d reads of processes or their programs did not return in time, so some samples lack names or a pod", missed))
	}
	return lacks
}

// close ends the sampling, and lets go of the programs' files.
func (r *recorder) close() {
	r.sampler.Close()
	r.namer.programs.close()
}
