//go:build linux

package nodecpu

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/nodetest"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/perf"
	"github.com/nodeobs/node-observability-operator/runner/internal/symbols"
)

const kallsyms = "1000 T do_idle\n2000 T handle_softirqs\n3000 T vfs_read\n3800 t load_elf_binary\n4000 T _etext\n"

// madeUpRecorder takes records from the test, on a node whose files are in a folder.
func madeUpRecorder(t *testing.T) (*recorder, host.Host) {
	node := host.Host{Root: t.TempDir(), Proc: t.TempDir()}
	nodetest.Cgroups{Root: node.Root + "/sys/fs/cgroup", Version: 2}.Set("/", nodetest.Figures{})
	kernel := nodetest.Must(symbols.ReadKernel(strings.NewReader(kallsyms)))
	r := newRecorder(&perf.Sampler{Period: 10 * time.Millisecond}, newInspector(node, time.Now().Add(time.Hour)), nil, kernel)
	r.wholeNode, r.read = true, time.Now()
	r.addTally("")
	return r, node
}

// lines returns each sample as its count, its process and its stack.
func lines(p *profile.Profile) (lines []string) {
	for _, s := range p.Sample {
		line := fmt.Sprintf("%d %s:", s.Value[0], s.Label["process"][0])
		for _, l := range s.Location {
			line += " " + l.Line[0].Function.Name
		}
		lines = append(lines, line)
	}
	return lines
}

func TestSamplesOfNoProcess(t *testing.T) {
	for idleIsNoPID, want := range map[bool][]string{
		true:  {"1 [interrupts]: handle_softirqs do_idle", "1 [ended]: [unnamed kernel] vfs_read"},
		false: {"1 [interrupts]: handle_softirqs do_idle", "1 [ended]: [unnamed kernel] vfs_read", "1 [outside the node]: vfs_read [outside the node]"},
	} {
		r, _ := madeUpRecorder(t)
		r.idleIsNoPID = idleIsNoPID
		r.take(&perf.Sample{PID: perf.NoPID, Kernel: []uint64{0x1001}})
		r.take(&perf.Sample{PID: perf.NoPID, Kernel: []uint64{0x2000, 0x2000}}) // The second is a return to just after do_idle.
		r.take(&perf.Sample{PID: perf.NoPID, Kernel: []uint64{0x3001}, User: []uint64{0x400000}})
		r.take(&perf.Sample{PID: perf.Reaped, Kernel: []uint64{0x9000, 0x9100, 0x3001}})
		NewWithT(t).Expect(lines(written(r))).To(ConsistOf(want))
	}
}

func TestNamesOfProcesses(t *testing.T) {
	r, _ := madeUpRecorder(t)
	for pid, name := range map[int]string{10: "kworker/0:1", 11: "kworker/7:2H", 12: "\x1b[2J\xff"} {
		r.take(perf.Name{PID: pid, Name: name})
		r.take(&perf.Sample{PID: pid, Kernel: []uint64{0x3001}})
	}
	r.take(perf.Fork{PID: 13, Parent: 12})
	r.take(perf.Exit{PID: 13})
	r.take(&perf.Sample{PID: 13, Kernel: []uint64{0x3001}})
	r.take(&perf.Sample{PID: 14, User: []uint64{0x400000, 0x400100}})
	r.take(perf.Name{PID: 15, Name: "next", Exec: true})
	r.take(&perf.Sample{PID: 15, Kernel: []uint64{0x3801}, User: []uint64{0x400000}})
	NewWithT(t).Expect(lines(written(r))).To(ConsistOf("1 next: load_elf_binary", "2 kworker: vfs_read", "2 \ufffd[2J\ufffd: vfs_read", "1 [ended]: [unnamed]"))
}

