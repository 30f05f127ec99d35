package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"syscall"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/network"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/rootfs"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/supervisor"
)

// doors are the listeners on the machine's loopback address that the hub
// inherits. A socket stays in the network namespace where it was opened.
type doors struct {
	apiServer, objectStore *net.TCPListener
}

func openDoors() (doors, error) {
	anyPort := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}
	apiServer, err := net.ListenTCP("tcp", anyPort)
	if err != nil {
		return doors{}, err
	}
	objectStore, err := net.ListenTCP("tcp", anyPort)
	if err != nil {
		return doors{}, errors.Join(err, apiServer.Close())
	}
	return doors{apiServer, objectStore}, nil
}

func (d doors) close() {
	_ = d.apiServer.Close()
	_ = d.objectStore.Close()
}

func (c *Cluster) startHub(ctx context.Context, doors doors) error {
	group := c.state.Cgroup
	if err := group.Create(); err != nil {
		return err
	}
	if err := errors.Join(group.Delegate(), group.Child(hubStage).Create()); err != nil {
		return err
	}
	log, err := os.Create(c.paths.log(hubStage))
	if err != nil {
		return err
	}
	defer log.Close()

	command := c.paths.stage(hubStage)
	hub := &exec.Cmd{
		Path: command[0], Args: command, Env: []string{}, Dir: "/", Stdout: log, Stderr: log,
		SysProcAttr: &syscall.SysProcAttr{
			Setsid:     true,
			Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS,
		},
	}
	for _, door := range []*net.TCPListener{doors.apiServer, doors.objectStore} {
		file, err := door.File()
		if err != nil {
			return err
		}
		hub.ExtraFiles = append(hub.ExtraFiles, file)
	}
	err = hub.Start()
	for _, file := range hub.ExtraFiles {
		_ = file.Close()
	}
	if err != nil {
		return fmt.Errorf("creating the cluster's namespaces: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- hub.Wait() }()

	return await(ctx, "the hub", func(ctx context.Context) error {
		if len(ended) > 0 {
			return exited(hubStage, log.Name())
		}
		_, err := c.hub().Running(ctx)
		return err
	})
}

// runHub is the life of the hub process.
func (c *Cluster) runHub(ctx context.Context) error {
	if err := c.state.Cgroup.Child(hubStage).Join(); err != nil {
		return err
	}
	if err := rootfs.RemountProc(); err != nil {
		return err
	}
	if err := network.SetUpHub(); err != nil {
		return err
	}
	// In the order of startHub's ExtraFiles, which start at descriptor 3.
	for i, backend := range []netip.AddrPort{apiServerAddress, objectStoreAddress} {
		file := os.NewFile(uintptr(3+i), "door")
		door, err := net.FileListener(file)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		go network.Forward(door, func() netip.AddrPort { return backend })
	}

	failed := make(chan error, 2)
	go func() { failed <- supervisor.Serve(c.paths.hubSocket()) }()
	go func() { failed <- c.serveServices(ctx) }()
	return <-failed
}

func (c *Cluster) serveServices(ctx context.Context) error {
	_, client, err := connect(c.paths.pki(hubKubeconfig))
	if err != nil {
		return err
	}
	// Informers that started before the API server would be backing off by now.
	if err := await(ctx, apiServer, answers(client, "/readyz")); err != nil {
		return err
	}
	return network.ServeServices(ctx, client)
}
