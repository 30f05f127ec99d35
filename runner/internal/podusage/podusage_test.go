//go:build linux

package podusage

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
)

const kubeletGroup = "/system.slice/kubelet.service"

var (
	cart, job, runner = nodetest.NewPod("shop", "cart"), nodetest.NewPod("batch", "job"), nodetest.NewPod("nodeobs", "runner")
	daemons           = map[artifact.Daemon]int{artifact.Kubelet: 5_000_000}
)

// node has the pods cart and runner, and a kubelet.
type node struct {
	*WithT
	nodetest.Cgroups
	host host.Host
}

func inEachLayout(t *testing.T, test func(*node)) {
	for name, tree := range nodetest.CgroupLayouts() {
		t.Run(name, func(t *testing.T) {
			tree.Root = t.TempDir()
			n := &node{NewWithT(t), tree, host.Host{Root: t.TempDir(), Proc: t.TempDir()}}
			n.add(cart, nodetest.Figures{CPU: time.Hour})
			n.add(runner, nodetest.Figures{})
			n.Join(n.ContainerGroup(runner, runner.ContainerID), os.Getpid())
			n.Set(kubeletGroup, nodetest.Figures{CPU: time.Minute})
			n.Join(kubeletGroup, daemons[artifact.Kubelet])
			test(n)
		})
	}
}

func (n *node) add(p nodetest.Pod, f nodetest.Figures) {
	n.AddPod(p, f)
	p.AddLogs(n.host.Root)
}

// watch returns the census of a window in which there is a sample after each change.
func (n *node) watch(changes ...func()) *census.Pods {
	fs := nodetest.Must(cgroups.Open(n.Root))
	w := Open(n.host, fs, fs.Members(n.host.Proc), daemons)
	for _, change := range changes {
		change()
		w.Sample()
	}
	return w.End(proctree.Take(n.host.Proc, fs.Members(n.host.Proc)), nil, daemons)
}

func podOf(file *census.Pods, p nodetest.Pod) census.Pod {
	for _, found := range file.Pods {
		if found.UID == p.UID {
			return found
		}
	}
	return census.Pod{}
}

func TestAPodIsNamedAndMeasuredWithNoDaemon(t *testing.T) {
	inEachLayout(t, func(n *node) {
		file := n.watch(func() {
			n.AddPod(cart, nodetest.Figures{CPU: time.Hour + 3*time.Second})
			n.Set(kubeletGroup, nodetest.Figures{CPU: time.Minute + time.Second})
			nodetest.Append(cart.Log(n.host.Root), strings.Repeat("x", 4096))
		})
		n.Expect(file.Incomplete).To(BeEmpty())
		n.Expect(podOf(file, cart)).To(And(
			HaveField("Namespace", "shop"), HaveField("Name", "cart"), HaveField("CPUSeconds", 3.0), HaveField("Runner", false),
			HaveField("LogBytes", map[string]int64{"app": 4096}), HaveField("Appeared", BeZero()), HaveField("Vanished", BeZero()),
			HaveField("Containers", ConsistOf(
				And(HaveField("ID", cart.ContainerID), HaveField("Name", "app"), HaveField("CPUSeconds", 3.0)),
				And(HaveField("ID", cart.SandboxID), HaveField("Name", ""))))))
		n.Expect(podOf(file, runner).Runner).To(BeTrue())
		n.Expect(file.Groups).To(ContainElements(
			And(HaveField("Path", kubeletGroup), HaveField("Daemons", ConsistOf(artifact.Kubelet)), HaveField("CPUSeconds", 1.0)),
			And(HaveField("Path", n.PodsGroup()), HaveField("HoldsPods", true))))
	})
}

func TestAFrozenSandboxShows(t *testing.T) {
	inEachLayout(t, func(n *node) {
		n.Set(n.ContainerGroup(cart, cart.SandboxID), nodetest.Figures{Frozen: true})
		n.Expect(podOf(n.watch(), cart).Containers).To(ConsistOf(HaveField("Frozen", false), And(HaveField("ID", cart.SandboxID), HaveField("Frozen", true))))
	})
}

func TestAPodThatComesAndGoesWithinTheWindowKeepsItsName(t *testing.T) {
	inEachLayout(t, func(n *node) {
		file := n.watch(func() { n.add(job, nodetest.Figures{}) }, func() {
			n.Remove(n.PodGroup(job))
			nodetest.Check(os.RemoveAll(filepath.Dir(filepath.Dir(job.Log(n.host.Root)))))
		})
		n.Expect(podOf(file, job)).To(And(HaveField("Name", "job"), HaveField("Appeared", Not(BeZero())), HaveField("Vanished", Not(BeZero()))))
	})
}

func TestAnOOMKillOutlivesItsContainer(t *testing.T) {
	inEachLayout(t, func(n *node) {
		app := n.ContainerGroup(cart, cart.ContainerID)
		file := n.watch(func() {
			nodetest.Write(n.host.Proc+"/vmstat", "oom_kill 2\n")
			n.Set(app, nodetest.Figures{CPU: time.Hour, OOMKills: 2})
			if n.Version == 2 { // Only that counts it in the groups above too.
				n.Set(n.PodGroup(cart), nodetest.Figures{CPU: time.Hour, OOMKills: 2})
			}
		}, func() { n.Remove(app) })
		n.Expect([]int64{podOf(file, cart).OOMKills, file.Node.OOMKills, file.Machine.OOMKills}).To(HaveEach(BeEquivalentTo(2)))
	})
}

func TestTheMachinesFigures(t *testing.T) {
	proc := t.TempDir()
	read := func(idle, stolen, forks, available, waited int) machine {
		nodetest.Write(proc+"/stat", fmt.Sprintf("cpu  1 1 1 %d 50 1 1 %d 0 0\ncpu0 1\ncpu1 1\nctxt 5\nprocesses %d\n", idle, stolen, forks))
		nodetest.Write(proc+"/meminfo", fmt.Sprintf("MemTotal:        1000 kB\nMemFree:  1 kB\nMemAvailable:     %d kB\n", available))
		nodetest.Write(proc+"/pressure/io", fmt.Sprintf("some avg10=0.00 avg60=0.00 avg300=0.00 total=%d\n", waited))
		return readMachine(proc)
	}
	first := read(1000, 10, 500, 400, 0)
	NewWithT(t).Expect(read(1250, 60, 530, 300, 1_500_000).since(first)).To(Equal(census.Machine{
		CPUs: 2, IdleSeconds: 2.5, StolenSeconds: 0.5, Forks: 30,
		Memory: census.Level{Now: 700 << 10, Growth: 100 << 10, Limit: 1000 << 10}, Waits: &census.Waits{IO: 1.5},
	}))
}
