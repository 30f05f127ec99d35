package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

const dumpPollInterval = 100 * time.Millisecond

// dumpBySignal has a runtime write its goroutines into its temp directory, and moves them from there.
func (c *collector) dumpBySignal(ctx context.Context, t *target, file string) (saved bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.patience.response)
	defer cancel()
	// The handle comes before the check, so that the signal cannot reach a later holder of the ID.
	process, err := os.FindProcess(t.pid)
	if err != nil {
		return false, err
	}
	defer process.Release() //nolint:errcheck // It does not fail.
	if name := c.host.command(t.pid); name != string(t.daemon) {
		return false, because(v1alpha2.ReasonTargetUnreachable, "process %d is %q, so it was not signalled", t.pid, name)
	}
	dir, err := promptly(func() (*dumpDir, error) { return c.host.openDumpDir(t) })
	if err != nil {
		return false, fmt.Errorf("opening its temp directory: %w", err)
	}
	defer dir.Close()
	dir.awaitTurn(ctx)

	earlier, err := dir.list()
	if err != nil {
		return false, err
	}
	if _, exists := earlier[dir.pattern]; exists { // containerd is about to overwrite someone's dump.
		if saved, err := c.saveDump(dir, dir.pattern, artifact.EarlierStacksFile(t.daemon)); !saved {
			c.log.Warn("An earlier dump is lost", "error", err)
		}
	}
	c.log.Info("Sending SIGUSR1", "daemon", t.daemon, "pid", t.pid)
	if err := process.Signal(dumpSignal); err != nil {
		return false, err
	}
	name, err := dir.awaitNew(ctx, earlier)
	if err != nil {
		return false, fmt.Errorf("no dump came after SIGUSR1: %w", err)
	}
	if saved, err = c.saveDump(dir, name, file); saved && err == nil {
		if _, err := promptly(func() (struct{}, error) { return struct{}{}, os.Remove(dir.join(name)) }); err != nil {
			c.log.Warn("The dump stays in the node's temp directory", "error", err)
		}
	}
	return saved, err
}

func (c *collector) saveDump(dir *dumpDir, name, file string) (saved bool, err error) {
	return c.save(download{file: file, limit: c.share(maxTextSize), check: startsWith("goroutine ")}, func() (io.ReadCloser, error) {
		return promptly(func() (io.ReadCloser, error) { return openPlain(dir.join(name)) })
	})
}

// dumpDir is the directory in which a runtime leaves its dumps.
type dumpDir struct {
	*os.File
	// pattern matches their names.
	pattern string
	// owner is the runtime's user. Anyone may write to the directory.
	owner string
}

// openDumpDir goes through the process's own root, which may have a private /tmp, and
// which unlike Host.Root is writable.
func (h Host) openDumpDir(t *target) (*dumpDir, error) {
	process, err := h.process(t.pid)
	if err != nil {
		return nil, err
	}
	variables, err := process.Environ()
	if err != nil {
		return nil, err
	}
	temp := "/tmp"
	for _, variable := range variables {
		if value, ok := strings.CutPrefix(variable, "TMPDIR="); ok && value != "" {
			temp = value
		}
	}
	users := strings.Fields(h.status(t.pid, "Uid"))
	if len(users) == 0 {
		return nil, os.ErrProcessDone
	}
	dir := &dumpDir{pattern: "crio-goroutine-stacks-*.log", owner: users[len(users)-1]}
	if t.daemon == artifact.Containerd {
		ids := append([]string{strconv.Itoa(t.pid)}, strings.Fields(h.status(t.pid, "NSpid"))...)
		dir.pattern = fmt.Sprintf("containerd.%s.stacks.log", ids[len(ids)-1])
	}
	dir.File, err = os.Open(Host{Root: filepath.Join(h.Proc, strconv.Itoa(t.pid), "root")}.resolve(temp))
	return dir, err
}

func (d *dumpDir) join(name string) string { return filepath.Join(d.Name(), name) }

// awaitTurn keeps two Runs from taking each other's dumps, until Close. Anyone can hold
// the lock, so it is not waited for long.
func (d *dumpDir) awaitTurn(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	for !tryLock(d.File) {
		if sleep(ctx, dumpPollInterval) != nil {
			return
		}
	}
}

// revision tells one content of a file from the next.
type revision struct{ size, modified int64 }

// list returns the runtime's dumps.
func (d *dumpDir) list() (map[string]revision, error) {
	return promptly(func() (map[string]revision, error) {
		names, err := filepath.Glob(d.join(d.pattern))
		dumps := map[string]revision{}
		for _, name := range names {
			info, err := os.Lstat(name)
			name = filepath.Base(name)
			switch {
			case errors.Is(err, fs.ErrNotExist):
			case err != nil:
				return nil, err
			case info.Mode().IsRegular() && ownerOf(info) == d.owner:
				dumps[name] = revision{info.Size(), info.ModTime().UnixNano()}
			case name == d.pattern:
				return nil, fmt.Errorf("it would write through %s in its temp directory, which is not its own file; remove that", name)
			}
		}
		return dumps, err
	})
}

// awaitNew returns a dump that is not among the earlier ones, once it has stopped growing.
func (d *dumpDir) awaitNew(ctx context.Context, earlier map[string]revision) (string, error) {
	for last := earlier; ; {
		if err := sleep(ctx, dumpPollInterval); err != nil {
			return "", err
		}
		now, err := d.list()
		if err != nil {
			return "", err
		}
		for name, v := range now {
			if v.size > 0 && v != earlier[name] && v == last[name] {
				return name, nil
			}
		}
		last = now
	}
}
