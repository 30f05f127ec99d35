//go:build linux

package tables

import (
	"fmt"
	"os"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/survey"
)

func TestWhoHoldsMostOfEachTable(t *testing.T) {
	if !nodetest.Isolate(t) {
		return
	}
	g, cart := NewWithT(t), nodetest.NewPod("shop", "cart")
	tree := nodetest.Cgroups{Root: "/sys/fs/cgroup", Version: 2}
	tree.AddPod(cart, nodetest.Figures{})
	tree.Join(tree.ContainerGroup(cart, cart.ContainerID), os.Getpid())
	leak := func(folder string, from, to int) {
		for i := from; i < to; i++ {
			point := fmt.Sprint(folder, "/", i, "/mount")
			nodetest.Check(os.MkdirAll(point, 0o755))
			nodetest.Check(unix.Mount(point, point, "", unix.MS_BIND, ""))
		}
	}
	nodetest.Mount("tmpfs", "/var/lib/csi", "")
	for i := range 80 { // A bind looks through all mounts on its source, so they are spread out.
		volumes := fmt.Sprint("/var/lib/csi/", i)
		nodetest.Mount("tmpfs", volumes, "")
		leak(volumes, 0, 99)
	}

	s := survey.Open(host.Host{Root: "/", Proc: "/proc"}, 0)
	w := Open("/proc", s.Opening, true)
	leak("/var/lib/csi/0", 100, 120)
	leak("/var/lib/kubelet/pods/"+cart.UID, 0, 30)
	for i := range 40 {
		tree.Set(fmt.Sprint("/system.slice/run-", i, ".scope"), nodetest.Figures{})
		nodetest.Must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0))
	}
	inotify := nodetest.Must(unix.InotifyInit())
	for i := range 50 {
		nodetest.Must(unix.InotifyAddWatch(inotify, fmt.Sprint("/var/lib/csi/", i), unix.IN_CREATE))
	}
	file := w.End(s.Closing())

	g.Expect(file.Incomplete).To(BeEmpty())
	table := func(name census.TableName) census.Table {
		return file.Tables[slices.IndexFunc(file.Tables, func(t census.Table) bool { return t.Name == name })]
	}
	self := func(count int64) census.Holder {
		return census.Holder{PodUID: cart.UID, PID: os.Getpid(), Count: census.Level{Now: count}}
	}
	g.Expect(table(census.Mounts).Holders[:2]).To(Equal([]census.Holder{
		{Path: "/var/lib/csi", Count: census.Level{Now: 8021, Growth: 20}}, {PodUID: cart.UID, Count: census.Level{Now: 30, Growth: 30}},
	}))
	g.Expect(table(census.Cgroups).Holders[0]).To(Equal(census.Holder{Path: "/system.slice", Count: census.Level{Now: 41, Growth: 41}}))
	g.Expect(table(census.Sockets).Holders).To(ConsistOf(self(80)))
	g.Expect(table(census.InotifyInstances).Holders).To(ConsistOf(self(1)))
	g.Expect(table(census.InotifyWatches).Holders).To(ConsistOf(self(50)))
	g.Expect(table(census.OpenFiles).Holders).To(ConsistOf(HaveField("Count.Growth", BeNumerically(">=", 81))))
	g.Expect(table(census.Tasks).Holders).To(ConsistOf(And(HaveField("PodUID", cart.UID), HaveField("PID", 0))))
	for _, name := range []census.TableName{census.Tasks, census.OpenFiles, census.Mounts, census.InotifyInstances, census.InotifyWatches} {
		g.Expect(table(name).Used.Fullness()).To(And(BeNumerically(">", 0), BeNumerically("<", 1)), "%s has no limit", name)
	}
}
