//go:build linux

package nodelogs

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

func errorLine(text string) string {
	return fmt.Sprintf("time=%q level=error msg=%s\n", time.Now().Format(time.RFC3339), text)
}

func TestWhereADaemonsLogIsFound(t *testing.T) {
	const k3s, stock, own = "/var/lib/rancher/k3s/agent/containerd/containerd.log", "/var/log/containerd.log", "/srv/runtime.log"
	anHourAgo := time.Now().Add(-time.Hour)
	for name, test := range map[string]struct {
		// stderr is where the daemon's standard error leads.
		stderr  string
		arrange func(root string)
		// source is empty if no log is to be found. says is the message of its one line.
		source, says string
	}{
		"nowhere": {stderr: "socket:[7]", arrange: func(string) {}},
		"at its standard error": {own, func(root string) {
			nodetest.Write(root+own, errorLine("own"))
			nodetest.Write(root+stock, errorLine("stock"))
		}, own, "own"},
		"in the usual file that was written last": {"pipe:[7]", func(root string) {
			nodetest.Write(root+k3s, errorLine("k3s"))
			nodetest.Check(os.Chtimes(root+k3s, anHourAgo, anHourAgo))
			nodetest.Write(root+stock, errorLine("stock"))
		}, stock, "stock"},
		"never in a pipe": {stderr: "/pipe", arrange: func(root string) { nodetest.Check(unix.Mkfifo(root+"/pipe", 0o600)) }},
		"at the end of a large file": {own, func(root string) {
			nodetest.Write(root+own, errorLine("early")+strings.Repeat("x", maxBytes)+"\n"+errorLine("late"))
		}, own, "late"},
	} {
		t.Run(name, func(t *testing.T) {
			g, node := NewWithT(t), host.Host{Root: t.TempDir(), Proc: t.TempDir()}
			test.arrange(node.Root)
			nodetest.Link(test.stderr, node.Proc+"/7/fd/2")
			d := Of(node, artifact.Containerd)
			d.Notice(7)
			nodetest.Check(os.RemoveAll(node.Proc + "/7")) // The log of a daemon that has ended matters most.

			log, err := d.Read(t.Context())
			if test.source == "" {
				g.Expect(log, err).To(BeNil())
			} else {
				g.Expect(log, err).To(And(HaveField("Source", test.source), HaveField("Lines", ConsistOf(HaveField("Text", HaveSuffix("msg="+test.says))))))
			}
		})
	}
}