func TestLostRecordsAreCountedAndLeaveNoStaleName(t *testing.T) {
	g := NewWithT(t)
	r, node := madeUpRecorder(t)
	r.take(perf.Name{PID: 10, Name: "before", Exec: true})
	r.take(perf.Lost{Count: 7})
	nodetest.Write(node.Proc+"/10/comm", "after\n")
	r.take(&perf.Sample{PID: 10, Kernel: []uint64{0x3001}})

	g.Expect(lines(written(r))).To(ConsistOf("1 after: vfs_read"))
	g.Expect(written(r).Comments).To(ContainElement("lost records: 7"))
	g.Expect(r.shortfalls(r.tallies[0])).To(ConsistOf(HavePrefix("7 samples")))
}

func TestAReadThatHangsCostsOneWait(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	r, node := madeUpRecorder(t)
	nodetest.Write(node.Proc+"/10/comm", "locked\n")
	nodetest.Link(node.Root, node.Proc+"/10/root")
	g.Expect(unix.Mkfifo(node.Proc+"/10/maps", 0o600)).To(Succeed())
	defer os.WriteFile(node.Proc+"/10/maps", nil, 0) //nolint:errcheck // This only lets the read return.

	for range 3 {
		r.take(&perf.Sample{PID: 10, Kernel: []uint64{0x3001}, User: []uint64{0x400000}})
		r.read = r.read.Add(inspectInterval)
	}

	g.Expect(lines(written(r))).To(ConsistOf("3 locked: vfs_read [unnamed]"))
	g.Expect(r.shortfalls(r.tallies[0])).To(ConsistOf(HavePrefix("1 reads")))
}

func TestNothingIsReadOnceTheTimeIsUp(t *testing.T) {
	g := NewWithT(t)
	r, node := madeUpRecorder(t)
	nodetest.Write(node.Proc+"/10/comm", "locked\n")
	nodetest.Link(node.Root, node.Proc+"/10/root")
	g.Expect(unix.Mkfifo(node.Proc+"/10/maps", 0o600)).To(Succeed())
	r.inspector.until = time.Now()

	r.take(&perf.Sample{PID: 10, Kernel: []uint64{0x3001}, User: []uint64{0x400000}})

	g.Expect(lines(written(r))).To(ConsistOf("1 locked: vfs_read [unnamed]"))
	g.Expect(r.inspector.hung).To(BeZero())
	g.Expect(r.shortfalls(r.tallies[0])).To(ConsistOf(HavePrefix("1 reads")))
}

func TestWithoutTheKernelsNamesAnIdleCPUIsNotTakenForWork(t *testing.T) {
	r, _ := madeUpRecorder(t)
	r.idleIsNoPID, r.kernelErr, r.namer.kernel = false, os.ErrPermission, &symbols.Kernel{}
	r.take(&perf.Sample{PID: perf.NoPID, Kernel: []uint64{0x1001}})
	NewWithT(t).Expect(written(r).Sample).To(BeEmpty())
}

func TestRuncsCopyKeepsItsNamesThoughItIsInAContainerWhenItIsFirstSampled(t *testing.T) {
	r, node := madeUpRecorder(t)
	nodetest.Link(t.TempDir(), node.Proc+"/11/root")
	runc := r.processes.get(10)
	runc.side, runc.inspected, runc.image.mappings = ofHost, r.read, []*mapping{{start: 0x1000, end: 0x9000, file: fileID{1, 1, "/usr/bin/runc"}}}

	r.take(perf.Fork{PID: 11, Parent: 10})
	r.take(&perf.Sample{PID: 11, Kernel: []uint64{0x3001}})
	r.take(perf.Name{PID: 11, Name: "6", Exec: true})
	r.take(&perf.Sample{PID: 11, Kernel: []uint64{0x3801}})
	r.take(perf.Mapping{PID: 11, Start: 0x51000, End: 0x59000, Inode: 2, Path: "/runc"})
	r.take(&perf.Sample{PID: 11, Kernel: []uint64{0x3001}})

	NewWithT(t).Expect(r.processes.get(11).side).To(Equal(ofWorkload))
	NewWithT(t).Expect(r.processes.get(11).image.isSelfCopy()).To(BeTrue())
}

