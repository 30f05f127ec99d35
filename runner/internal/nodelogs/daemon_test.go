//go:build linux

package nodelogs

import (
	"errors"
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

func TestALogThatTheSupervisorWritesInAnUnusualFolder(t *testing.T) {
	g, node := NewWithT(t), host.Host{Root: t.TempDir(), Proc: t.TempDir()}
	file := node.Root + "/data/agent/containerd/containerd.log"
	nodetest.Write(file, errorLine("own"))
	nodetest.Write(node.Root+"/var/log/containerd.log", errorLine("stock"))
	nodetest.Write(node.Proc+"/7/stat", "7 (containerd) S 5"+strings.Repeat(" 1", 48))
	nodetest.Link("pipe:[7]", node.Proc+"/7/fd/2")
	nodetest.Link(file, node.Proc+"/5/fd/9")
	d := Of(node, artifact.Containerd)
	d.Notice(7)
	g.Expect(d.Read(t.Context())).To(And(HaveField("Source", file), HaveField("Lines", ConsistOf(HaveField("Text", HaveSuffix("msg=own"))))))
}

func TestWhatIsSavedOfALogFile(t *testing.T) {
	for name, test := range map[string]struct {
		stderr, content, want string
		err                   error
	}{
		"the newest line first":       {"pipe:[7]", "a\n\nb\nunfinished", "unfinished\nb\n\na\n", nil},
		"only so many lines":          {"pipe:[7]", "old\n" + strings.Repeat("new\n", savedLines), strings.Repeat("new\n", savedLines), nil},
		"only whole lines of its end": {"pipe:[7]", "old\n" + strings.Repeat("x", savedBytes) + "\nnew\n", "new\n", nil},
		"nothing beside the journal":  {"socket:[7]", "left over\n", "", host.ErrAbsent},
	} {
		t.Run(name, func(t *testing.T) {
			node := host.Host{Root: t.TempDir(), Proc: t.TempDir()}
			nodetest.Write(node.Root+"/var/lib/rancher/k3s/agent/containerd/containerd.log", test.content)
			nodetest.Link(test.stderr, node.Proc+"/7/fd/2")
			d := Of(node, artifact.Containerd)
			d.Notice(7)
			var saved strings.Builder
			if _, err := d.WriteFile(&saved); !errors.Is(err, test.err) || saved.String() != test.want {
				t.Errorf("got %.100q and %v, want %.100q and %v", saved.String(), err, test.want, test.err)
			}
		})
	}
}
