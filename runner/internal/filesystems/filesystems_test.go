//go:build linux

package filesystems

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/mounts"
	"github.com/nodeobs/node-observability-operator/runner/internal/survey"
)

var cart = nodetest.NewPod("shop", "cart")

// watch returns the census of an isolated test's own mounts, over a window in which act runs.
func watch(t *testing.T, thorough bool, act func()) *census.FileSystems {
	node := host.Host{Root: "/", Proc: "/proc"}
	s := survey.Open(node, 0)
	w := nodetest.Must(Open(t.Context(), node, s.Opening, FoldersOf(node, map[artifact.Daemon]int{artifact.Containerd: 0}), Depth{Thorough: thorough}))
	act()
	return w.End(t.Context(), s.Closing())
}

func at(file *census.FileSystems, path string) census.FileSystem {
	return file.FileSystems[slices.IndexFunc(file.FileSystems, func(fs census.FileSystem) bool { return fs.Path == path })]
}

func makeFiles(folder string, count int) {
	for i := range count {
		nodetest.Write(fmt.Sprint(folder, "/", i), "")
	}
}

func TestWhoFillsAFileSystem(t *testing.T) {
	if !nodetest.Isolate(t) {
		return
	}
	g, mebibyte := NewWithT(t), strings.Repeat("x", 1<<20)
	nodetest.Mount("tmpfs", "/var/lib/kubelet", "nr_inodes=1000")
	volume := "/var/lib/kubelet/pods/" + cart.UID + "/volumes/kubernetes.io~empty-dir/cache"
	makeFiles(volume+"/tenants-name", 900)

	nodetest.Mount("tmpfs", "/var/log", "size=10m")
	cart.AddLogs("/")
	nodetest.Write("/var/log/audit/old/1.log", mebibyte+mebibyte)
	nodetest.Check(os.Link("/var/log/audit/old/1.log", "/var/log/audit/old/2.log"))
	nodetest.Link("/var/lib/kubelet", "/var/log/audit/link")
	deleted := nodetest.Must(os.Create("/var/log/deleted"))
	defer deleted.Close()
	nodetest.Check(os.Remove(deleted.Name()))

	nodetest.Mount("tmpfs", "/mnt/unused", "size=1m")
	nodetest.Write("/mnt/unused/full", mebibyte)

	file := watch(t, false, func() { nodetest.Must(deleted.WriteString(strings.Repeat(mebibyte, 7))) })

	g.Expect(file.Incomplete).To(BeEmpty())
	g.Expect(file.FileSystems).To(ConsistOf(HaveField("Path", "/"), HaveField("Path", "/var/lib/kubelet"), HaveField("Path", "/var/log")))
	kubelet, logs := at(file, "/var/lib/kubelet"), at(file, "/var/log")
	g.Expect(kubelet.Inodes.Fullness()).To(BeNumerically("~", 0.9, 0.02))
	g.Expect(kubelet.Holders[0]).To(Equal(census.Holder{PodUID: cart.UID, Path: volume, Count: census.Level{Now: 901}}))
	g.Expect(logs.Holds).To(ConsistOf("/var/log/pods"))
	g.Expect(logs.Bytes).To(And(HaveField("Growth", BeEquivalentTo(7<<20)), HaveField("Limit", BeEquivalentTo(10<<20))))
	g.Expect(logs.Holders[:2]).To(Equal([]census.Holder{
		{PID: os.Getpid(), Count: census.Level{Now: 1}, Bytes: 7 << 20},
		{Path: "/var/log/audit/old", Count: census.Level{Now: 4}, Bytes: 2 << 20},
	}))
}

func TestOnlyACensusByNameCountsFilesWhereThereIsRoom(t *testing.T) {
	if !nodetest.Isolate(t) {
		return
	}
	g := NewWithT(t)
	makeFiles("/var/lib/kubelet/pods/"+cart.UID+"/volumes/kubernetes.io~empty-dir/cache", 2*firstLook)
	g.Expect(at(watch(t, false, func() {}), "/").Holders).To(BeEmpty())
	g.Expect(at(watch(t, true, func() {}), "/").Holders).To(ConsistOf(And(HaveField("PodUID", cart.UID), HaveField("Count.Now", BeEquivalentTo(2*firstLook)))))
}

func TestMountsThatChangeWithinTheWindow(t *testing.T) {
	if !nodetest.Isolate(t) {
		return
	}
	g, volume := NewWithT(t), "/var/lib/kubelet/pods/"+cart.UID+"/volumes/kubernetes.io~csi/data"
	nodetest.Mount("tmpfs", "/data", "")
	nodetest.Link("/data", "/var/lib/containerd")
	nodetest.Mount("tmpfs", volume, "")
	g.Expect(at(watch(t, false, func() {}), volume).PodUID).To(Equal(cart.UID))

	file := watch(t, false, func() {
		nodetest.Check(unix.Mount("", "/data", "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
		nodetest.Check(unix.Unmount(volume, 0))
	})
	g.Expect(at(file, "/data")).To(And(HaveField("ReadOnly", true), HaveField("Holds", ConsistOf("/var/lib/containerd"))))
	g.Expect(file.FileSystems).NotTo(ContainElement(HaveField("Path", volume)))
}

func TestADevicesWork(t *testing.T) {
	earlier := parseDisks("   8       1 sda1 100 0 0 4294967000 100 0 0 0 0 1000 0\n")
	later := parseDisks("   8       1 sda1 110 0 2 204 130 0 6 1000 3 3500 0\nnonsense\n") // Its time of reading has wrapped around.
	want := &census.Device{Name: "sda1", Operations: 40, Bytes: 4096, WaitSeconds: 1.5, BusySeconds: 2.5, InFlight: 3}
	g := NewWithT(t)
	g.Expect(later.since(earlier, &mounts.Mount{Device: unix.Mkdev(8, 1)})).To(Equal(want))
	g.Expect(later.since(earlier, &mounts.Mount{Device: unix.Mkdev(0, 30), Type: "btrfs", Source: "/dev/sda1"})).To(Equal(want))
	g.Expect(later.since(earlier, &mounts.Mount{Device: unix.Mkdev(0, 31), Source: "tmpfs"})).To(BeNil())
}

func TestAVolumeIsSuspendedOnlyIfItWasAtBothReadings(t *testing.T) {
	root := t.TempDir()
	read := func(suspended string) disks {
		nodetest.Write(root+"/proc/diskstats", " 254 0 dm-0 1 0 0 0 1 0 0 0 0 0 0\n")
		nodetest.Write(root+"/sys/block/dm-0/dm/name", "vg-root\n")
		nodetest.Write(root+"/sys/block/dm-0/dm/suspended", suspended+"\n")
		return readDisks(root+"/proc", root)
	}
	g, mount := NewWithT(t), &mounts.Mount{Device: unix.Mkdev(254, 0)}
	g.Expect(read("1").since(read("1"), mount)).To(Equal(&census.Device{Name: "dm-0", Volume: "vg-root", Suspended: true}))
	g.Expect(read("1").since(read("0"), mount).Suspended).To(BeFalse())
}

func TestAMountsSourceLosesItsPassword(t *testing.T) {
	for source, want := range map[string]string{"https://me:p@ss@dav.example/share": "https://dav.example/share", "server:/export": "server:/export"} {
		if got := withoutPassword(source); got != want {
			t.Errorf("%s becomes %s, want %s", source, got, want)
		}
	}
}
