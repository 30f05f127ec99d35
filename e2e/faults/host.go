package faults

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/nodeobs/node-observability-operator/e2e/cluster"
)

// output runs a shell script inside the node, with args as $1 and so on.
func (s *Scene) output(ctx context.Context, script string, args ...string) (string, error) {
	cmd := s.host.Command(ctx, "sh", append([]string{"-ec", script, "sh"}, args...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("on %s, %q %v: %w: %s", s.Node(), script, args, err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

// sh is the step that runs a shell script inside the node.
func (s *Scene) sh(script string, args ...string) step {
	return func(ctx context.Context) error {
		_, err := s.output(ctx, script, args...)
		return err
	}
}

// change is the step that runs one script now, and another when the scene is undone. Both get args.
func (s *Scene) change(script, undo string, args ...string) step {
	return func(ctx context.Context) error {
		s.onUndo(s.sh(undo, args...))
		return s.sh(script, args...)(ctx)
	}
}

// untilTrue waits until a script succeeds inside the node.
func (s *Scene) untilTrue(what, script string, args ...string) step {
	return until(what, s.sh(script, args...))
}

// untilGoroutine waits until the kubelet has a goroutine in a function.
func (s *Scene) untilGoroutine(function string) step {
	return until("the kubelet waits in "+function, func(ctx context.Context) error {
		stacks, err := s.host.AskKubelet(ctx, "/debug/pprof/goroutine?debug=1")
		if err == nil && !strings.Contains(string(stacks), function) {
			err = fmt.Errorf("no goroutine is in %s", function)
		}
		return err
	})
}

// service starts the workload program with args as systemd would: outside any pod, as a child of
// the node's init, in a cgroup of its own. It returns when the program has logged that it is ready.
func (s *Scene) service(name, args string) step {
	const (
		start = `ln -sf "$2" "/tmp/$1"; setsid "/tmp/$1" $3 >"/tmp/$1.log" 2>&1 & echo $! >"/tmp/$1.pid"`
		stop  = `pid=$(cat "/tmp/$1.pid"); if grep -qsx "$1" "/proc/$pid/comm"; then kill -KILL "$pid"; fi; rm -f "/tmp/$1" "/tmp/$1.log" "/tmp/$1.pid"`
	)
	return func(ctx context.Context) error {
		unit := s.unit(name)
		return inOrder(ctx, unit.create, s.change(start, stop, name, s.workload, args), unit.adopt(`$(cat /tmp/`+name+`.pid)`),
			s.untilTrue(name+" is ready", `grep -q ready "$1" || { cat "$1" >&2; exit 1; }`, "/tmp/"+name+".log"))
	}
}

// wrap puts a shell script in front of one of the node's programs. Unless the script exits, the program runs after it.
// In the script, hang sleeps for ten minutes or until the scene is undone.
func (s *Scene) wrap(program, script string) step {
	const (
		replace = `mkdir -p /opt/real; printf %s "$2" >/opt/real/wrapper; chmod +x /opt/real/wrapper
			cp -P "/opt/bin/$1" /opt/real/; mv /opt/real/wrapper "/opt/bin/$1"`
		restore = `mv "/opt/real/$1" "/opt/bin/$1"; ln -s "/opt/bin/$1" "/opt/real/$1"
			for pid in $(cat /run/sleepers 2>/dev/null); do if grep -qsx sleep "/proc/$pid/comm"; then kill "$pid" || true; fi; done
			rm -f /run/sleepers`
	)
	wrapper := fmt.Sprintf(`#!/bin/sh
hang() { sleep 600 >/dev/null 2>&1 & echo $! >>/run/sleepers; wait $! 2>/dev/null; }
%s
exec /opt/real/%s "$@"
`, script, program)
	return s.change(`rm -f "/opt/real/$1"; `+replace, restore, program, wrapper)
}

// untilHanging waits until a wrapped program hangs in a number of calls.
func (s *Scene) untilHanging(calls int) step {
	return s.untilTrue("the calls hang", `[ "$(wc -l </run/sleepers)" -ge "$1" ]`, fmt.Sprint(calls))
}

// shrinkRun gives the node's /run, where the runtime keeps its state, a lower limit: a size, or nr_inodes.
func (s *Scene) shrinkRun(limit string) step {
	return func(ctx context.Context) error {
		before, err := s.output(ctx, `stat -f -c 'nr_blocks=%b,nr_inodes=%c' /run`)
		if err != nil {
			return err
		}
		return s.change(`mount -o "remount,$1" /run`, `mount -o "remount,$2" /run`, limit, before)(ctx)
	}
}

// group is a cgroup of the node, by its path from the node's root.
type group struct {
	*Scene
	path string
}

func (s *Scene) unit(name string) group { return group{s, "/system.slice/" + name + ".service"} }

// group returns the cgroup of the app's one pod.
func (a *app) group(ctx context.Context) (group, error) {
	pod, err := a.onlyPod(ctx)
	if err != nil {
		return group{}, err
	}
	class := strings.TrimPrefix(strings.ToLower(string(pod.Status.QOSClass)), "guaranteed")
	if !a.onVM() {
		return group{a.Scene, path.Join("/kubepods", class, "pod"+string(pod.UID))}, nil
	}
	// systemd names each slice after those above it.
	folder, slice := "/kubepods.slice", "kubepods"
	for _, part := range strings.Fields(class + " pod" + strings.ReplaceAll(string(pod.UID), "-", "_")) {
		slice += "-" + part
		folder = path.Join(folder, slice+".slice")
	}
	return group{a.Scene, folder}, nil
}

func (s *Scene) hasCgroupV2() bool {
	if s.onVM() {
		return true
	}
	_, err := os.Stat(s.node.Path("/sys/fs/cgroup/cgroup.controllers"))
	return err == nil
}

// file returns the path of one of the group's files. On cgroup v1 the start of its name says which hierarchy has it.
func (g group) file(name string) string {
	controller, _, _ := strings.Cut(name, ".")
	if g.hasCgroupV2() {
		controller = ""
	}
	return path.Join("/sys/fs/cgroup", controller, g.path, name)
}

// dirs returns the group's folder in each hierarchy in which systemd keeps a unit.
func (g group) dirs() []string {
	if g.hasCgroupV2() {
		return []string{path.Join("/sys/fs/cgroup", g.path)}
	}
	var dirs []string
	for _, hierarchy := range []string{"cpu", "cpuacct", "memory", "pids", "blkio", "systemd"} {
		if _, err := os.Stat(g.node.Path("/sys/fs/cgroup/" + hierarchy)); err == nil {
			dirs = append(dirs, path.Join("/sys/fs/cgroup", hierarchy, g.path))
		}
	}
	return dirs
}

// create makes the group. Undoing that moves its processes to where the node's daemons are.
func (g group) create(ctx context.Context) error {
	g.onUndo(g.untilTrue(g.path+" is removed", `for dir; do
		[ -d "$dir" ] || continue
		for pid in $(cat "$dir/cgroup.procs"); do echo "$pid" >"$dir/../../`+cluster.DaemonCgroup+`/cgroup.procs"; done
		rmdir "$dir"
	done`, g.dirs()...))
	return g.sh(`for dir; do
		mkdir -p "$dir"
		if [ -e "$dir/../cgroup.subtree_control" ]; then echo '+cpu +memory +pids' >"$dir/../cgroup.subtree_control"; fi
	done`, g.dirs()...)(ctx)
}

// adopt moves a process into the group. pid is a word of the shell's.
func (g group) adopt(pid string) step {
	return g.sh(`pid=`+pid+`; for dir; do echo "$pid" >"$dir/cgroup.procs"; done`, g.dirs()...)
}

func (g group) write(file, value string) step { return g.sh(`echo "$2" >"$1"`, g.file(file), value) }

// freeze stops every process of the group, as runc does while it updates a container.
func (g group) freeze(ctx context.Context) error {
	file, frozen, thawed := "freezer.state", "FROZEN", "THAWED"
	if g.hasCgroupV2() {
		file, frozen, thawed = "cgroup.freeze", "1", "0"
	}
	return g.change(`echo "$2" >"$1"`, `[ ! -e "$1" ] || echo "$3" >"$1"`, g.file(file), frozen, thawed)(ctx)
}

// limitCPU gives the group a quota, in microseconds of every 100 ms.
func (g group) limitCPU(quota string) step {
	if g.hasCgroupV2() {
		return g.write("cpu.max", quota+" 100000")
	}
	return g.write("cpu.cfs_quota_us", quota)
}

// inGroup is a step for the cgroup of the app's one pod, which need not exist until the step is taken.
func (a *app) inGroup(do func(group) step) step {
	return func(ctx context.Context) error {
		g, err := a.group(ctx)
		if err != nil {
			return err
		}
		return do(g)(ctx)
	}
}

func untilThrottled(g group) step {
	return g.untilTrue(g.path+" is throttled", `[ "$(sed -n 's/^nr_throttled //p' "$1")" -ge 10 ]`, g.file("cpu.stat"))
}
