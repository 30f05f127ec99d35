//go:build linux

package proctree

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
)

const runtimeGroup = "/system.slice/containerd.service"

var cart = nodetest.NewPod("shop", "cart")

// madeUp is a /proc of plain files, with the pod cart and a runtime.
type madeUp struct {
	*WithT
	proc    string
	tree    nodetest.Cgroups
	lastPID int
	runtime int
}

func newMadeUp(t *testing.T) *madeUp {
	// The PIDs are above any real one, and so never that of the test.
	m := &madeUp{WithT: NewWithT(t), proc: t.TempDir(), tree: nodetest.Cgroups{Root: t.TempDir(), Version: 2, Systemd: true}, lastPID: 5_000_000}
	m.tree.AddPod(cart, nodetest.Figures{})
	nodetest.Write(m.proc+"/uptime", "1000.00 0.00\n")
	m.runtime = m.start(1, runtimeGroup, "containerd", "/usr/bin/containerd")
	return m
}

func (m *madeUp) start(parent int, group, name string, args ...string) (pid int) {
	m.lastPID++
	dir := folder(m.proc, m.lastPID)
	nodetest.Write(dir+"/stat", fmt.Sprintf("%d (%s) S %d 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 50000 0 0\n", m.lastPID, name, parent))
	nodetest.Write(dir+"/status", fmt.Sprintf("Name:\t%s\nState:\tD (disk sleep)\nPPid:\t%d\nThreads:\t1\n", name, parent))
	nodetest.Write(dir+"/comm", name+"\n")
	nodetest.Write(dir+"/cmdline", strings.Join(args, "\x00")+"\x00")
	nodetest.Write(dir+"/environ", "PASSWORD=hunter2\x00")
	nodetest.Write(dir+"/cgroup", m.tree.Listing(group))
	nodetest.Link(args[0], dir+"/exe")
	m.tree.Set(group, nodetest.Figures{})
	m.tree.Join(group, m.lastPID)
	return m.lastPID
}

func (m *madeUp) take() *Snapshot {
	return Take(m.proc, nodetest.Must(cgroups.Open(m.tree.Root)).Members(m.proc))
}

func (m *madeUp) describe(s *Snapshot) map[int]census.Process {
	changes, byPID := Changes(s, s), map[int]census.Process{}
	s.Describe(changes, []int{m.runtime})
	for _, p := range changes {
		byPID[p.PID] = p
	}
	return byPID
}

// jam makes reading a process's file wait until the test ends, as it does while the kernel holds a lock.
func (m *madeUp) jam(t *testing.T, pid int, file string) {
	name := folder(m.proc, pid) + "/" + file
	nodetest.Check(os.Remove(name))
	nodetest.Check(unix.Mkfifo(name, 0o600))
	writer := nodetest.Must(os.OpenFile(name, os.O_RDWR, 0))
	t.Cleanup(func() { writer.Close() })
}

