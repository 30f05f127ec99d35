package supervise

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"syscall"
	"time"
)

// Run returns when the program and all that it started have ended. When ctx is done
// it kills them. The exit code is as a shell gives it: 128 plus the number of a fatal
// signal, or 127 for a program that could not be started.
func Run(ctx context.Context, c Command) (exitCode int, err error) {
	orders, err := json.Marshal(c)
	if err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe", string(orders))
	cmd.Args[0], cmd.Env = supervisorName, []string{"GOMAXPROCS=1"}
	cmd.Stdout, cmd.Stderr = c.Stdout, c.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C is for the caller alone.
	// A byte on this pipe asks for SIGTERM, and its end for SIGKILL.
	control, err := cmd.StdinPipe()
	if err != nil {
		return 0, err
	}
	cmd.Cancel, cmd.WaitDelay = control.Close, killTimeout+time.Second
	if err := cmd.Start(); err != nil {
		return 0, err
	}

	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err = <-ended:
	case <-c.Finish:
		_, _ = control.Write([]byte{0}) // It fails only if the supervisor has ended.
		err = <-ended
	}
	if state := cmd.ProcessState; state == nil || !state.Exited() {
		return 0, fmt.Errorf("its supervisor ended early: %w", err)
	}
	return cmd.ProcessState.ExitCode(), nil
}
