//go:build linux

// Package statfs asks file systems how full they are, including those that never answer.
//
// Once a FUSE server has read a request, not even SIGKILL frees the thread that waits for the answer, and
// the thread's process and pod cannot end. So a mount that needs a server is asked by a [Prober], a second
// copy of this executable that can be left behind.
package statfs

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

// Patience is how long an answer is waited for.
const Patience = 2 * time.Second

var reads = stuck.Reads[Target]{Patience: Patience}

// Target is a file system.
type Target struct {
	// Path leads to it from this process.
	Path   string
	Device uint64
}

// Answer is what came of asking one. It is neither done nor hung if it was not asked, as too many others hang.
type Answer struct {
	Done, Hung bool
	Took       time.Duration
	// Errno is 0 unless the call failed.
	Errno unix.Errno
	// Space is in bytes, without what is reserved for root.
	Space, Inodes Use
}

// Use is how much of something is taken.
type Use struct{ Used, Limit int64 }

// Ask asks from this process, and returns the answers in the same order.
func Ask(targets []Target) []Answer { return askEach(targets, ask) }

func askEach(targets []Target, ask func(Target) Answer) []Answer {
	answers := make([]Answer, len(targets))
	for i, result := range stuck.Each(&reads, targets, ask) {
		answers[i] = result.Value
		answers[i].Done, answers[i].Hung = result.Done, result.Hung
	}
	return answers
}

func ask(target Target) Answer {
	var stat unix.Statfs_t
	began := time.Now()
	err := unix.Statfs(target.Path, &stat)
	for errors.Is(err, unix.EINTR) { // Go's own signals interrupt some file systems.
		err = unix.Statfs(target.Path, &stat)
	}
	answer := Answer{Took: time.Since(began)}
	if errors.As(err, &answer.Errno) {
		return answer
	}
	// A server can claim any figures. Those that make no sense are left out.
	const most = 1 << 61
	if size := uint64(stat.Frsize); size > 0 && stat.Bfree <= stat.Blocks && max(stat.Blocks, stat.Bavail) < most/size {
		used := stat.Blocks - stat.Bfree
		answer.Space = Use{int64(used * size), int64((used + stat.Bavail) * size)}
	}
	if stat.Ffree <= stat.Files && stat.Files < most {
		answer.Inodes = Use{int64(stat.Files - stat.Ffree), int64(stat.Files)}
	}
	return answer
}
