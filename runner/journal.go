package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/supervise"
)

const journalLines = 10000

var journalctlPaths = []string{"/usr/bin/journalctl", "/bin/journalctl", "/run/current-system/sw/bin/journalctl"}

// writeJournal writes a daemon's journal with the newest line first, so that a cut costs
// the oldest. Only the node's own journalctl is sure to understand the node's files.
func (h Host) writeJournal(ctx context.Context, w io.Writer, t *target) error {
	i := slices.IndexFunc(journalctlPaths, func(program string) bool {
		_, err := os.Stat(h.resolve(program))
		return err == nil
	})
	if i < 0 {
		return errAbsent
	}
	args := []string{journalctlPaths[i], "--no-pager", "--quiet", "--utc", "--output=short-precise", "--reverse", fmt.Sprint("--lines=", journalLines)}
	for _, unit := range slices.Compact([]string{string(t.daemon) + ".service", h.service(t.pid)}) {
		if unit != "" {
			args = append(args, "--unit="+unit)
		}
	}
	root, err := filepath.Abs(h.Root)
	if err != nil {
		return err
	} else if root == "/" {
		root = ""
	}
	output, complaint := &firstError{Writer: w}, &sharedBuffer{limit: protocol.MaxDetail}
	code, err := supervise.Run(ctx, supervise.Command{Args: args, Root: root, Dir: "/", Stdout: output, Stderr: &firstError{Writer: complaint, drain: true}})
	if err == nil && code != 0 {
		err = fmt.Errorf("journalctl exited with %d: %s", code, complaint.bytes())
	}
	return cmp.Or(output.err, ctx.Err(), err)
}

// service returns the systemd service that a process is in, such as k3s-agent.service.
func (h Host) service(pid int) string {
	for line := range strings.Lines(h.procFile(fmt.Sprintf("%d/cgroup", pid))) {
		if unit := path.Base(strings.TrimSpace(line)); strings.HasSuffix(unit, ".service") {
			return unit
		}
	}
	return ""
}

// firstError remembers why a writer failed, which the program that writes cannot tell us.
type firstError struct {
	io.Writer
	// drain hides the failure from the program, so that it goes on.
	drain bool
	err   error
}

func (w *firstError) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if w.err = cmp.Or(w.err, err); w.drain {
		return len(p), nil
	}
	return n, err
}
