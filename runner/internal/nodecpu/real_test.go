//go:build linux

package nodecpu

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	. "github.com/onsi/gomega"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/perf"
)

// The tests here sample real processes, each test in namespaces of its own. They wait for a
// number of samples and not for a time, as the machine may be busy.

const spinVariable = "NODECPU_TEST_SPIN"

var spinFolder string

var thisNode = host.Host{Root: "/", Proc: "/proc"}

// spinProgram is testdata/spin, stripped and position-independent. An isolated test gets its parent's.
var spinProgram = sync.OnceValue(func() []byte {
	if os.Getenv(spinVariable) == "" {
		spinFolder = nodetest.Must(os.MkdirTemp("", "spin"))
		build := exec.Command("go", "build", "-buildmode=pie", "-buildvcs=false", "-ldflags=-s -w", "-o", spinFolder, "./testdata/spin")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		nodetest.Check(build.Run())
		nodetest.Check(os.Setenv(spinVariable, spinFolder+"/spin"))
	}
	return nodetest.Must(os.ReadFile(os.Getenv(spinVariable)))
})

func TestMain(m *testing.M) {
	m.Run()
	if spinFolder != "" {
		os.RemoveAll(spinFolder)
	}
}

type testNode struct {
	*WithT
	t        *testing.T
	cgroups  nodetest.Cgroups
	recorder *recorder
}

// isolatedNode returns nil in the test that has only started the isolated one.
func isolatedNode(t *testing.T) *testNode {
	if sampler, err := perf.Open(perf.Options{CPUFolder: "/sys/devices/system/cpu"}); err != nil {
		t.Skipf("This machine cannot be sampled: %v", err)
	} else {
		sampler.Close()
	}
	spinProgram()
	if !nodetest.Isolate(t) {
		return nil
	}
	nodetest.Mount("sysfs", "/sys", "")
	nodetest.Mount("tmpfs", "/sys/fs/cgroup", "")
	n := &testNode{WithT: NewWithT(t), t: t, cgroups: nodetest.Cgroups{Root: "/sys/fs/cgroup", Version: 2, Systemd: true}}
	n.cgroups.Set(n.cgroups.PodsGroup(), nodetest.Figures{})
	return n
}

func install(name string) string {
	nodetest.Check(os.MkdirAll(filepath.Dir(name), 0o755))
	nodetest.Check(os.WriteFile(name, spinProgram(), 0o755))
	return name
}

// container returns a root that has the program, and the loader that it needs.
func container(root, program string) string {
	install(root + program)
	for _, folder := range []string{"/lib", "/lib64", "/usr/lib", "/usr/lib64"} {
		if _, err := os.Stat(folder); err == nil {
			nodetest.Check(os.MkdirAll(root+folder, 0o755))
			nodetest.Check(unix.Mount(folder, root+folder, "", unix.MS_BIND, ""))
		}
	}
	return root
}

func (n *testNode) start(root, program string) (pid int) {
	cmd := &exec.Cmd{Path: program, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Chroot: root}}
	n.Expect(cmd.Start()).To(Succeed())
	n.t.Cleanup(func() { _ = cmd.Process.Kill() })
	// Start returns before the kernel has mapped the program.
	n.Eventually(func() ([]byte, error) { return os.ReadFile(fmt.Sprintf("/proc/%d/maps", cmd.Process.Pid)) }, time.Minute).Should(ContainSubstring("[vdso]"))
	return cmd.Process.Pid
}

// repeat runs a brief program over and over.
func (n *testNode) repeat(program string, file *os.File, env ...string) {
	go func() {
		for n.t.Context().Err() == nil {
			cmd := &exec.Cmd{Path: program, Env: append(env, "SPIN_FOR=brief"), ExtraFiles: []*os.File{file}, Stderr: os.Stderr}
			nodetest.Check(cmd.Run())
		}
	}()
}

// join makes /proc say that a process is in a group. The machine's real groups are left alone.
func (n *testNode) join(pid int, group string) {
	listing := fmt.Sprintf("/tmp/cgroup-%d", pid)
	nodetest.Write(listing, n.cgroups.Listing(group))
	n.Expect(unix.Mount(listing, fmt.Sprintf("/proc/%d/cgroup", pid), "", unix.MS_BIND, "")).To(Succeed())
}

func (n *testNode) sample(daemons ...Daemon) {
	var err error
	n.recorder, err = startRecorder(thisNode, daemons, true, time.Now().Add(time.Hour))
	n.Expect(err).NotTo(HaveOccurred())
	n.t.Cleanup(n.recorder.close)
	n.recorder.addTally("")
}

func asDaemon(name artifact.Daemon, pid int) Daemon {
	return Daemon{Name: name, PID: pid, Commands: []string{string(name)}, IsNamesake: func(int) bool { return false }}
}

