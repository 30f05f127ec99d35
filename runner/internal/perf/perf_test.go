//go:build linux

package perf

import (
	"encoding/binary"
	"maps"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/nodetest"
)

const realCPUs = "/sys/devices/system/cpu"

func open(t *testing.T, folder string) *Sampler {
	s, err := Open(Options{CPUFolder: folder})
	if err != nil {
		t.Skipf("This machine cannot be sampled: %v", err)
	}
	t.Cleanup(s.Close)
	return s
}

func TestAProcessesLifeComesInOrder(t *testing.T) {
	g, s := NewWithT(t), open(t, realCPUs)
	child := exec.Command("true")
	g.Expect(child.Run()).To(Succeed())
	pid := child.Process.Pid

	var life []Record
	for record := range s.Read() {
		switch record {
		case Fork{PID: pid, Parent: os.Getpid()}, Name{PID: pid, Name: "true", Exec: true}, Exit{PID: pid}:
			life = append(life, record)
		}
		if m, ok := record.(Mapping); ok && m.PID == pid && len(life) == 2 {
			life = append(life, record)
		}
	}
	var stat unix.Stat_t
	g.Expect(unix.Stat(child.Path, &stat)).To(Succeed())
	g.Expect(life).To(HaveExactElements(BeAssignableToTypeOf(Fork{}), BeAssignableToTypeOf(Name{}), HaveField("Inode", stat.Ino), Exit{PID: pid}))
}

func TestEveryNewProcessEndsAWait(t *testing.T) {
	g, s := NewWithT(t), open(t, realCPUs)
	began := time.Now()
	for range 100 { // That is more than the bell's page holds.
		g.Expect(exec.Command("true").Run()).To(Succeed())
		s.Wait(time.Minute)
		g.Expect(time.Since(began)).To(BeNumerically("<", time.Minute))
	}
}

func TestAFullRingTellsWhatItLost(t *testing.T) {
	g, folder := NewWithT(t), t.TempDir()
	nodetest.Write(folder+"/present", "0-255\n")
	nodetest.Link(realCPUs+"/online", folder+"/online")
	s := open(t, folder)
	// Each executable mapping is a record of over 64 bytes.
	flood := func(records int) {
		for range records {
			g.Expect(unix.Munmap(nodetest.Must(unix.Mmap(-1, 0, 1, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE|unix.MAP_ANON)))).To(Succeed())
		}
	}
	flood(len(s.rings) * s.ringBytes / 64)
	g.Eventually(func() []Record { flood(1); return slices.Collect(s.Read()) }, time.Minute).Should(ContainElement(BeAssignableToTypeOf(Lost{})))
}

func TestFollowsCPUsThatLeaveAndReturn(t *testing.T) {
	g, folder := NewWithT(t), t.TempDir()
	cpus := nodetest.Must(readCPUs(realCPUs, "online"))
	if !slices.Equal(cpus[:min(2, len(cpus))], []int{0, 1}) {
		t.Skip("It takes the CPUs 0 and 1.")
	}
	nodetest.Write(folder+"/present", "0-1\n")
	nodetest.Write(folder+"/online", "0\n")
	s := open(t, folder)
	follow := func(online string) []int {
		nodetest.Write(folder+"/online", online)
		g.Expect(s.FollowCPUs()).To(Succeed())
		s.Read()
		g.Expect(s.retired).To(BeEmpty())
		return slices.Sorted(maps.Keys(s.rings))
	}
	g.Expect(follow("0-1\n")).To(Equal([]int{0, 1}))
	g.Expect(follow("1\n")).To(Equal([]int{1}))

	// This is how the kernel leaves the event of a CPU that was offline for a moment.
	dead := s.rings[1]
	g.Expect(unix.IoctlSetInt(dead.fd, unix.PERF_EVENT_IOC_DISABLE, 0)).To(Succeed())
	g.Eventually(func() bool { follow("1\n"); return s.rings[1] != dead }, time.Minute).Should(BeTrue())
	alive := s.rings[1]
	for range 3 {
		follow("1\n")
	}
	g.Expect(s.rings[1]).To(BeIdenticalTo(alive), "an event that works must be kept")
}

func TestALargeMachineStaysWithinTheBounds(t *testing.T) {
	for cpus, want := range map[int]time.Duration{1: 99, 32: 99, 64: 53, 256: 13} {
		period, size := shareOf(cpus)
		if period != time.Second/want || size&(size-1) != 0 || cpus*size > max(totalRingBytes, cpus*unix.Getpagesize()) {
			t.Errorf("%d CPUs get a period of %s and %d bytes each", cpus, period, size)
		}
	}
}

func TestListsOfCPUs(t *testing.T) {
	g, folder := NewWithT(t), t.TempDir()
	nodetest.Write(folder+"/online", "0-2,8,10-11\n")
	g.Expect(readCPUs(folder, "online")).To(Equal([]int{0, 1, 2, 8, 10, 11}))
	for _, bad := range []string{"", "3-1", "-1", "0-99999999", "all"} {
		nodetest.Write(folder+"/online", bad)
		g.Expect(readCPUs(folder, "online")).Error().To(MatchError(ContainSubstring("not a list of CPUs")))
	}
}

func TestARecordThatWrapsIsWholeAndALaterOneWaits(t *testing.T) {
	g := NewWithT(t)
	r := &ring{event: event{control: &unix.PerfEventMmapPage{Data_head: 232, Data_tail: 232}}, data: make([]byte, 256)}
	kernel, user := int64(unix.PERF_CONTEXT_KERNEL), int64(unix.PERF_CONTEXT_USER)
	for _, at := range []uint64{100, 200} {
		const size, pid = 72, 7
		for _, word := range []uint64{unix.PERF_RECORD_SAMPLE | size<<48, pid, at, 5, uint64(kernel), 0xffffffff81000000, uint64(user), 0x400000, 0x400100} {
			binary.LittleEndian.PutUint64(r.data[r.control.Data_head%256:], word)
			r.control.Data_head += 8
		}
	}
	for _, until := range []uint64{150, 250} {
		records, buffer := r.drain(until, nil, nil)
		g.Expect(records).To(HaveLen(1))
		g.Expect(decode(buffer, &Sample{})).To(Equal(&Sample{PID: 7, Kernel: []uint64{0xffffffff81000000}, User: []uint64{0x400000, 0x400100}}))
	}
}

func TestARefusalSaysWhatItTakes(t *testing.T) {
	g := NewWithT(t)
	g.Expect(explainRefusal(unix.EACCES)).To(MatchError(ContainSubstring("takes root")))
	g.Expect(explainRefusal(unix.ENOSYS)).To(MatchError(ContainSubstring("sandbox")))
	g.Expect(explainRefusal(unix.ENODEV)).To(MatchError(unix.ENODEV))
}