func TestADaemonThatHasNoNamesIsSaidToHaveNone(t *testing.T) {
	r, _ := madeUpRecorder(t)
	r.daemons.all = []*followed{{Daemon: Daemon{Name: "crio", PID: 10}, running: true}}
	own := r.addTally("crio")
	for range 9 {
		r.take(&perf.Sample{PID: 10, Kernel: []uint64{0x3001}, User: []uint64{0x400000}})
	}
	NewWithT(t).Expect(r.shortfalls(own)).To(ConsistOf(HavePrefix("9 of 9 samples have no function's name")))
}

func TestARareStackKeepsItsOuterFrames(t *testing.T) {
	c := newCounts()
	const purpose, total = 7, 5 * maxStacks
	for i := range total {
		c.add(owner{}, []frameID{frameID(i), 2, 3, 4, 5, 6, purpose})
	}
	var sum int64
	for key, count := range c.all() {
		if frames := slices.Collect(key.frames()); frames[len(frames)-1] == purpose {
			sum += count
		}
	}
	NewWithT(t).Expect(sum).To(BeEquivalentTo(total))
	NewWithT(t).Expect(len(c.stacks)).To(BeNumerically("<=", maxStacks))
}

func TestOnlyARuntimesOwnCopyIsTakenForIt(t *testing.T) {
	original := &mapping{start: 0x1000, end: 0x9000, offset: 0x1000, file: fileID{1, 1, "/usr/bin/runc"}}
	for _, c := range []struct {
		path string
		size uint64
		want bool
	}{
		{"/memfd:runc_cloned:/proc/self/exe (deleted)", 0x8000, true},
		{"/runc", 0x8000, true},
		{"/", 0x8000, true},
		{"/runc", 0x7000, false},
		{"/memfd:jit (deleted)", 0x8000, false},
		{"/usr/bin/mount", 0x8000, false},
	} {
		if got := newMapping(perf.Mapping{Start: 0x50000, End: 0x50000 + c.size, Offset: 0x1000, Inode: 2, Path: c.path}).copies(original); got != c.want {
			t.Errorf("%s of %#x bytes is a copy: %t", c.path, c.size, got)
		}
	}
}

func TestEndlessVarietyStaysWithinBoundsAndKeepsTheTotals(t *testing.T) {
	g := NewWithT(t)
	r, _ := madeUpRecorder(t)
	const total = 100_000
	stack := make([]frameID, 30)
	for i := range total {
		r.take(perf.Name{PID: i + 1, Name: "brief", Exec: true})
		r.take(perf.Mapping{PID: i + 1, Start: 0x1000, End: 0x2000, Inode: uint64(i), Path: "/brief"})
		stack[0], stack[1] = r.namer.frames.id(frame{name: fmt.Sprint("function", i)}), frameID(i%997)
		switch {
		case i > total/2 && i%100 == 0:
			r.tallies[0].counts.add(owner{process: "kubelet", daemon: "kubelet"}, []frameID{5})
		case i%2 == 1:
			r.tallies[0].counts.add(owner{process: fmt.Sprint("name", i), podUID: "flood"}, stack)
		default:
			r.tallies[0].counts.add(owner{process: "job", podUID: fmt.Sprint("pod", i)}, stack)
		}
	}

	p := written(r)
	g.Expect(p.Sample[0].Value[1]).To(Equal(p.Sample[0].Value[0] * 10e6))
	g.Expect(samples(p.Sample).count()).To(BeEquivalentTo(total))
	var flood samples
	for _, s := range p.Sample {
		if s.HasLabel("pod", "flood") {
			flood = append(flood, s)
		}
	}
	g.Expect(flood.count()).To(BeEquivalentTo(total / 2))
	g.Expect(strings.Join(lines(p), "\n")).To(MatchRegexp(`(?m)^4\d\d kubelet: function3$`), "a stack that is common late in the window is kept")
	g.Expect(len(p.Sample)).To(BeNumerically("<=", maxStacks+maxOwners+2))
	g.Expect(len(p.Function)).To(BeNumerically("<=", maxFrames))
	g.Expect(len(r.processes.byPID)).To(BeNumerically("<=", maxProcesses))
}
