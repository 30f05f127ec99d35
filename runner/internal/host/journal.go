package host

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
	"time"

	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/supervise"
)

const journalLines = 10000

var journalctlPaths = []string{"/usr/bin/journalctl", "/bin/journalctl", "/run/current-system/sw/bin/journalctl"}

// WriteJournal writes a daemon's journal with the newest line first, so that a cut costs
// the oldest. Only the node's own journalctl is sure to understand the node's files.
func (h Host) WriteJournal(ctx context.Context, w io.Writer, daemon string, pid int) error {
	return h.WriteJournalSince(ctx, w, daemon, pid, time.Time{})
}

// WriteJournalSince is WriteJournal without the lines before a time, unless that is zero.
func (h Host) WriteJournalSince(ctx context.Context, w io.Writer, daemon string, pid int, since time.Time) error {
	i := slices.IndexFunc(journalctlPaths, func(program string) bool {
		_, err := os.Stat(h.Resolve(program))
		return err == nil
	})
	if i < 0 {
		return ErrAbsent
	}
	args := []string{journalctlPaths[i], "--no-pager", "--quiet", "--utc", "--output=short-precise", "--reverse", fmt.Sprint("--lines=", journalLines)}
	if !since.IsZero() {
		args = append(args, fmt.Sprint("--since=@", since.Unix()))
	}
	for _, unit := range slices.Compact([]string{daemon + ".service", h.Service(pid)}) {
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
	output, complaint := &firstError{Writer: w}, NewBuffer(protocol.MaxDetail)
	code, err := supervise.Run(ctx, supervise.Command{Args: args, Root: root, Dir: "/", Stdout: output, Stderr: &firstError{Writer: complaint, drain: true}})
	if err == nil && code != 0 {
		err = fmt.Errorf("journalctl exited with %d: %s", code, complaint.Bytes())
	}
	return cmp.Or(output.err, ctx.Err(), err)
}

// Service returns the systemd service that a process is in, such as k3s-agent.service.
func (h Host) Service(pid int) string {
	process, err := h.process(pid)
	if err != nil {
		return ""
	}
	cgroups, _ := process.Cgroups() // It may have ended.
	for _, cgroup := range cgroups {
		if unit := path.Base(cgroup.Path); strings.HasSuffix(unit, ".service") {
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
