// Package supervisor is the init process of a PID namespace, and its client.
//
// A supervisor starts and stops named daemons on request and reaps orphans. It
// restarts nothing by itself, so a fault that a test injects stays in place.
// When it dies, the kernel kills everything else in its namespace.
package supervisor

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/rpc"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Daemon describes a process to start.
type Daemon struct {
	Name string
	// Command starts with an absolute path.
	Command []string
	// Env is the whole environment.
	Env []string
	// Log is the file to which its output is appended.
	Log string
	// Namespaces holds a CLONE_NEW* flag for each namespace of its own.
	Namespaces uintptr
}

// StopRequest asks for SIGTERM, then SIGKILL after Grace.
type StopRequest struct {
	Name  string
	Grace time.Duration
}

// SignalRequest asks for one signal.
type SignalRequest struct {
	Name   string
	Signal syscall.Signal
}

// Serve answers requests on the Unix socket at path. It waits for every child
// of this process, so the caller must start none of its own.
func Serve(path string) error {
	s := &service{running: map[string]*process{}}
	server := rpc.NewServer()
	if err := server.RegisterName(serviceName, s); err != nil {
		return err
	}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go func() {
		for range exits {
			s.reap()
		}
	}()

	listener, err := viaShortPath(path, func(addr *net.UnixAddr) (*net.UnixListener, error) {
		return net.ListenUnix("unix", addr)
	})
	if err != nil {
		return err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return err
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go server.ServeConn(conn)
	}
}

const serviceName = "Supervisor"

type service struct {
	// mu is held while reaping too, so a pid in running has not been reused.
	mu      sync.Mutex
	running map[string]*process
}

type process struct {
	pid    int
	exited chan struct{}
}

func (s *service) Start(d Daemon, _ *struct{}) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[d.Name] != nil {
		return nil
	}
	log, err := os.OpenFile(d.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	pid, err := syscall.ForkExec(d.Command[0], d.Command, &syscall.ProcAttr{
		Env:   d.Env,
		Files: []uintptr{os.Stdin.Fd(), log.Fd(), log.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true, Cloneflags: d.Namespaces},
	})
	if err != nil {
		return fmt.Errorf("starting %s: %w", d.Command[0], err)
	}
	s.running[d.Name] = &process{pid: pid, exited: make(chan struct{})}
	return nil
}

func (s *service) Stop(req StopRequest, _ *struct{}) error {
	if req.Grace > 0 {
		// A frozen daemon acts on SIGTERM only once it is continued.
		exited, err := s.signal(req.Name, syscall.SIGTERM, syscall.SIGCONT)
		if err != nil {
			return ignoreNotRunning(err)
		}
		select {
		case <-exited:
			return nil
		case <-time.After(req.Grace):
		}
	}
	exited, err := s.signal(req.Name, syscall.SIGKILL)
	if err != nil {
		return ignoreNotRunning(err)
	}
	<-exited
	return nil
}

func (s *service) Signal(req SignalRequest, _ *struct{}) error {
	_, err := s.signal(req.Name, req.Signal)
	return err
}

func (s *service) Running(_ struct{}, names *[]string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	*names = slices.Sorted(maps.Keys(s.running))
	return nil
}

var errNotRunning = errors.New("not running")

func ignoreNotRunning(err error) error {
	if errors.Is(err, errNotRunning) {
		return nil
	}
	return err
}

func (s *service) signal(name string, signals ...syscall.Signal) (exited <-chan struct{}, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.running[name]
	if p == nil {
		return nil, fmt.Errorf("%s is %w", name, errNotRunning)
	}
	for _, sig := range signals {
		if err := syscall.Kill(p.pid, sig); err != nil {
			return nil, fmt.Errorf("signalling %s: %w", name, err)
		}
	}
	return p.exited, nil
}

func (s *service) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if err != nil || pid == 0 {
			return
		}
		for name, p := range s.running {
			if p.pid == pid {
				close(p.exited)
				delete(s.running, name)
			}
		}
	}
}
