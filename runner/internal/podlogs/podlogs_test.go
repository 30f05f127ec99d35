//go:build linux

package podlogs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/nodetest"
)

func TestNamesComeFromTheFolders(t *testing.T) {
	g, root, cart := NewWithT(t), t.TempDir(), nodetest.NewPod("shop", "cart-7d9f")
	cart.AddLogs(root)
	nodetest.Write(root+PodsFolder+"/lost+found/file", "")
	nodetest.Write(root+ContainersFolder+"/cart_shop_log-shipper-abc.log", "")
	g.Expect(Pods(root + PodsFolder)).To(Equal(map[string]Pod{cart.UID: {"shop", "cart-7d9f"}}))
	g.Expect(ContainerNames(root + ContainersFolder)).To(Equal(map[string]string{cart.ContainerID: "app", "abc": "log-shipper"}))
}

func TestGrowthCountsEachByteOnce(t *testing.T) {
	root, cart := t.TempDir(), nodetest.NewPod("shop", "cart")
	log := cart.Log(root)
	folder, now := filepath.Dir(log), time.Now().Add(time.Hour) // That stays recent, however slowly this runs.
	write := func(name string, size int) { nodetest.Append(name, strings.Repeat("x", size)) }
	write(log, 5000)
	growth := NewGrowth(root + PodsFolder)
	for _, step := range []struct {
		name   string
		change func()
		want   int64
	}{
		{"what was there before", func() {}, 0},
		{"writing", func() { write(log, 100) }, 100},
		{"a rotation", func() {
			write(log, 20)
			nodetest.Check(os.Rename(log, log+".20260302-120000"))
			write(log, 3)
		}, 123},
		{"compressing the rotated file", func() {
			write(log+".20260302-120000.gz", 999)
			nodetest.Check(os.Remove(log + ".20260302-120000"))
		}, 123},
		{"a change that has only just happened", func() { nodetest.Check(os.Chtimes(folder, now, now)) }, 123},
		{"a restart in the same tick of the file system's clock", func() {
			write(folder+"/1.log", 1000)
			nodetest.Check(os.Chtimes(folder, now, now))
		}, 1123},
		{"cutting it back", func() { nodetest.Write(log, "x") }, 1124},
		{"the pod's removal", func() { nodetest.Check(os.RemoveAll(root + PodsFolder)) }, 1124},
	} {
		step.change()
		growth.Sample(Pods(root + PodsFolder))
		if got := growth.Written[Container{cart.UID, "app"}]; got != step.want {
			t.Fatalf("after %s it has counted %d bytes, want %d", step.name, got, step.want)
		}
	}
}
