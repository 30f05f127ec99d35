package host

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

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/runner/internal/wait"
)

const dumpPollInterval = 100 * time.Millisecond

// DumpDir is the directory in which a runtime leaves its dumps.
type DumpDir struct {
	dir *os.File
	// pattern matches their names.
	pattern string
	// owner is the runtime's user. Anyone may write to the directory.
	owner string
}

// OpenDumpDir opens a runtime's DumpDir. The caller must Close it.
func (h Host) OpenDumpDir(ctx context.Context, runtime artifact.Daemon, pid int) (*DumpDir, error) {
	dir, err := ReadPromptly(func() (*DumpDir, error) { return h.findDumpDir(runtime, pid) })
	if err == nil {
		dir.lock(ctx)
	}
	return dir, err
}

// Close lets another Run ask for a dump.
func (d *DumpDir) Close() error { return d.dir.Close() }

// Open opens a dump.
func (d *DumpDir) Open(name string) (io.ReadCloser, error) {
	return ReadPromptly(func() (io.ReadCloser, error) { return openPlain(d.join(name)) })
}

// Remove removes a dump.
func (d *DumpDir) Remove(name string) error {
	_, err := ReadPromptly(func() (struct{}, error) { return struct{}{}, os.Remove(d.join(name)) })
	return err
}

// AboutToBeOverwritten returns the dump that the next one will replace, as containerd always uses the same name.
func (d *DumpDir) AboutToBeOverwritten(existing Dumps) (name string, atRisk bool) {
	_, atRisk = existing[d.pattern]
	return d.pattern, atRisk
}

// findDumpDir goes through the process's own root, which may have a private /tmp, and
// which unlike Host.Root is writable.
func (h Host) findDumpDir(runtime artifact.Daemon, pid int) (*DumpDir, error) {
	process, err := h.process(pid)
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
	users := strings.Fields(h.status(pid, "Uid"))
	if len(users) == 0 {
		return nil, os.ErrProcessDone
	}
	dir := &DumpDir{pattern: "crio-goroutine-stacks-*.log", owner: users[len(users)-1]}
	if runtime == artifact.Containerd {
		ids := append([]string{strconv.Itoa(pid)}, strings.Fields(h.status(pid, "NSpid"))...)
		dir.pattern = fmt.Sprintf("containerd.%s.stacks.log", ids[len(ids)-1])
	}
	dir.dir, err = os.Open(Host{Root: filepath.Join(h.Proc, strconv.Itoa(pid), "root")}.Resolve(temp))
	return dir, err
}

func (d *DumpDir) join(name string) string { return filepath.Join(d.dir.Name(), name) }

// lock keeps two Runs from taking each other's dumps, until Close. Anyone can hold
// the lock, so it is not waited for long.
func (d *DumpDir) lock(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	for !tryLock(d.dir) {
		if wait.Sleep(ctx, dumpPollInterval) != nil {
			return
		}
	}
}

// Dumps are the files in a DumpDir, by name.
type Dumps map[string]revision

// revision tells one content of a file from the next.
type revision struct{ size, modified int64 }

// List returns the runtime's dumps.
func (d *DumpDir) List() (Dumps, error) {
	return ReadPromptly(func() (Dumps, error) {
		names, err := filepath.Glob(d.join(d.pattern))
		dumps := Dumps{}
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

// AwaitNew returns a dump that is not among the earlier ones, once it has stopped growing.
func (d *DumpDir) AwaitNew(ctx context.Context, earlier Dumps) (string, error) {
	for last := earlier; ; {
		if err := wait.Sleep(ctx, dumpPollInterval); err != nil {
			return "", err
		}
		now, err := d.List()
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