func TestRolesAndWhomToolsWorkFor(t *testing.T) {
	m := newMadeUp(t)
	app := m.tree.ContainerGroup(cart, cart.ContainerID)
	shim := m.start(1, runtimeGroup, "containerd-shim", "/bin/containerd-shim-runc-v2", "-id", cart.SandboxID)
	runc := m.start(shim, runtimeGroup, "runc", "/bin/runc", "create", "--bundle", "/run/bundle", "new")
	nodetest.Write(folder(m.proc, runc)+"/root/run/bundle/config.json",
		fmt.Sprintf(`{"process": {"env": ["A=hunter2"]}, "linux": {"cgroupsPath": "/kubepods/pod%s/new"}}`, cart.UID))
	runcInit := m.start(runc, app, "runc:[2:INIT]", "/bin/runc", "init")
	plugin := m.start(m.runtime, runtimeGroup, "ptp", "/opt/cni/bin/ptp")
	nodetest.Write(folder(m.proc, plugin)+"/environ", "A=hunter2\x00CNI_COMMAND=ADD\x00CNI_ARGS=K8S_POD_NAME=cart;K8S_POD_UID="+cart.UID+"\x00")
	delegate := m.start(plugin, runtimeGroup, "host-local", "/bin/dash", "/opt/cni/bin/host-local")

	workload := m.start(shim, app, "a) Z 1 (b", "/app", "hunter2")
	ofWorkload := m.start(workload, app, "containerd-shim", "/containerd-shim", "hunter2")
	ofDocker := m.start(shim, "/docker/other", "nginx", "/nginx", "hunter2")
	login := m.start(1, "/user.slice", "mysql", "/bin/mysql", "hunter2")
	// This one starts the workload between the snapshot and the reading of its command line.
	starting := m.start(runc, runtimeGroup, "runc", "/app", "hunter2")
	nodetest.Write(folder(m.proc, starting)+"/cgroup", m.tree.Listing(app))

	got := m.describe(m.take())
	for pid, want := range map[int]census.Process{
		m.runtime: {Role: census.RoleDaemon, Command: &census.Command{Program: "/usr/bin/containerd"}},
		shim:      {Role: census.RoleShim, Command: &census.Command{Program: "/bin/containerd-shim-runc-v2", Args: []string{"-id", cart.SandboxID}, ForPodUID: cart.UID}},
		runc:      {Role: census.RoleTool, Command: &census.Command{Program: "/bin/runc", Args: []string{"create", "--bundle", "/run/bundle", "new"}, ForPodUID: cart.UID}},
		runcInit:  {Role: census.RoleTool, Command: &census.Command{Program: "/bin/runc", Args: []string{"init"}, ForPodUID: cart.UID}},
		plugin:    {Role: census.RoleTool, Command: &census.Command{Program: "/opt/cni/bin/ptp", CNI: "ADD", ForPodUID: cart.UID}},
		delegate:  {Role: census.RoleTool, Command: &census.Command{Program: "/opt/cni/bin/host-local", CNI: "ADD", ForPodUID: cart.UID}},
		starting:  {Role: census.RoleTool, Command: &census.Command{ForPodUID: cart.UID}},
		workload:  {}, ofWorkload: {}, ofDocker: {}, login: {},
	} {
		m.Expect(got[pid]).To(And(HaveField("PID", pid), HaveField("Role", want.Role), HaveField("Command", want.Command)), got[pid].Name)
	}
	m.Expect(got[workload]).To(And(
		HaveField("Name", "a) Z 1 (b"), HaveField("State", "S"), HaveField("Parent", shim), HaveField("AgeSeconds", 500.0),
		HaveField("PodUID", cart.UID), HaveField("ContainerID", cart.ContainerID), HaveField("Cgroup", "")))
	m.Expect(got[login].Cgroup).To(Equal("/user.slice"))
	m.Expect(json.Marshal(got)).NotTo(ContainSubstring("hunter2"))
}

func TestOnlyTheFirstOfAPoolOfWorkersIsAskedForItsDescriptors(t *testing.T) {
	m := newMadeUp(t)
	app := m.tree.ContainerGroup(cart, cart.ContainerID)
	start := func(group, name, target string) int {
		pid := m.start(1, group, name, "/"+name)
		for fd := range firstOwn {
			nodetest.Link("/dev/null", fmt.Sprint(folder(m.proc, pid), "/fd/", fd))
		}
		nodetest.Link(target, folder(m.proc, pid)+"/fd/3")
		return pid
	}
	holding := func(inode uint32) Descriptors { return Descriptors{Sockets: []Socket{{FD: 3, Inode: inode}}} }
	first, second := start(app, "worker", "socket:[1]"), start(app, "worker", "socket:[2]")
	want := map[int]Descriptors{
		first: holding(1), second: holding(1), start(app, "another", "socket:[3]"): holding(3),
		start("/user.slice", "worker", "socket:[4]"): holding(4), start("/user.slice", "worker", "socket:[5]"): holding(5),
		start(app, "tail", "anon_inode:inotify"): {Inotify: []int{3}}, start(app, "tail", "anon_inode:inotify"): {Inotify: []int{3}},
	}
	s := m.take()
	for _, p := range s.Processes {
		p.Files = len(nodetest.Must(filepath.Glob(s.File(p.PID, "fd/*")))) // Only in /proc is a folder's size its count.
	}
	likely, _ := s.LikelyDescriptors()
	m.Expect(likely).To(Equal(want))
	all, _ := s.AllDescriptors()
	m.Expect(all[second]).To(Equal(holding(2)))
}

