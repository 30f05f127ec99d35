//go:build linux

package nodecpu

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/perf"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

// maxHung is how many reads may hang before no more are made. Nothing else is done while one is
// waited for, and a dead disk holds many programs.
const maxHung = 8

// cgroupsTimeout is for the first reading of all cgroups.
const cgroupsTimeout = 3 * time.Second

// nodeReads are all that may hang: of a process whose memory is locked, or of a file on a dead mount.
// The key is a path. A ring holds a few seconds of samples.
var nodeReads = stuck.Reads[string]{Patience: time.Second}

// inspector reads a live process in /proc, and decides whether it is the host's.
type inspector struct {
	node host.Host
	// members is nil if the cgroups cannot be read, and cgroupsErr says why.
	members    *cgroups.Members
	cgroupsErr error
	// hostFiles is replaced and never changed, as a read that was given up on may still use it.
	hostFiles atomic.Pointer[hostFiles]
	// until is when reading ends.
	until time.Time
	// hung counts the reads that did not return, and late those that were not made, as the time was up.
	hung, late int
}

// hostFiles tells the host's programs from the workloads'.
type hostFiles struct {
	// roots are the root folders of the node and of its daemons.
	roots []fileID
	// folders hold only programs that an administrator has installed.
	folders []string
}

// inspection is what /proc says of a process. Its side is unseen if that has ended.
type inspection struct {
	cgroups.Owner
	side     side
	mappings []*mapping
}

func newInspector(node host.Host, until time.Time) *inspector {
	in := &inspector{node: node, until: until}
	// This one reads every group, and so gets longer than the others. Without it, the root folders still tell a container from the host.
	ctx, cancel := context.WithTimeout(context.Background(), min(cgroupsTimeout, time.Until(until)/2))
	defer cancel()
	in.members, in.cgroupsErr = host.ReadUntil(ctx, func() (*cgroups.Members, error) {
		fs, err := cgroups.Open(node.Resolve("/sys/fs/cgroup"))
		if err != nil {
			return nil, err
		}
		return fs.Members(node.Proc), nil
	})
	root, _ := guarded(in, node.Root, func() fileID { return identify(node.Root) })
	in.hostFiles.Store(&hostFiles{roots: []fileID{root}, folders: []string{"/usr/", "/bin/", "/sbin/", "/lib/", "/lib64/", "/opt/cni/bin/"}})
	return in
}

// trustDaemon takes a daemon's files for the host's. It reports false for a process that has
// ended or is in a pod, as any pod can call a process kubelet.
func (in *inspector) trustDaemon(pid int) bool {
	type daemonFiles struct {
		program string
		root    fileID
	}
	found, _ := guarded(in, in.folder(pid), func() (found daemonFiles) {
		if in.members.Owner(in.members.GroupNow(pid)).PodUID == "" {
			found.program, _ = os.Readlink(in.folder(pid) + "/exe") // It may have ended.
			found.root = identify(in.folder(pid) + "/root")
		}
		return found
	})
	if found.program == "" {
		return false
	}
	files := *in.hostFiles.Load()
	if !slices.Contains(files.roots, found.root) {
		files.roots = append(slices.Clip(files.roots), found.root)
	}
	// k3s and others keep runc and the shim beside their daemons.
	if folder := path.Dir(found.program); len(folder) > 1 && !slices.Contains(files.folders, folder+"/") {
		files.folders = append(slices.Clip(files.folders), folder+"/")
	}
	in.hostFiles.Store(&files)
	return true
}

// guarded gives a read its deadline. read must change nothing that others use, as it may return much later.
func guarded[T any](in *inspector, key string, read func() T) (value T, returned bool) {
	if in.hung >= maxHung {
		return value, false
	}
	if time.Now().After(in.until) {
		in.late++
		return value, false
	}
	result := stuck.One(&nodeReads, key, read)
	if !result.Done {
		in.hung++
	}
	return result.Value, result.Done
}

// identify returns a file's device and inode, or zero.
func identify(name string) fileID {
	var stat unix.Stat_t
	if unix.Stat(name, &stat) != nil {
		return fileID{}
	}
	return fileID{device: stat.Dev, inode: stat.Ino}
}

func (in *inspector) folder(pid int) string { return in.node.Proc + "/" + strconv.Itoa(pid) }

// inspect reads a process. was is its owner so far.
func (in *inspector) inspect(pid int, was cgroups.Owner, withMappings bool) (_ inspection, returned bool) {
	return guarded(in, in.folder(pid), func() (seen inspection) {
		// On version 1, a process that is ending shows as being in no group.
		if seen.Owner = in.members.Owner(in.members.GroupNow(pid)); seen.PodUID == "" {
			seen.Owner = was
		}
		if seen.side = in.sideOf(pid, seen.Owner); seen.side == ofHost && withMappings {
			seen.mappings = readMappings(in.folder(pid) + "/maps")
		}
		return seen
	})
}

// sideOf takes a process for the host's if it is in no pod's container, and sees the files of the node or of a
// daemon. That includes CRI-O's conmon, which is in a pod, and leaves out the containers of Docker.
func (in *inspector) sideOf(pid int, owner cgroups.Owner) side {
	if owner.ContainerID != "" {
		return ofWorkload
	}
	switch root := identify(in.folder(pid) + "/root"); {
	case root == fileID{}:
		return unseen
	case slices.Contains(in.hostFiles.Load().roots, root):
		return ofHost
	default:
		return ofWorkload
	}
}

func (in *inspector) inHostFolder(name string) bool {
	return name == path.Clean(name) && slices.ContainsFunc(in.hostFiles.Load().folders, func(folder string) bool { return strings.HasPrefix(name, folder) })
}

// readMappings returns the executable memory that a file /proc/PID/maps lists.
func readMappings(name string) (mappings []*mapping) {
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan() && len(mappings) < maxMappings; {
		// A line is like "00400000-00452000 r-xp 00000000 08:02 173521   /usr/bin/a name".
		fields := strings.SplitN(lines.Text(), " ", 6)
		if len(fields) < 6 || !strings.Contains(fields[1], "x") {
			continue
		}
		m := perf.Mapping{Path: strings.Clone(strings.TrimLeft(fields[5], " "))}
		var access string
		var major, minor uint32
		if _, err := fmt.Sscanf(lines.Text(), "%x-%x %s %x %x:%x %d", &m.Start, &m.End, &access, &m.Offset, &major, &minor, &m.Inode); err == nil {
			m.Device = unix.Mkdev(major, minor)
			mappings = append(mappings, newMapping(m))
		}
	}
	return mappings
}
