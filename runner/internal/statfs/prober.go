//go:build linux

package statfs

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
)

const (
	namePrefix = "nodeobs-"
	// ProberName is the name of a prober's process.
	ProberName = namePrefix + "statfs"
	// replyTimeout is well above what a prober takes when as many mounts hang as it will ask.
	replyTimeout = Patience + 6*time.Second
	// exitTimeout is how long a prober that was killed may take to go.
	exitTimeout = 500 * time.Millisecond
)

// This is not left to main, because a program that forgot it would run itself again in the prober's place.
func init() {
	if len(os.Args) == 1 && os.Args[0] == ProberName {
		serve()
		os.Exit(0)
	}
}

// serve answers each list of targets on the standard input, until that ends.
func serve() {
	nameThread(ProberName)
	requests, replies := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	for {
		var targets []Target
		if requests.Decode(&targets) != nil || replies.Encode(askEach(targets, askByName)) != nil {
			return
		}
	}
}

// askByName names its thread for the file system while it waits, which tells later runners what it is stuck on.
func askByName(target Target) Answer {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	nameThread(threadName(target.Device))
	defer nameThread(ProberName)
	return ask(target)
}

// threadName fits the kernel's 15 characters.
func threadName(device uint64) string {
	return namePrefix + strconv.FormatUint(uint64(unix.Major(device))<<20|uint64(unix.Minor(device)), 36)
}

func nameThread(name string) {
	_ = os.WriteFile("/proc/thread-self/comm", []byte(name), 0) // It does its work without a name too.
}

// Abandoned counts the threads of earlier probers that still wait, by their names.
type Abandoned map[string]int

// Add counts the threads of a prober, given its folder task in /proc.
func (a Abandoned) Add(tasks string) {
	var buf [32]byte
	for _, thread := range kernfile.Folders(tasks) {
		a[string(bytes.TrimSpace(kernfile.Read(tasks+"/"+thread+"/comm", buf[:])))]++
	}
}

// On returns how many wait for a file system.
func (a Abandoned) On(device uint64) int { return a[threadName(device)] }

// Prober is a process that asks file systems for this one.
type Prober struct {
	process  *os.Process
	in, out  *os.File
	requests *gob.Encoder
	replies  *gob.Decoder
	ended    chan struct{}
}

// Start starts a prober. It ends by itself if this process does.
func Start() (*Prober, error) {
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	defer stdout.Close()
	// It gets none of this process's own output, which a container's runtime reads until all writers have gone.
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{ProberName}, Env: []string{"GOMAXPROCS=1"}, Dir: "/",
		Stdin: stdin, Stdout: stdout, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, in.Close(), out.Close())
	}
	p := &Prober{process: cmd.Process, in: in, out: out, requests: gob.NewEncoder(in), replies: gob.NewDecoder(out), ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // It is always killed.
		close(p.ended)
	}()
	return p, nil
}

// Ask is like the function Ask. A target that has yet to answer an earlier call is not asked again.
func (p *Prober) Ask(targets []Target) (answers []Answer, err error) {
	deadline := time.Now().Add(replyTimeout)
	if err = errors.Join(p.in.SetDeadline(deadline), p.out.SetDeadline(deadline), p.requests.Encode(targets)); err == nil {
		err = p.replies.Decode(&answers)
	}
	if err != nil {
		return nil, fmt.Errorf("the process %s did not reply: %w", ProberName, err)
	}
	return answers, nil
}

// Stop kills the prober. It returns its PID if the kernel does not let it go, and else 0.
func (p *Prober) Stop() (remains int) {
	_, _, _ = p.process.Kill(), p.in.Close(), p.out.Close() // It may have ended, and nothing more is to be read.
	select {
	case <-p.ended:
		return 0
	case <-time.After(exitTimeout):
		return p.process.Pid
	}
}
