package faults

import (
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/e2e/cluster"
)

// In these faults, a daemon is at fault itself.
var sickDaemons = []Fault{runtimeLock, runtimeRestarts, kubeletRestarts, kubeletRestartsSlowly}

var kubeletRestarts = Fault{
	Name: "kubelet-restarts", Culprit: theKubelet,
	Stage: func(ctx context.Context, s *Scene) error {
		return s.crashLoop(ctx, s.node.KillKubelet, s.node.StartKubelet)
	},
}

// kubeletRestartsSlowly has the pause of kubeadm's unit, RestartSec=10, after each end.
var kubeletRestartsSlowly = Fault{
	Name: "kubelet-restarts-slowly", Culprit: theKubelet, NeedsAgent: true,
	Stage: func(ctx context.Context, s *Scene) error {
		return s.crashLoop(ctx, s.node.KillKubelet, func(ctx context.Context) error {
			time.Sleep(10 * time.Second)
			return s.node.StartKubelet(ctx)
		})
	},
}

var runtimeRestarts = Fault{
	Name: "runtime-restarts", Culprit: theRuntime,
	Stage: func(ctx context.Context, s *Scene) error {
		return s.crashLoop(ctx, s.node.KillRuntime, s.restartRuntime)
	},
}

func (s *Scene) restartRuntime(ctx context.Context) error {
	return s.node.RestartRuntime(ctx, cluster.RuntimeOptions{})
}

// crashLoop has a daemon die 4 s after each start, and starts it again as systemd would.
func (s *Scene) crashLoop(ctx context.Context, kill, start step) error {
	var restarts atomic.Int32
	s.onUndo(s.node.StartKubelet)
	s.keepDoing(ctx, 4*time.Second, func(ctx context.Context) error {
		defer restarts.Add(1)
		return inOrder(context.WithoutCancel(ctx), kill, start)
	})
	return until("the daemon has restarted", func(context.Context) error { return atLeast(2, int(restarts.Load())) })(ctx)
}

// runtimeLock has the runtime log to a pipe that is full. One goroutine then keeps the logger's
// lock for good, and every call that logs waits for that lock.
var runtimeLock = Fault{
	Name: "runtime-lock", Culprit: theRuntime, Blocks: []string{"RunPodSandbox"},
	Stage: func(ctx context.Context, s *Scene) error {
		return inOrder(ctx, s.startPodsBehind(s.blockRuntimeLog, s.app("coupons", idle), 4), s.untilGoroutine("RunPodSandbox"))
	},
}

func (s *Scene) blockRuntimeLog(ctx context.Context) (err error) {
	log := s.node.RuntimeLog()
	if err := os.Rename(log, log+".kept"); err != nil {
		return err
	}
	// The runtime keeps the pipe open, so the log can have its name back.
	defer func() { err = errors.Join(err, os.Rename(log+".kept", log)) }()
	if err := unix.Mkfifo(log, 0o600); err != nil {
		return err
	}
	pipe, err := os.OpenFile(log, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	s.onUndo(func(ctx context.Context) error {
		// Once the pipe is read, the runtime can finish its calls and stop. Closing the pipe ends the copy.
		defer pipe.Close()
		go func() { _, _ = io.Copy(io.Discard, pipe) }()
		return inOrder(ctx, s.restartRuntime, s.node.StartKubelet)
	})
	if err := inOrder(ctx, s.restartRuntime, s.node.StartKubelet); err != nil {
		return err
	}
	return fill(pipe)
}

// fill writes single bytes, which leave no room even for a short line.
func fill(pipe *os.File) error {
	err := pipe.SetWriteDeadline(time.Now().Add(time.Second))
	for err == nil {
		_, err = pipe.WriteString("\n")
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil
	}
	return err
}
