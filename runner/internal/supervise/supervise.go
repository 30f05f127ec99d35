// Package supervise runs a program so that nothing it starts outlives it.
//
// A process group loses a child that calls setsid, and a PID namespace would keep
// the program from addressing the node's processes. So the program runs below a
// supervisor: a second copy of this executable, which the kernel makes the parent of
// every orphan. The supervisor also cleans up if its caller is killed.
package supervise

import (
	"io"
	"time"
)

const (
	// grace is the time between SIGTERM and SIGKILL.
	grace = 3 * time.Second
	// killTimeout is how long SIGKILL is given. A task in uninterruptible sleep dies only when it wakes.
	killTimeout = 3 * time.Second
)

// Command is a program to run. It inherits no variable and no standard input.
type Command struct {
	// Args begins with the program's absolute path.
	Args []string
	Env  []string
	// Root, if set, is the directory to chroot to. The program and Dir are within it.
	Root string
	Dir  string
	// MaxFileSize is the size past which the kernel refuses writes to any one file.
	MaxFileSize int64

	Stdout, Stderr io.Writer `json:"-"`
	// Finish, once closed, sends SIGTERM, which SIGKILL follows after a few seconds.
	Finish <-chan struct{} `json:"-"`
}
