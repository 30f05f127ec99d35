//go:build linux

package proctree

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
)

const helperVariable = "PROCTREE_TEST_HELPER"

func TestMain(m *testing.M) {
	if os.Getenv(helperVariable) != "" {
		obey()
		return
	}
	os.Exit(m.Run())
}

// obey carries out each line of the standard input, and then echoes it.
func obey() {
	var kept []any // The garbage collector would close these.
	var child *helper
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); fmt.Println(orders.Text()) {
		switch orders.Text() {
		case "burn":
			for until := ownCPU() + burnt; ownCPU() < until; {
				runtime.Gosched()
			}
		case "start a child that burns":
			child = startHelper()
			child.order("burn")
		case "let it burn, and reap it":
			child.order("burn")
			child.stop()
		case "leave 5 zombies":
			for range 5 {
				cmd := exec.Command("/bin/sh", "-c", "exit")
				nodetest.Check(cmd.Start())
				nodetest.Check(unix.Waitid(unix.P_PID, cmd.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil))
				kept = append(kept, cmd)
			}
		case "start 50 threads":
			for range 50 {
				locked := make(chan struct{})
				go func() { runtime.LockOSThread(); close(locked); select {} }()
				<-locked
			}
		case "open 60 sockets":
			nodetest.Check(syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 100, Max: 100}))
			for range 30 {
				nodetest.Must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0))
			}
		}
	}
	runtime.KeepAlive(kept)
}

// burnt is the CPU time that the order burn takes.
const burnt = 300 * time.Millisecond

func ownCPU() time.Duration {
	var usage unix.Rusage
	nodetest.Check(unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// helper is a real process that obeys.
type helper struct {
	*exec.Cmd
	orders  io.WriteCloser
	replies *bufio.Reader
}

func startHelper() *helper {
	h := &helper{Cmd: exec.Command(nodetest.Must(os.Executable()))}
	h.Env, h.Stderr = []string{helperVariable + "=1"}, os.Stderr
	h.orders, h.replies = nodetest.Must(h.StdinPipe()), bufio.NewReader(nodetest.Must(h.StdoutPipe()))
	nodetest.Check(h.Start())
	h.order("nothing")
	return h
}

func (h *helper) order(what string) {
	nodetest.Must(fmt.Fprintln(h.orders, what))
	nodetest.Must(h.replies.ReadString('\n'))
}

func (h *helper) stop() {
	h.orders.Close()
	nodetest.Check(h.Wait())
}

// window returns what the machine's real /proc says that a helper did while act ran.
func (h *helper) window(act func()) (census.Process, []census.Process) {
	earlier := Take("/proc", nil)
	act()
	later := earlier.Again(nil)
	changes := Changes(earlier, later)
	later.Describe(changes, nil)
	return changes[slices.IndexFunc(changes, func(p census.Process) bool { return p.PID == h.Process.Pid })], changes
}

func TestOnlyTheCPUWithinTheWindowCounts(t *testing.T) {
	g, h := NewWithT(t), startHelper()
	defer h.stop()
	h.order("burn")
	h.order("start a child that burns")

	got, _ := h.window(func() { h.order("burn"); h.order("let it burn, and reap it") })
	// Each has burnt as much before the window, which would double the figure.
	g.Expect([]float64{got.CPUSeconds, got.ChildCPUSeconds}).To(HaveEach(BeNumerically("~", burnt.Seconds(), burnt.Seconds()/2)))
	g.Expect(got.StateHeld).To(BeFalse())
	g.Expect(got.Role).To(Equal(census.RoleRunner), "What the runner starts is never a culprit.")
}

func TestWhatAProcessLeaks(t *testing.T) {
	g, h := NewWithT(t), startHelper()
	defer h.stop()
	h.order("leave 5 zombies")

	got, all := h.window(func() { h.order("leave 5 zombies"); h.order("start 50 threads"); h.order("open 60 sockets") })
	g.Expect(got.Zombies).To(Equal(census.Level{Now: 10, Growth: 5}))
	g.Expect(all).NotTo(ContainElement(HaveField("Parent", got.PID)), "Zombies are counted, and not listed.")
	g.Expect(got.Threads).To(And(HaveField("Now", BeNumerically(">", 50)), HaveField("Growth", BeNumerically(">", 40))))
	g.Expect(got.Files.Now).To(BeEquivalentTo(len(nodetest.Must(os.ReadDir(folder("/proc", got.PID) + "/fd")))))
	g.Expect(got.Files).To(And(HaveField("Growth", BeNumerically(">=", 60)), HaveField("Limit", BeEquivalentTo(100))))
	g.Expect(ReadDescriptors("/proc", got.PID)[0].Sockets).To(HaveLen(60))
	g.Expect(got.Memory.Now).To(BeNumerically(">", 1<<20))
}

func TestAStoppedProcessHoldsItsState(t *testing.T) {
	g, h := NewWithT(t), startHelper()
	defer h.stop()
	nodetest.Check(h.Process.Signal(unix.SIGSTOP))
	defer func() { nodetest.Check(h.Process.Signal(unix.SIGCONT)) }()
	nodetest.Check(unix.Waitid(unix.P_PID, h.Process.Pid, new(unix.Siginfo), unix.WSTOPPED, nil))

	got, _ := h.window(func() {})
	g.Expect(got).To(And(HaveField("State", "T"), HaveField("StateHeld", true), HaveField("Parent", os.Getpid())))
}
