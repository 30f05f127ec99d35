package cgroup

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/moby/sys/mountinfo"
	. "github.com/onsi/gomega"
)

func TestParentOnV1(t *testing.T) {
	mounts := []*mountinfo.Info{
		{FSType: "cgroup2", Root: "/", Mountpoint: "/cg/unified"},
		{FSType: "cgroup", Root: "/", Mountpoint: "/cg/cpu,cpuacct", VFSOptions: "rw,cpu,cpuacct"},
		{FSType: "cgroup", Root: "/box", Mountpoint: "/cg/memory", VFSOptions: "rw,memory"},
		{FSType: "cgroup", Root: "/", Mountpoint: "/cg/systemd", VFSOptions: "rw,xattr,name=systemd"},
	}
	const membership = "4:rdma:/\n3:name=systemd:/a:b\n2:memory:/box/job\n1:cpu,cpuacct:/\n0::/user\n"
	NewWithT(t).Expect(parent(membership, mounts)).To(Equal(Group{
		{Controllers: "name=systemd", Path: "/cg/systemd/a:b"},
		{Controllers: "memory", Path: "/cg/memory/job"},
		{Controllers: "cpu,cpuacct", Path: "/cg/cpu,cpuacct"},
	}))
}

func TestParentOnV2(t *testing.T) {
	for name, tc := range map[string]struct {
		top, slice string // Their cgroup.subtree_control.
		want       string
	}{
		"the nearest ancestor":      {top: "cpu memory pids", slice: "cpu io memory pids", want: "user.slice"},
		"past one that lacks cpu":   {top: "cpuset cpu memory pids", slice: "memory pids", want: "."},
		"refused when none will do": {top: "memory pids", slice: "memory pids"},
	} {
		t.Run(name, func(t *testing.T) {
			g, top := NewWithT(t), t.TempDir()
			g.Expect(os.MkdirAll(filepath.Join(top, "user.slice", "shell.scope"), 0o755)).To(Succeed())
			for dir, enabled := range map[string]string{".": tc.top, "user.slice": tc.slice, "user.slice/shell.scope": ""} {
				g.Expect(write(filepath.Join(top, dir), "cgroup.subtree_control", enabled)).To(Succeed())
			}

			got, err := parent("1:name=systemd:/\n0::/user.slice/shell.scope\n", []*mountinfo.Info{
				{FSType: "cgroup", Root: "/", Mountpoint: "/legacy", VFSOptions: "rw,name=systemd"},
				{FSType: "cgroup2", Root: "/", Mountpoint: top},
			})
			if tc.want == "" {
				g.Expect(err).To(MatchError(ContainSubstring("echo +cpu +memory +pids > " + top + "/cgroup.subtree_control")))
			} else {
				g.Expect(got, err).To(Equal(Group{{Path: filepath.Join(top, tc.want)}}))
			}
			g.Expect(os.ReadFile(filepath.Join(top, "cgroup.subtree_control"))).To(BeEquivalentTo(tc.top))
		})
	}
}

func TestDelegateHandsDownEveryController(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(write(dir, "cgroup.controllers", "cpu memory pids\n")).To(Succeed())
	g.Expect(Group{{Path: dir}}.Delegate()).To(Succeed())
	g.Expect(os.ReadFile(filepath.Join(dir, "cgroup.subtree_control"))).To(BeEquivalentTo("+cpu +memory +pids"))
}
