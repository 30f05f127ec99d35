package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Client talks to the supervisor that listens on Socket.
type Client struct {
	Socket string
}

// Start starts d, unless a daemon of that name is running.
func (c Client) Start(ctx context.Context, d Daemon) error {
	return c.call(ctx, "Start", d, &struct{}{})
}

// Stop returns once the named daemon is not running. The daemon has grace to
// act on SIGTERM; with none, it is killed outright. Its children are spared.
func (c Client) Stop(ctx context.Context, name string, grace time.Duration) error {
	return c.call(ctx, "Stop", StopRequest{Name: name, Grace: grace}, &struct{}{})
}

// Signal sends sig to the named daemon.
func (c Client) Signal(ctx context.Context, name string, sig syscall.Signal) error {
	return c.call(ctx, "Signal", SignalRequest{Name: name, Signal: sig}, &struct{}{})
}

// Running returns the names of the running daemons, sorted.
func (c Client) Running(ctx context.Context) ([]string, error) {
	var names []string
	if err := c.call(ctx, "Running", struct{}{}, &names); err != nil {
		return nil, err
	}
	return names, nil
}

// PID returns the supervisor's pid as the caller's PID namespace numbers it.
// The kernel answers for the live socket, so unlike a pid file it is never stale.
func (c Client) PID() (int, error) {
	conn, err := c.dial()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	var peerErr error
	err = raw.Control(func(fd uintptr) {
		peer, peerErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err := errors.Join(err, peerErr); err != nil {
		return 0, err
	}
	return int(peer.Pid), nil
}

func (c Client) call(ctx context.Context, method string, request, reply any) error {
	conn, err := c.dial()
	if err != nil {
		return err
	}
	client := rpc.NewClient(conn)
	defer client.Close()
	select {
	case call := <-client.Go(serviceName+"."+method, request, reply, nil).Done:
		return call.Error
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c Client) dial() (*net.UnixConn, error) {
	return viaShortPath(c.Socket, func(addr *net.UnixAddr) (*net.UnixConn, error) {
		return net.DialUnix("unix", nil, addr)
	})
}

// viaShortPath calls open with an alias of path that fits in the 108 bytes of
// a socket address, however deep its directory is.
func viaShortPath[T any](path string, open func(*net.UnixAddr) (*T, error)) (*T, error) {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	alias := fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))
	socket, err := open(&net.UnixAddr{Net: "unix", Name: alias})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return socket, nil
}
