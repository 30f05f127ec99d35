// Package rootfs gives a node a file system of its own.
//
// A node borrows the machine's programs and libraries read-only. All else
// starts empty, so that nothing a pod writes to a hostPath reaches the machine.
package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Root describes a node's file system.
type Root struct {
	// Dir becomes "/".
	Dir string
	// Borrowed paths of the machine appear read-only under the same names.
	Borrowed []string
	// Shared maps a directory of the node to a writable one of the machine.
	Shared map[string]string
	// Private leaves the mounts private, so that none propagates to a pod or from one.
	Private bool
}

// Enter makes r the root of the caller's mount namespace, which must be new.
// It mounts /proc and /sys as the calling thread's other namespaces show them.
func (r Root) Enter() error {
	for _, step := range []func() error{
		detach, r.bindRoot, r.borrowSystem, r.makeSkeleton, r.mountKernel,
		r.makeDevices, r.shadowSysctls, r.bindExtras, r.pivot,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// RemountProc makes /proc show the caller's PID namespace. The caller's mount
// namespace must be new.
func RemountProc() error {
	if err := detach(); err != nil {
		return err
	}
	return mount("proc", "/proc", "proc", 0, "")
}

// detach keeps later mounts from propagating to the machine.
func detach() error {
	return mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
}

func (r Root) path(name string) string { return filepath.Join(r.Dir, name) }

func (r Root) bindRoot() error { return bind(r.Dir, r.Dir) }

func (r Root) borrowSystem() error {
	for _, dir := range []string{"/usr", "/bin", "/sbin", "/lib", "/lib64"} {
		var err error
		if target, notLink := os.Readlink(dir); notLink == nil {
			err = os.Symlink(target, r.path(dir))
		} else if !errors.Is(notLink, fs.ErrNotExist) {
			err = r.borrow(dir)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r Root) makeSkeleton() error {
	const scratch = fs.ModeSticky | 0o777
	for dir, mode := range map[string]fs.FileMode{
		"/root": 0o700, "/var/lib": 0o755, "/var/log": 0o755, "/tmp": scratch, "/var/tmp": scratch,
	} {
		if err := errors.Join(os.MkdirAll(r.path(dir), 0o755), os.Chmod(r.path(dir), mode)); err != nil {
			return err
		}
	}
	// The link is relative so that it also holds when seen through /proc/PID/root.
	return os.Symlink("../run", r.path("/var/run"))
}

func (r Root) mountKernel() error {
	for _, m := range []struct{ fstype, dir, options string }{
		{"proc", "/proc", ""},
		{"sysfs", "/sys", ""},
		{"tmpfs", "/run", "mode=755"},
		{"tmpfs", "/dev", "mode=755"},
		{"tmpfs", "/dev/shm", ""},
		{"mqueue", "/dev/mqueue", ""},
		{"devpts", "/dev/pts", "newinstance,ptmxmode=666"},
	} {
		if err := os.MkdirAll(r.path(m.dir), 0o755); err != nil {
			return err
		}
		if err := mount(m.fstype, r.path(m.dir), m.fstype, 0, m.options); err != nil {
			return err
		}
	}
	return makeReadOnly(r.path("/sys"))
}

// makeDevices leaves out the machine's disks, which a privileged pod would inherit.
func (r Root) makeDevices() error {
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty", "kmsg"} {
		var device unix.Stat_t
		if err := unix.Stat("/dev/"+name, &device); err != nil {
			return fmt.Errorf("a node needs /dev/%s: %w", name, err)
		}
		path := r.path("/dev/" + name)
		if err := errors.Join(unix.Mknod(path, device.Mode, int(device.Rdev)), unix.Chmod(path, device.Mode&0o777)); err != nil {
			return fmt.Errorf("creating %s: %w", path, err)
		}
	}
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2",
	} {
		if err := os.Symlink(target, r.path("/dev/"+name)); err != nil {
			return err
		}
	}
	return nil
}

// shadowSysctls covers with plain files the machine-wide settings that a
// kubelet overwrites when it starts.
func (r Root) shadowSysctls() error {
	for _, name := range []string{
		"kernel/keys/root_maxbytes", "kernel/keys/root_maxkeys", "kernel/panic", "kernel/panic_on_oops",
		"vm/overcommit_memory", "vm/panic_on_oom",
	} {
		setting, shadow := r.path("/proc/sys/"+name), r.path("/run/sysctl/"+name)
		value, err := os.ReadFile(setting)
		if err != nil {
			return err
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(shadow), 0o755), os.WriteFile(shadow, value, 0o644)); err != nil {
			return err
		}
		if err := bind(shadow, setting); err != nil {
			return err
		}
	}
	return nil
}

// bindExtras comes last, so that no mount of the node hides a borrowed path.
func (r Root) bindExtras() error {
	for dir, source := range r.Shared {
		if err := bind(source, r.path(dir)); err != nil {
			return err
		}
	}
	for _, path := range r.Borrowed {
		if err := r.borrow(path); err != nil {
			return err
		}
	}
	return nil
}

func (r Root) pivot() error {
	if err := os.Chdir(r.Dir); err != nil {
		return err
	}
	// This stacks the old root on the new one, from where it can be unmounted.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivoting to %s: %w", r.Dir, err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmounting the machine's root: %w", err)
	}
	if r.Private {
		return os.Chdir("/")
	}
	// Pods' mount propagation needs shared mounts.
	return errors.Join(os.Chdir("/"), mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""))
}

func (r Root) borrow(path string) error {
	if err := bind(path, r.path(path)); err != nil {
		return err
	}
	return makeReadOnly(r.path(path))
}

func bind(source, target string) error {
	if err := makeMountPoint(source, target); err != nil {
		return err
	}
	return mount(source, target, "", unix.MS_BIND, "")
}

func makeMountPoint(source, target string) error {
	if _, err := os.Stat(target); err == nil {
		return nil
	}
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return os.MkdirAll(target, 0o755)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, nil, 0o600))
}

func makeReadOnly(target string) error {
	return mount("", target, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, "")
}

func mount(source, target, fstype string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, fstype, flags, options); err != nil {
		return fmt.Errorf("mounting %s: %w", target, err)
	}
	return nil
}
