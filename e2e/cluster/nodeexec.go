package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Path returns a path by which the caller sees a file of the node, through the
// node's own mounts. It is short enough to dial a Unix socket by. An absolute
// symbolic link on the way leads back to the caller's root.
//
// Once the node is gone, the path does not exist.
func (n *Node) Path(nodePath string) string {
	pid, _ := n.supervisor().PID() // There is no /proc/0.
	return filepath.Join(fmt.Sprintf("/proc/%d/root", pid), filepath.Clean("/"+nodePath))
}

// Command returns a command that runs in all of the node's namespaces. It starts
// in the checkout, which is read-only there, and its PATH holds the checkout's
// bin, the cluster's tools, the machine's /usr/bin and busybox's applets.
// SIGTERM and SIGINT reach it, and ending ctx kills it with its children.
func (n *Node) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	return n.cluster.commandOn(ctx, n.Name(), name, args)
}

func (c *Cluster) commandOn(ctx context.Context, node, name string, args []string) *exec.Cmd {
	args = append([]string{"--checkout", c.paths.checkout, "on", node, "--", name}, args...)
	cmd := exec.CommandContext(ctx, c.paths.executable(), args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// Enter runs a command in the node on the caller's standard streams, and returns
// its exit code as a shell would. It implements "devcluster on", and moves the
// caller into the node for good: other programs use [Node.Command].
func (n *Node) Enter(ctx context.Context, name string, args ...string) (exitCode int, err error) {
	runtime.LockOSThread()
	if err := n.joinNamespaces(); err != nil {
		return 0, fmt.Errorf("entering %s: %w", n.Name(), err)
	}
	checkout := n.cluster.paths.checkout
	if err := errors.Join(os.Chdir(checkout), os.Setenv("PATH", checkout+"/bin:"+nodePATH)); err != nil {
		return 0, err
	}

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		for sig := range signals {
			_ = cmd.Process.Signal(sig)
		}
	}()
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, err
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

func (n *Node) joinNamespaces() error {
	pid, err := n.supervisor().PID()
	if err != nil {
		return err
	}
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return err
	}
	defer unix.Close(pidfd)
	if err := n.cgroup().Child(DaemonCgroup).Join(); err != nil {
		return err
	}
	// A thread can change its mount namespace only once its root is its own.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	return unix.Setns(pidfd, unix.CLONE_NEWPID|unix.CLONE_NEWNS|unix.CLONE_NEWNET|
		unix.CLONE_NEWUTS|unix.CLONE_NEWIPC|unix.CLONE_NEWCGROUP)
}

// run runs cmd, and puts its output in the error if it fails.
func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}