// await records until a process has so many samples, and returns those from the file as it is written.
func (n *testNode) await(process string, count int64) (own samples) {
	n.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); own.count() < count; {
		n.Expect(time.Now()).To(BeTemporally("<", deadline), "%s has only %d samples", process, own.count())
		for until := time.Now().Add(100 * time.Millisecond); n.recorder.read.Before(until); {
			n.recorder.record(until)
		}
		own = slices.DeleteFunc(written(n.recorder).Sample, func(s *profile.Sample) bool { return !s.HasLabel(artifact.ProcessLabel, process) })
	}
	return own
}

// written returns the profile of the first tally.
func written(r *recorder) *profile.Profile {
	return nodetest.Must(profile.ParseData(nodetest.Must(r.profile(r.tallies[0])).Packed))
}

type samples []*profile.Sample

func (all samples) count() (count int64) {
	for _, s := range all {
		count += s.Value[0]
	}
	return count
}

// share is the part of the samples whose stack has a function with this in its name.
func (all samples) share(function string) float64 {
	with := slices.DeleteFunc(slices.Clone(all), func(s *profile.Sample) bool {
		return !slices.ContainsFunc(s.Location, func(l *profile.Location) bool { return strings.Contains(l.Line[0].Function.Name, function) })
	})
	return float64(with.count()) / float64(all.count())
}

func (n *testNode) openedFiles() (paths []string) {
	for id := range n.recorder.namer.programs.byFile {
		paths = append(paths, id.path)
	}
	return paths
}

func TestAHostsProgramIsNamedIntoTheKernelAfterItWasReplacedOnDisk(t *testing.T) {
	n := isolatedNode(t)
	if n == nil {
		return
	}
	pid := n.start("", install("/srv/upgraded"))
	n.Expect(os.Remove("/srv/upgraded")).To(Succeed())
	nodetest.Write("/srv/upgraded", "another version")
	n.sample()
	used := func() time.Duration {
		stat := nodetest.Must(nodetest.Must(procfs.NewProc(pid)).Stat())
		return time.Duration(stat.CPUTime() * float64(time.Second))
	}
	before := used()
	// A child that ends at once must not spoil the names for its parent, whose mappings it shares.
	const ended = 30_000
	n.recorder.take(perf.Fork{PID: ended, Parent: pid})
	n.recorder.take(&perf.Sample{PID: ended, User: []uint64{n.recorder.processes.get(pid).image.mappings[0].start}})

	own := n.await("upgraded", 60)

	// Time that a hypervisor takes away can be sampled, and is not in /proc.
	n.Expect(float64(own.count()) * float64(n.recorder.sampler.Period) / float64(used()-before)).To(And(BeNumerically(">", 0.4), BeNumerically("<", 2.5)))
	n.Expect(own.share("main.main")).To(BeNumerically(">", 0.8))
	n.Expect(own.share("main.spin")).To(BeNumerically(">", 0.5))
	if n.recorder.kernelErr == nil {
		n.Expect(own.share("getrusage")).To(BeNumerically(">", 0))
	}
	n.Expect(own[0].Label).To(Equal(map[string][]string{"process": {"upgraded"}}))
	p := written(n.recorder)
	n.Expect(p.Location).To(HaveEach(HaveField("Address", BeZero())))
	n.Expect(p.Mapping).To(HaveEach(And(HaveField("Start", BeZero()), HaveField("Limit", BeZero()), HaveField("HasFunctions", true))))
}

func TestProgramsThatLiveFor20MillisecondsAreNamed(t *testing.T) {
	n := isolatedNode(t)
	if n == nil {
		return
	}
	n.sample()
	n.repeat(install("/srv/brief"), nil)
	n.Expect(n.await("brief", 50).share("main.main")).To(BeNumerically(">", 0.4))
}

func TestAProgramThatEndedUnseenIsNamedOnlyFromTheHostsFolders(t *testing.T) {
	n := isolatedNode(t)
	if n == nil {
		return
	}
	// The second has the path of the first in its own root, and the third is as if in a pod's volume.
	programs := []*exec.Cmd{
		{Path: install("/opt/cni/bin/bridge")},
		{Path: "/opt/cni/bin/tenant", Dir: "/", SysProcAttr: &syscall.SysProcAttr{Chroot: container("/pod", "/opt/cni/bin/tenant")}},
		{Path: install("/var/lib/kubelet/pods/volume")},
	}
	install("/opt/cni/bin/tenant")
	n.sample()
	for range 8 {
		for _, program := range programs {
			n.Expect((&exec.Cmd{Path: program.Path, Dir: "/", SysProcAttr: program.SysProcAttr, Env: []string{"SPIN_FOR=brief"}}).Run()).To(Succeed())
		}
	}

	n.Expect(n.await("bridge", 1).share("main.main")).To(BeNumerically(">", 0))
	n.Expect(n.await("tenant", 1).share("main.")).To(BeZero())
	n.Expect(n.await("volume", 1).share("main.")).To(BeZero())
	n.Expect(n.openedFiles()).NotTo(ContainElement(Or(HaveSuffix("tenant"), HaveSuffix("volume"))))
}

