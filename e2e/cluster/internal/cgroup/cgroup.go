// Package cgroup keeps a cluster's processes in control groups of their own,
// on cgroup v1 and v2. It never writes to a cgroup that it did not create.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Group is one control group: a directory in each v1 hierarchy, or in the
// single hierarchy of v2.
type Group []Dir

// Dir is a group's directory in one hierarchy.
type Dir struct {
	// Controllers names a v1 hierarchy as /proc/self/cgroup does, such as
	// "cpu,cpuacct" or "name=systemd". It is empty on v2.
	Controllers string
	Path        string
}

func (d Dir) isV2() bool { return d.Controllers == "" }

// Child returns the named group below g, which need not exist.
func (g Group) Child(name string) Group {
	child := slices.Clone(g)
	for i := range child {
		child[i].Path = filepath.Join(child[i].Path, name)
	}
	return child
}

// Create makes g, ready to take processes.
func (g Group) Create() error {
	for _, dir := range g {
		if err := os.Mkdir(dir.Path, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("creating a cgroup: %w", err)
		}
		if slices.Contains(strings.Split(dir.Controllers, ","), "cpuset") {
			if err := inheritCPUSet(dir.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

// inheritCPUSet fills in a v1 cpuset, which starts empty and so refuses processes.
func inheritCPUSet(dir string) error {
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), file))
		if err != nil {
			return err
		}
		if err := write(dir, file, string(value)); err != nil {
			return err
		}
	}
	return nil
}

// Join moves the calling process into g.
func (g Group) Join() error {
	for _, dir := range g {
		if err := write(dir.Path, "cgroup.procs", "0"); err != nil {
			return fmt.Errorf("joining a cgroup: %w", err)
		}
	}
	return nil
}

// Delegate hands all of g's controllers to its children. Only v2 needs this,
// and allows it only while g itself holds no process.
func (g Group) Delegate() error {
	for _, dir := range g {
		if !dir.isV2() {
			continue
		}
		available, err := readFields(dir.Path, "cgroup.controllers")
		if err != nil {
			return err
		}
		if err := write(dir.Path, "cgroup.subtree_control", "+"+strings.Join(available, " +")); err != nil {
			return fmt.Errorf("delegating cgroup controllers: %w", err)
		}
	}
	return nil
}

// Mount mounts g's hierarchies at target, laid out as under /sys/fs/cgroup.
// They show the root of the calling thread's cgroup namespace.
func (g Group) Mount(target string) error {
	if g[0].isV2() {
		return mount("cgroup2", target, "")
	}
	if err := mount("tmpfs", target, "mode=755"); err != nil {
		return err
	}
	for _, dir := range g {
		name, named := strings.CutPrefix(dir.Controllers, "name=")
		options := dir.Controllers
		if named {
			options = "none," + options
		}
		if err := mount("cgroup", filepath.Join(target, name), options); err != nil {
			return err
		}
		if shared := strings.Split(name, ","); len(shared) > 1 {
			for _, controller := range shared {
				if err := os.Symlink(name, filepath.Join(target, controller)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func mount(fstype, target, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(fstype, target, fstype, unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, options); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", fstype, target, err)
	}
	return nil
}

func write(dir, file, value string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(value), 0o600)
}

func readFields(dir, file string) ([]string, error) {
	data, err := os.ReadFile(filepath.Join(dir, file))
	return strings.Fields(string(data)), err
}
