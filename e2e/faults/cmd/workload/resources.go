package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const mebibyte = 1 << 20

func compute() { sha256.Sum256(make([]byte, 16<<10)) }

// spin keeps three threads busy for each CPU.
func spin() error {
	threads := 3 * runtime.NumCPU()
	runtime.GOMAXPROCS(threads + 1)
	for range threads {
		go func() {
			for {
				compute()
			}
		}()
	}
	return nil
}

// serve works for a percentage of one CPU, in short bursts as a server does.
func serve(percent int) error {
	const period = 20 * time.Millisecond
	go func() {
		runtime.LockOSThread()
		for range time.Tick(period) {
			for end := threadTime() + period*time.Duration(percent)/100; threadTime() < end; {
				compute()
			}
		}
	}()
	return nil
}

func threadTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used) // Every Linux has this clock.
	return time.Duration(used.Nano())
}

func holdMemory(mebibytes int) error {
	_, err := unix.Mmap(-1, 0, mebibytes*mebibyte, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_POPULATE)
	return err
}

// leakThreads starts a number of threads, and then up to 100 processes. Processes take the last
// places under a limit because Go's runtime does not survive being refused a thread.
func leakThreads(count int) error {
	var locked sync.WaitGroup
	locked.Add(count)
	for range count {
		go func() {
			runtime.LockOSThread()
			locked.Done()
			select {}
		}()
	}
	locked.Wait()
	go func() {
		for started := 0; started < 100; time.Sleep(250 * time.Millisecond) {
			if err := exec.Command("sleep", "600").Start(); err != nil {
				fmt.Println("refused:", err)
			} else {
				started++
			}
		}
	}()
	return nil
}

// leakDescriptors opens sockets until it reaches a limit, which it sets as ulimit would.
func leakDescriptors(limit int) error {
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: uint64(limit), Max: uint64(limit)}); err != nil {
		return err
	}
	return openUntilRefused(limit, func() (int, error) { return unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0) })
}

// leakInotify uses up its user's inotify instances.
func leakInotify(most int) error {
	if os.Getuid() == 0 {
		return errors.New("root's inotify instances are the whole machine's: run this as another user")
	}
	return openUntilRefused(most, func() (int, error) { return unix.InotifyInit1(0) })
}

// leakWatches uses up its user's inotify watches, on folders that it makes below dir.
func leakWatches(most int, dir string) error {
	instance, err := unix.InotifyInit1(0)
	if err != nil {
		return err
	}
	return openUntilRefused(most, func() (int, error) {
		folder, err := os.MkdirTemp(dir, "")
		if err != nil {
			return 0, err
		}
		return unix.InotifyAddWatch(instance, folder, unix.IN_MODIFY)
	})
}

// sendDatagrams has the kernel track 200 more connections a second, to the ports of its node's address.
func sendDatagrams(node string) error {
	address, err := netip.ParseAddr(node)
	if err != nil {
		return err
	}
	socket, err := net.ListenUDP("udp", nil)
	if err != nil {
		return err
	}
	go func() {
		for sent := 0; ; sent++ {
			_, _ = socket.WriteToUDPAddrPort(nil, netip.AddrPortFrom(address, uint16(20000+sent%40000))) // A full table drops them.
			if sent%20 == 0 {
				time.Sleep(100 * time.Millisecond)
			}
		}
	}()
	return nil
}

func openUntilRefused(most int, open func() (int, error)) error {
	// The runtime needs descriptors for its first timer, and could not get them later.
	time.Sleep(time.Millisecond)
	for range most + 1 {
		if _, err := open(); errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOSPC) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return fmt.Errorf("the limit is above %d", most)
}

// leakMounts binds one folder to many others below dir.
func leakMounts(count int, dir string) error {
	source := filepath.Join(dir, "staging")
	if err := os.MkdirAll(source, 0o755); err != nil {
		return err
	}
	for i := range count {
		target := filepath.Join(dir, fmt.Sprintf("vol-%05d", i))
		if err := errors.Join(os.Mkdir(target, 0o755), unix.Mount(source, target, "", unix.MS_BIND, "")); err != nil {
			return err
		}
	}
	return nil
}

func holdDeletedFile(mebibytes int, dir string) error {
	// An os.File would be closed when it is collected.
	path := filepath.Join(dir, "buffer.log")
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(os.Remove(path), unix.Fallocate(fd, 0, 0, int64(mebibytes)*mebibyte))
}

func holdLock(path string) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CREAT, 0o644)
	if err != nil {
		return err
	}
	return unix.Flock(fd, unix.LOCK_EX)
}

// vetFile has every opening of one file wait for a permission that it never gives. They go on when this process ends.
func vetFile(path string) error {
	group, err := unix.FanotifyInit(unix.FAN_CLASS_CONTENT, unix.O_RDONLY)
	if err != nil {
		return err
	}
	return unix.FanotifyMark(group, unix.FAN_MARK_ADD|unix.FAN_MARK_DONT_FOLLOW, unix.FAN_OPEN_PERM, unix.AT_FDCWD, path)
}
