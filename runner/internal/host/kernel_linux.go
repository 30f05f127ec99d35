package host

import (
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
)

// DumpSignal makes CRI-O and containerd write their goroutines to a file.
var DumpSignal os.Signal = unix.SIGUSR1

// KernelLog returns the end of the kernel's log, and leaves it for other readers.
func KernelLog(most int) ([]byte, error) {
	log := make([]byte, most)
	n, err := unix.Klogctl(unix.SYSLOG_ACTION_READ_ALL, log)
	if err != nil {
		return nil, os.NewSyscallError("syslog", err)
	}
	return log[:n], nil
}

// readShort returns the first 512 bytes of a file of /proc, or nothing. It is cheap enough to call for each thread.
func readShort(name string) string {
	var buf [512]byte
	return string(kernfile.Read(name, buf[:]))
}

// openPlain follows no link, and waits for no FIFO's writer.
func openPlain(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
}

func ownerOf(info fs.FileInfo) string {
	return strconv.FormatUint(uint64(info.Sys().(*syscall.Stat_t).Uid), 10)
}

func tryLock(file *os.File) bool { return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil }
