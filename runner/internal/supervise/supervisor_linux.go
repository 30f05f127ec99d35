package supervise

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	supervisorName = "nodeobs-supervisor"
	notStarted     = 127
	signalled      = 128
)

// This is not left to main, because a program that forgot it would run itself again
// in the supervisor's place.
func init() {
	if len(os.Args) != 2 || os.Args[0] != supervisorName {
		return
	}
	code, err := supervise(os.Args[1])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = notStarted
	}
	os.Exit(code)
}

func supervise(orders string) (exitCode int, err error) {
	var c Command
	if err := json.Unmarshal([]byte(orders), &c); err != nil {
		return 0, err
	}
	childEnded, finish, kill := make(chan os.Signal, 1), make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(childEnded, unix.SIGCHLD)
	signal.Notify(finish, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	go func() {
		defer close(kill)
		if n, _ := os.Stdin.Read(make([]byte, 1)); n > 0 {
			_ = unix.Kill(os.Getpid(), unix.SIGTERM)
			_, _ = os.Stdin.Read(make([]byte, 1))
		}
	}()

	f := family{exitCode: signalled + int(unix.SIGKILL)}
	if f.program, err = start(c); err != nil {
		return 0, fmt.Errorf("starting %s: %w", c.Args[0], err)
	}
	// wait returns false if it is time for SIGKILL.
	wait := func(done func() bool, timeout <-chan time.Time, interrupt <-chan os.Signal) bool {
		for f.reap(); !done(); f.reap() {
			select {
			case <-childEnded:
			case <-interrupt:
				return true
			case <-timeout:
				return false
			case <-kill:
				return false
			}
		}
		return true
	}
	if wait(func() bool { return f.program == 0 }, nil, finish) && !f.gone {
		signalChildren(unix.SIGTERM)
		wait(func() bool { return f.gone }, time.After(grace), nil)
	}
	// Each round's orphans are the next round's children.
	for giveUp := time.Now().Add(killTimeout); !f.gone && time.Now().Before(giveUp); f.reap() {
		signalChildren(unix.SIGKILL)
		time.Sleep(10 * time.Millisecond)
	}
	return f.exitCode, nil
}

func start(c Command) (pid int, err error) {
	size := uint64(c.MaxFileSize)
	if err := errors.Join(
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
		lowerLimit(unix.RLIMIT_FSIZE, size),
		lowerLimit(unix.RLIMIT_CORE, 0),
	); err != nil {
		return 0, err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	return syscall.ForkExec(c.Args[0], c.Args, &syscall.ProcAttr{
		Dir:   c.Dir,
		Env:   c.Env,
		Files: []uintptr{null.Fd(), os.Stdout.Fd(), os.Stderr.Fd()},
		// In a session of its own, neither its "kill 0" nor our signals to its groups reach anyone else.
		Sys: &syscall.SysProcAttr{Setsid: true, Chroot: c.Root},
	})
}

func lowerLimit(resource int, most uint64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil {
		return err
	}
	return unix.Setrlimit(resource, &unix.Rlimit{Cur: min(limit.Cur, most), Max: min(limit.Max, most)})
}

// family is the program and its descendants.
type family struct {
	// program is its process ID, until it ends.
	program  int
	exitCode int
	// gone says that no descendant is left.
	gone bool
}

func (f *family) reap() {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
		switch {
		case pid <= 0:
			f.gone = errors.Is(err, unix.ECHILD)
			return
		case pid != f.program:
		case status.Signaled():
			f.program, f.exitCode = 0, signalled+int(status.Signal())
		default:
			f.program, f.exitCode = 0, status.ExitStatus()
		}
	}
}

// signalChildren signals the process group of each direct child. Nobody else can reap
// those, so their IDs cannot have passed to one of the node's own processes.
func signalChildren(sig unix.Signal) {
	parentLine := fmt.Appendf(nil, "\nPPid:\t%d\n", os.Getpid())
	groups := map[int]bool{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// Unlike stat, status takes no lock that a stuck process may hold.
		if status, _ := os.ReadFile("/proc/" + entry.Name() + "/status"); !bytes.Contains(status, parentLine) {
			continue
		}
		if group, err := unix.Getpgid(pid); err == nil && group > 1 && !groups[group] {
			groups[group] = true
			_ = unix.Kill(-group, sig)
		}
	}
}