func TestRuncsCopiesOfItselfAreNamedFromTheOriginal(t *testing.T) {
	n := isolatedNode(t)
	if n == nil {
		return
	}
	memory := os.NewFile(uintptr(nodetest.Must(unix.MemfdCreate("runc_cloned:/proc/self/exe", unix.MFD_CLOEXEC))), "copy")
	nodetest.Must(memory.Write(spinProgram()))
	readOnly := nodetest.Must(os.Open(fmt.Sprintf("/proc/self/fd/%d", memory.Fd())))
	memory.Close()
	install("/copies/overlaid")
	mount := nodetest.Must(unix.OpenTree(unix.AT_FDCWD, "/copies", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC))
	detached := nodetest.Must(os.Open(fmt.Sprintf("/proc/self/fd/%d/overlaid", mount)))
	inMemory, onMount := install("/opt/cni/bin/runc"), install("/opt/cni/bin/overlaid")
	n.sample()
	n.repeat(inMemory, readOnly, "SPIN_EXEC=/proc/self/fd/3")
	n.repeat(onMount, detached, "SPIN_EXEC=/proc/self/fd/3", "SPIN_ROOT=/copies")

	// The rest of their time goes to starting and ending, where there is no main.
	n.Expect(n.await("runc", 50).share("main.main")).To(BeNumerically(">", 0.3))
	n.Expect(n.await("overlaid", 50).share("main.main")).To(BeNumerically(">", 0.3))
	n.Expect(n.openedFiles()).NotTo(ContainElement(Or(HavePrefix("/memfd:"), Equal("/overlaid"))))
}

func TestOfAllContainersOnlyTheKubeletsIsNamed(t *testing.T) {
	n := isolatedNode(t)
	if n == nil {
		return
	}
	pod := nodetest.NewPod("shop", "cart")
	pod.AddLogs("/")
	kubelet := n.start(container("/system", "/app/kubelet"), "/app/kubelet")
	n.start(container("/docker", "/app/docker-app"), "/app/docker-app")
	// This one sees the host's files, as a privileged pod can, and has been taken for a daemon.
	impostor := n.start("", install("/srv/cart"))
	n.join(impostor, n.cgroups.ContainerGroup(pod, pod.ContainerID))
	n.join(n.start("", install("/srv/conmon")), n.cgroups.PodGroup(pod)+"/crio-conmon-"+pod.ContainerID+".scope")
	n.sample(asDaemon(artifact.Kubelet, kubelet), asDaemon(artifact.CRIO, impostor))

	own := n.await("kubelet", 10)
	n.Expect(own.share("main.main")).To(BeNumerically(">", 0.5))
	n.Expect(own[0].Label).To(Equal(map[string][]string{"process": {"kubelet"}, "daemon": {"kubelet"}}))
	own = n.await("conmon", 10)
	n.Expect(own.share("main.main")).To(BeNumerically(">", 0.5))
	n.Expect(own[0].Label).To(Equal(map[string][]string{"process": {"conmon"}, "pod": {"cart"}, "namespace": {"shop"}}))
	n.Expect(n.await("cart", 10)[0].Label).To(Equal(map[string][]string{"process": {"cart"}, "pod": {"cart"}, "namespace": {"shop"}}))
	for _, workload := range []string{"cart", "docker-app"} {
		own = n.await(workload, 10)
		n.Expect(own.share("[workload]")).To(BeNumerically("==", 1))
		n.Expect(own.share("main.")).To(BeZero())
		n.Expect(n.openedFiles()).NotTo(ContainElement(HaveSuffix(workload)))
	}
}

func TestADaemonKeepsItsLabelThroughARestart(t *testing.T) {
	n := isolatedNode(t)
	if n == nil {
		return
	}
	const program = "/app/kubelet"
	first := n.start(container("/old", program), program)
	n.sample(asDaemon(artifact.Kubelet, first))
	namesake := n.start(container("/docker", program), program)
	n.recorder.record(time.Now())
	n.Expect(n.recorder.daemons.of(namesake)).To(BeEmpty())
	for _, pid := range []int{first, namesake} {
		n.Expect(unix.Kill(pid, unix.SIGKILL)).To(Succeed())
		nodetest.Must(unix.Wait4(pid, nil, 0, nil))
	}
	n.recorder.record(time.Now())
	n.recorder.removeTally(n.recorder.tallies[0])
	n.recorder.addTally("")

	n.start(container("/new", program), program)

	own := n.await("kubelet", 20)
	n.Expect(own).To(HaveEach(HaveField("Label", HaveKeyWithValue("daemon", ConsistOf("kubelet")))))
	n.Expect(own.share("main.main")).To(BeNumerically(">", 0.5))
}
