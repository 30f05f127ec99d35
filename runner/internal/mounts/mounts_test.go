//go:build linux

package mounts

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/nodetest"
)

const table = `20 1 8:1 / / rw,relatime - ext4 /dev/sda1 rw
21 20 8:2 / /var/lib/kubelet rw - xfs /dev/sda2 rw
22 20 8:3 / /var rw - ext4 /dev/sda3 rw,emergency_ro
23 20 0:40 / /mnt/my\040share rw shared:1 - nfs4 server:/export rw
24 23 0:41 / /mnt/my\040share/cache rw - tmpfs tmpfs rw
25 20 0:42 / /run rw - tmpfs first rw
26 25 0:43 / /run ro,nosuid - tmpfs second rw
27 20 0:44 / /rootfs rw - overlay overlay rw,lowerdir=/a:/b,upperdir=/snapshots/7/fs,workdir=/w
28 20 0:45 / /s3 rw - fuse.s3fs s3fs rw
`

func TestFindFollowsAPathAsTheKernelDoes(t *testing.T) {
	g, parsed := NewWithT(t), nodetest.Must(Parse(strings.NewReader(table)))
	for path, want := range map[string]struct {
		source              string
		readOnly, viaServer bool
	}{
		"/":                     {source: "/dev/sda1"},
		"/variable":             {source: "/dev/sda1"},
		"/var/lib/kubelet/pods": {source: "/dev/sda3", readOnly: true}, // The later mount of /var hides the kubelet's.
		"/run/containerd":       {source: "second", readOnly: true},
		"/mnt/my share/cache/x": {source: "tmpfs", viaServer: true},
		"/s3":                   {source: "s3fs", viaServer: true},
	} {
		m, viaServer := parsed.Find(path)
		g.Expect([]any{m.Source, m.ReadOnly, viaServer}).To(Equal([]any{want.source, want.readOnly, want.viaServer}), path)
	}
	overlay, _ := parsed.Find("/rootfs")
	g.Expect(overlay.Upper).To(Equal("/snapshots/7/fs"))
}

func TestWhoseMountItIs(t *testing.T) {
	cart := nodetest.NewPod("shop", "cart")
	for path, want := range map[string]string{
		"/var/lib/kubelet/pods/" + cart.UID + "/volumes/kubernetes.io~nfs/data": cart.UID,
		"/run/containerd/k8s.io/" + cart.ContainerID + "/rootfs":                cart.UID,
		"/run/containerd/k8s.io/" + cart.SandboxID + "0/rootfs":                 "",
		"/mnt/disks/" + cart.UID: "",
	} {
		if got := (Owners{cart.ContainerID: cart.UID, cart.SandboxID: cart.UID}).PodOf(path); got != want {
			t.Errorf("%s belongs to %q, want %q", path, got, want)
		}
	}
}

// leaked is a table of so many mounts, each of which has the options given.
func leaked(mounts int, options string) string {
	var text strings.Builder
	for i := range mounts {
		fmt.Fprintf(&text, "%d 1 0:%d / /run/leak/%[2]d rw - overlay overlay %s\n", i+2, i, options)
	}
	return text.String()
}

func TestEightThousandMountsKeepLittleMemory(t *testing.T) {
	text := leaked(8000, "rw,lowerdir="+strings.Repeat("/var/lib/containerd/snapshots/1234/fs:", 25))
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	parsed := nodetest.Must(Parse(strings.NewReader(text)))
	if kept := heap() - before; kept > 2<<20 || len(parsed.Mounts) != 8000 {
		t.Errorf("%d mounts keep %d bytes of a text of %d", len(parsed.Mounts), kept, len(text))
	}
	runtime.KeepAlive(text)
}

func TestTheLimitOnMounts(t *testing.T) {
	if parsed := nodetest.Must(Parse(strings.NewReader(leaked(Max+1, "rw")))); !parsed.Cut || len(parsed.Mounts) != Max {
		t.Errorf("it has %d mounts, and Cut is %t", len(parsed.Mounts), parsed.Cut)
	}
}