func TestAPodsIOIsReadFromItsProcessesOnlyWhereItsGroupsCountNone(t *testing.T) {
	m := newMadeUp(t)
	inPod := m.start(1, m.tree.ContainerGroup(cart, cart.ContainerID), "app", "/app")
	for _, pid := range []int{inPod, m.runtime} {
		nodetest.Write(folder(m.proc, pid)+"/io", "rchar: 9\nread_bytes: 1\nwrite_bytes: 2\n")
	}
	read := func() []int64 { s := m.take(); return []int64{s.Find(inPod).ioBytes, s.Find(m.runtime).ioBytes} }
	m.Expect(read()).To(Equal([]int64{0, 3}))
	nodetest.Write(m.tree.Root+m.tree.PodsGroup()+"/cgroup.subtree_control", "cpu memory\n")
	m.Expect(read()).To(Equal([]int64{3, 3}))
}

func TestAReadThatNeverReturnsIsEvidence(t *testing.T) {
	m := newMadeUp(t)
	m.lastPID += 1000 // A read that is stuck is remembered by its PID, so no other test may use these.
	locked, starting := m.start(m.runtime, runtimeGroup, "mount", "/bin/mount"), m.start(1, "/user.slice", "backup", "/bin/backup")
	healthy := m.start(m.runtime, runtimeGroup, "iptables", "/sbin/iptables", "-w")
	m.jam(t, locked, "cmdline")
	m.jam(t, starting, "stat")
	nodetest.Write(folder(m.proc, starting)+"/wchan", "nfs_wait_on_request")

	s := m.take()
	got := m.describe(s)
	m.Expect(s.Incomplete).To(ConsistOf(ContainSubstring("such as %d, could not be read", starting)))
	m.Expect(got[starting]).To(And(HaveField("Name", "backup"), HaveField("State", "D"), HaveField("WaitsIn", "nfs_wait_on_request")))
	m.Expect(got[locked].Command).To(Equal(&census.Command{Unreadable: true}))
	m.Expect(got[healthy].Command.Args).To(ConsistOf("-w"))
}

func TestADaemonIsFollowedThroughItsRestarts(t *testing.T) {
	m := newMadeUp(t)
	m.start(1, "/system.slice/docker.service", "containerd", "/usr/bin/containerd")
	lives := Follow(m.take(), m.runtime, []string{"containerd"}, nil)
	end := func(pid int) { nodetest.Check(os.RemoveAll(folder(m.proc, pid))) }

	end(m.runtime)
	m.start(1, m.tree.ContainerGroup(cart, cart.ContainerID), "containerd", "/usr/bin/containerd")
	lives.Sample()
	m.Expect(lives.PID()).To(BeZero(), "Neither Docker's containerd nor a pod's takes its place.")

	second := m.start(1, runtimeGroup, "containerd", "/usr/bin/containerd")
	lives.Sample()
	m.Expect(lives.PID()).To(Equal(second))

	end(second)
	third := m.start(1, runtimeGroup, "containerd", "/usr/bin/containerd")
	lives.End(m.take())
	m.Expect([]int{lives.PID(), lives.Count}).To(Equal([]int{third, 3}))
}

func TestTheLimitOnProcesses(t *testing.T) {
	if !nodetest.Isolate(t) { // So many files are quick only in memory.
		return
	}
	m := newMadeUp(t)
	for pid := range census.MaxProcesses {
		nodetest.Check(os.Symlink(folder(".", m.runtime), folder(m.proc, 1000+pid)))
	}
	s := Take(m.proc, nil)
	m.Expect(s.Processes).To(HaveLen(census.MaxProcesses))
	m.Expect(slices.IsSortedFunc(s.Processes, func(a, b *Process) int { return a.PID - b.PID })).To(BeTrue())
	m.Expect(s.Incomplete).To(ConsistOf("only the first 65536 of 65537 processes were read"))
}
