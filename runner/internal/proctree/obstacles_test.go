//go:build linux

package proctree

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
)

// obstaclesOf describes this process as a daemon, with the waits for locks that it had as the window opened.
func obstaclesOf(before LockWaits) census.Process {
	now := Take("/proc", nil)
	changes := Changes(now, now)
	now.Describe(changes, []int{os.Getpid()})
	now.DescribeObstacles(changes, now, before)
	return changes[slices.IndexFunc(changes, func(p census.Process) bool { return p.PID == os.Getpid() })]
}

func TestAWaitForALockNamesItsHolderAndItsFile(t *testing.T) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "lock")
	// A lock belongs to an open file, so a process can wait for itself.
	holder, waiter := nodetest.Must(os.Create(path)), nodetest.Must(os.Open(path))
	defer waiter.Close()
	nodetest.Check(unix.Flock(int(holder.Fd()), unix.LOCK_EX))
	locked := make(chan error)
	go func() { locked <- unix.Flock(int(waiter.Fd()), unix.LOCK_EX) }()
	g.Eventually(ReadLockWaits, "1m").WithArguments("/proc").Should(HaveKey(os.Getpid()))

	g.Expect(obstaclesOf(ReadLockWaits("/proc")).Lock).To(Equal(&census.LockWait{Holder: os.Getpid(), Path: path}))
	g.Expect(obstaclesOf(nil).Lock).To(BeNil(), "A wait that began within the window may be a moment's.")
	holder.Close()
	g.Expect(<-locked).To(Succeed())
}

func TestTheListOfLocks(t *testing.T) {
	NewWithT(t).Expect(parseLocks(`1: POSIX  ADVISORY  WRITE 812 fd:01:5243 0 EOF
1: -> POSIX  ADVISORY  WRITE 977 fd:01:5243 0 EOF
1:  -> POSIX  ADVISORY  READ 978 fd:01:5243 0 EOF
2: OFDLCK ADVISORY  WRITE -1 00:1a:77 0 EOF
2: -> POSIX  ADVISORY  WRITE 990 00:1a:77 0 EOF
3: FLOCK  ADVISORY  WRITE 5 00:1a:78 0 EOF
4: cut short
4: -> FLOCK  ADVISORY  WRITE 991 00:1a:79 0 EOF
`)).To(Equal(LockWaits{977: {812, 5243}, 978: {812, 5243}}))
}

func TestOnlyAFanotifyGroupThatAsksForPermissionVetsFiles(t *testing.T) {
	for class, want := range map[uint]bool{unix.FAN_CLASS_NOTIF: false, unix.FAN_CLASS_CONTENT: true} {
		// It marks no file, and so holds nobody up.
		group, err := unix.FanotifyInit(class|unix.FAN_CLOEXEC, unix.O_RDONLY)
		if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
			t.Skip("It takes root, and a kernel with fanotify.")
		}
		nodetest.Check(err)
		NewWithT(t).Expect(obstaclesOf(nil).VetsFiles).To(Equal(want))
		nodetest.Check(unix.Close(group))
	}
}
