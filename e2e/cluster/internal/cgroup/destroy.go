package cgroup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"
)

// DestroyNamed destroys every group of that name on the machine. It needs no
// record of where they were made, so it works after any crash.
func DestroyNamed(ctx context.Context, name string) error {
	mounts, err := hierarchies()
	if err != nil {
		return err
	}
	var found []string
	for _, m := range mounts {
		for _, dir := range tree(m.Mountpoint) {
			if filepath.Base(dir) == name {
				found = append(found, dir)
			}
		}
	}
	return destroy(ctx, found)
}

// Destroy kills every process in g and below it, and removes the groups.
func (g Group) Destroy(ctx context.Context) error {
	var tops []string
	for _, dir := range g {
		tops = append(tops, dir.Path)
	}
	return destroy(ctx, tops)
}

func destroy(ctx context.Context, tops []string) error {
	var busy error
	err := wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(context.Context) (bool, error) {
		busy = nil
		for _, top := range tops {
			for _, dir := range slices.Backward(tree(top)) {
				killMembers(dir)
				if err := unix.Rmdir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
					busy = fmt.Errorf("removing the cgroup %s: %w", dir, err)
				}
			}
		}
		return busy == nil, nil
	})
	return errors.Join(err, busy)
}

// tree lists top and the groups below it, parents first. Groups come and go
// during the walk, so one that cannot be read is passed over.
func tree(top string) []string {
	dirs := []string{top}
	entries, _ := os.ReadDir(top)
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, tree(filepath.Join(top, entry.Name()))...)
		}
	}
	return dirs
}

// killMembers reports no error: a survivor shows as a group that stays busy.
func killMembers(dir string) {
	// runc freezes a v1 group to update it, and a frozen process cannot die.
	_ = write(dir, "freezer.state", "THAWED")

	// A pidfd pins a process. If its pid is still listed afterwards, the signal
	// cannot reach a stranger that was given the same number.
	pinned := map[string]int{}
	before, _ := readFields(dir, "cgroup.procs")
	for _, member := range before {
		pid, _ := strconv.Atoi(member)
		if fd, err := unix.PidfdOpen(pid, 0); err == nil {
			pinned[member] = fd
		}
	}
	after, _ := readFields(dir, "cgroup.procs")
	for member, fd := range pinned {
		if slices.Contains(after, member) {
			_ = unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0)
		}
		_ = unix.Close(fd)
	}
}
