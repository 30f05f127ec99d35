//go:build linux

package cgroups

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
)

var cart = nodetest.NewPod("shop", "cart")

// These PIDs are above any real one, and so never that of the test.
const inPod, outside = 5_000_001, 5_000_002

func inEachLayout(t *testing.T, test func(*WithT, nodetest.Cgroups)) {
	for name, tree := range nodetest.CgroupLayouts() {
		t.Run(name, func(t *testing.T) {
			tree.Root = t.TempDir()
			tree.Set("/", nodetest.Figures{ReadBytes: 1 << 20})
			test(NewWithT(t), tree)
		})
	}
}

func TestAGroupsUsageIsTheSameInEachLayout(t *testing.T) {
	inEachLayout(t, func(g *WithT, tree nodetest.Cgroups) {
		fs, group := nodetest.Must(Open(tree.Root)), tree.PodGroup(cart)
		tree.Set(group, nodetest.Figures{
			CPU: time.Hour, Throttled: time.Minute, Periods: 1000, ThrottledPeriods: 100, CPURequest: 500, CPULimit: 1500,
			Memory: 5000, Inactive: 1000, OOMKills: 1, ReadBytes: 4096, Tasks: 10, RefusedForks: 1, CPUWait: time.Second, Frozen: true,
		})
		first := fs.ReadFirst(group)
		tree.Set(group, nodetest.Figures{
			CPU: time.Hour + 2500*time.Millisecond, Throttled: time.Minute + time.Second, Periods: 1100, ThrottledPeriods: 140, CPURequest: 500, CPULimit: 1500,
			Memory: 9000, Inactive: 2000, MemoryLimit: 10_000, OOMKills: 3, ReadBytes: 8192, WrittenBytes: 8192,
			Tasks: 8, TaskLimit: 20, RefusedForks: 6, CPUWait: 4 * time.Second, Frozen: true,
		})
		want := census.Usage{
			CPUSeconds: 2.5, CPURequest: 0.5, CPULimit: 1.5, Periods: 100, ThrottledPeriods: 40, ThrottledSeconds: 1,
			Memory: census.Level{Now: 7000, Growth: 3000, Limit: 10_000}, OOMKills: 2, IOBytes: 12288, IOOperations: 3,
			Tasks: census.Level{Now: 8, Growth: -2, Limit: 20}, RefusedForks: 5, Frozen: true,
		}
		if tree.Version == 2 {
			want.Waits, want.CPURequest = &census.Waits{CPU: 3}, 0.488 // A weight is coarser than shares.
		}
		g.Expect(fs.Version).To(Equal(tree.Version))
		g.Expect(fs.Read(group).Since(first)).To(Equal(want))

		// It is made anew with no limits, and so is not frozen at both readings either.
		tree.Set(group, nodetest.Figures{CPU: time.Second})
		anew := fs.Read(group).Since(first)
		anew.Waits = nil
		g.Expect(anew).To(Equal(census.Usage{CPUSeconds: 1}))

		tree.Remove(group)
		g.Expect(fs.Read(group).Found).To(BeFalse())
	})
}

func TestPodsAndUnitsAreFoundInEachLayout(t *testing.T) {
	inEachLayout(t, func(g *WithT, tree nodetest.Cgroups) {
		const static = "0123456789abcdef0123456789abcdef"
		guaranteed := "/kubepods/pod" + static
		if tree.Systemd {
			guaranteed = "/kubepods.slice/kubepods-pod" + static + ".slice"
		}
		app := tree.ContainerGroup(cart, cart.ContainerID)
		nested := app + "/kubepods/pod" + strings.Repeat("f", 32) // This container runs a cluster of its own.
		tree.AddPod(cart, nodetest.Figures{})
		for _, group := range []string{guaranteed, nested, "/system.slice/sshd.service", "/system.slice/boot.mount"} {
			tree.Set(group, nodetest.Figures{})
		}
		tree.Join(nested, inPod)
		tree.Join("/system.slice/sshd.service", outside)

		fs := nodetest.Must(Open(tree.Root))
		g.Expect(fs.PodsGroup()).To(Equal(tree.PodsGroup()))
		g.Expect(fs.Pods(tree.PodsGroup())).To(Equal(map[string]string{cart.UID: tree.PodGroup(cart), static: guaranteed}))
		g.Expect(fs.Containers(tree.PodGroup(cart))).To(And(HaveLen(2), HaveKeyWithValue(cart.ContainerID, app)))
		g.Expect(fs.Units(tree.PodsGroup(), 100)).To(ConsistOf(tree.PodsGroup(), "/system.slice", "/system.slice/sshd.service"))

		members := fs.Members(t.TempDir())
		g.Expect(members.Owner(members.GroupOf(inPod))).To(Equal(Owner{cart.UID, cart.ContainerID}))
		g.Expect(members.Owner(members.GroupOf(outside))).To(BeZero())
		g.Expect(members.GroupsAround(outside)).To(Equal([]string{"/system.slice", "/system.slice/sshd.service"}))
	})
}

