package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// kubeletControllers are the v2 controllers without which no pod starts.
var kubeletControllers = []string{"cpu", "memory", "pids"}

// Parent returns the group under which a cluster's own belongs. On v1 that is
// the caller's. On v2 a group with processes has no controllers to hand down,
// so it is the nearest ancestor that already hands down what a kubelet needs.
func Parent() (Group, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	mounts, err := hierarchies()
	if err != nil {
		return nil, err
	}
	return parent(string(membership), mounts)
}

func hierarchies() ([]*mountinfo.Info, error) {
	return mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
}

func parent(membership string, mounts []*mountinfo.Info) (Group, error) {
	var v1 Group
	var v2, v2Top string
	for line := range strings.Lines(membership) {
		_, line, _ = strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		controllers, path, _ := strings.Cut(line, ":")
		for _, m := range mounts {
			below, err := filepath.Rel(m.Root, path)
			if err != nil || !filepath.IsLocal(below) || !serves(m, controllers) {
				continue
			}
			if dir := (Dir{controllers, filepath.Join(m.Mountpoint, below)}); dir.isV2() {
				v2, v2Top = dir.Path, m.Mountpoint
			} else {
				v1 = append(v1, dir)
			}
			break
		}
	}
	// A hybrid machine counts as v1, and a v2 machine may mount named v1 hierarchies.
	if slices.ContainsFunc(v1, func(d Dir) bool { return !strings.HasPrefix(d.Controllers, "name=") }) {
		return v1, nil
	}
	if v2 == "" {
		return nil, errors.New("no cgroup file system is mounted")
	}
	return delegatingAncestor(v2, v2Top)
}

func serves(m *mountinfo.Info, controllers string) bool {
	if controllers == "" {
		return m.FSType == "cgroup2"
	}
	return containsAll(strings.Split(m.VFSOptions, ","), strings.Split(controllers, ","))
}

func delegatingAncestor(own, top string) (Group, error) {
	for dir := own; ; dir = filepath.Dir(dir) {
		enabled, err := readFields(dir, "cgroup.subtree_control")
		if err != nil {
			return nil, err
		}
		if containsAll(enabled, kubeletControllers) {
			return Group{{Path: dir}}, nil
		}
		if dir == top {
			return nil, fmt.Errorf("neither the cgroup %s nor any above it hands down the controllers %s, "+
				"and the cluster changes no setting of this machine. To allow it, run: echo +%s > %s",
				own, strings.Join(kubeletControllers, ", "),
				strings.Join(kubeletControllers, " +"), filepath.Join(top, "cgroup.subtree_control"))
		}
	}
}

func containsAll(have, want []string) bool {
	return !slices.ContainsFunc(want, func(s string) bool { return !slices.Contains(have, s) })
}