func TestTheOwnersOfGroupsAsDistributionsNameThem(t *testing.T) {
	uid, id := strings.ReplaceAll(cart.UID, "-", "_"), cart.ContainerID
	const kind = "/kubelet.slice/kubelet-kubepods.slice"
	for _, test := range []struct {
		pods, below string
		want        Owner
	}{
		{"/kubepods.slice", "/kubepods-besteffort.slice/kubepods-besteffort-pod" + uid + ".slice/crio-" + id + ".scope/container", Owner{cart.UID, id}},
		{"/kubepods.slice", "/kubepods-pod" + uid + ".slice/crio-conmon-" + id + ".scope", Owner{PodUID: cart.UID}},
		{"/kubepods", "/pod" + cart.UID + "/crio-" + id, Owner{cart.UID, id}},
		{kind, "/kubelet-kubepods-pod" + uid + ".slice/cri-containerd-" + id + ".scope", Owner{cart.UID, id}},
		{"/kubepods", "/burstable", Owner{}},
		{"/kubepods", "-other/pod" + cart.UID, Owner{}},
		{"", "/docker/" + id, Owner{}},
	} {
		if got := OwnerOf(test.pods+test.below, test.pods); got != test.want {
			t.Errorf("%s belongs to %+v, want %+v", test.pods+test.below, got, test.want)
		}
	}
}

// The runner's pod has a cgroup namespace on version 2, so /proc shows it paths that are relative to its own group.
func TestANewProcessIsPlacedFromAnyCgroupNamespace(t *testing.T) {
	inEachLayout(t, func(g *WithT, tree nodetest.Cgroups) {
		own := tree.ContainerGroup(cart, cart.ContainerID)
		tree.AddPod(cart, nodetest.Figures{})
		tree.Join(own, os.Getpid())
		for ownListed, otherListed := range map[string]string{
			own:             "/system.slice",
			"/":             "/../../../../system.slice",
			"/node-1" + own: "/node-1/system.slice",
		} {
			proc := t.TempDir()
			nodetest.Write(fmt.Sprint(proc, "/", os.Getpid(), "/cgroup"), tree.Listing(ownListed))
			nodetest.Write(fmt.Sprint(proc, "/", outside, "/cgroup"), tree.Listing(otherListed))
			g.Expect(nodetest.Must(Open(tree.Root)).Members(proc).GroupOf(outside)).To(Equal("/system.slice"), "from %s", ownListed)
		}
	})
}

func TestOnlyAProcessInAPodIsReleased(t *testing.T) {
	inEachLayout(t, func(g *WithT, tree nodetest.Cgroups) {
		proc := t.TempDir()
		tree.AddPod(cart, nodetest.Figures{})
		tree.Set("/init.scope", nodetest.Figures{})
		nodetest.Write(proc+"/1/cgroup", tree.Listing("/init.scope"))
		nodetest.Write(fmt.Sprint(proc, "/", inPod, "/cgroup"), tree.Listing(tree.ContainerGroup(cart, cart.ContainerID)))
		nodetest.Write(fmt.Sprint(proc, "/", outside, "/cgroup"), tree.Listing("/"))
		fs := nodetest.Must(Open(tree.Root))

		g.Expect(fs.Members(proc).Release(inPod)).To(Succeed())
		g.Expect(fs.Members(proc).Release(outside)).To(Succeed())
		g.Expect(fs.Members(proc).byPID).To(Equal(map[int]string{inPod: "/init.scope"}))
	})
}

func TestANodeWithoutCgroups(t *testing.T) {
	NewWithT(t).Expect(Open(t.TempDir())).Error().To(MatchError(ContainSubstring("no cgroups are mounted")))
}

func TestIOThroughAVolumeCountsOnce(t *testing.T) {
	sys := t.TempDir()
	nodetest.Write(sys+"/block/dm-0/dev", "253:0\n")
	nodetest.Write(sys+"/block/vda/dev", "254:0\n")
	nodetest.Write(sys+"/fs/cgroup/cgroup.controllers", "io\n")
	nodetest.Write(sys+"/fs/cgroup/pod/io.stat", "253:0 rbytes=10 wbytes=20 rios=1 wios=1\n253:0 254:0 rbytes=10 wbytes=20 rios=1 wios=2\n")
	counters := nodetest.Must(Open(sys + "/fs/cgroup")).Read("/pod")
	NewWithT(t).Expect(counters).To(And(HaveField("IOBytes", BeEquivalentTo(30)), HaveField("IOOperations", BeEquivalentTo(3))))
}
