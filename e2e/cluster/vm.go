package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/tools"
)

const (
	// VMName is the name of the VM's Node.
	VMName = "vm"
	// VMVolume is the VM's device-mapper volume, which holds /var/lib/containerd.
	VMVolume = "containerd"
	// VMKubeletSettings is the VM's folder of files that are laid over its kubelet's configuration.
	VMKubeletSettings = "/etc/kubernetes/kubelet.conf.d"

	// vmPatience bounds a wait for the VM. It suits emulation on a loaded machine with two cores.
	vmPatience = 10 * time.Minute
)

// VM is a node with a kernel of its own, so anything may be done to it. It is set up as kubeadm would: systemd runs
// its daemons and keeps their journal, and the kubelet and containerd 2 use systemd's driver on cgroup v2.
type VM struct {
	cluster *Cluster
}

// VM returns the cluster's VM, or nil if it has none.
func (c *Cluster) VM() *VM {
	vm := &VM{c}
	if _, err := os.Stat(vm.dir()); err != nil {
		return nil
	}
	return vm
}

// AddVM starts the VM, and returns when it has every image and is Ready. One that is running is kept, and any other is replaced.
func (c *Cluster) AddVM(ctx context.Context) (*VM, error) {
	if c.Node(VMName) != nil {
		return nil, fmt.Errorf("node %s already exists, and is no VM", VMName)
	}
	vm := &VM{c}
	if vm.isRunning(ctx) {
		slog.Info("The VM is already running")
		return vm, nil
	}
	guest, err := tools.FetchGuest(ctx, c.paths.cache())
	if err != nil {
		return nil, err
	}
	if err := vm.Remove(ctx); err != nil {
		return nil, err
	}
	if err := vm.start(ctx, guest); err != nil {
		return nil, errors.Join(err, vm.Remove(context.WithoutCancel(ctx)))
	}
	return vm, nil
}

func (vm *VM) isRunning(ctx context.Context) bool {
	running, _ := vm.cluster.hub().Running(ctx) // With no answer it is not.
	_, err := os.Stat(vm.readyFile())
	return err == nil && slices.Contains(running, VMName)
}

func (vm *VM) start(ctx context.Context, guest tools.Guest) error {
	if err := vm.powerOn(ctx, guest); err != nil {
		return err
	}
	if err := vm.await(ctx, "the VM to boot", func(ctx context.Context) error { _, err := vm.bootID(ctx); return err }); err != nil {
		return err
	}
	slog.Info("Setting the VM up")
	if err := vm.provision(ctx); err != nil {
		return fmt.Errorf("provisioning the VM: %w", err)
	}
	if err := vm.cluster.importAll(ctx, vm); err != nil {
		return err
	}
	if _, err := vm.run(ctx, nil, "systemctl", "enable", "--now", kubelet); err != nil {
		return err
	}
	if err := vm.AwaitReady(ctx); err != nil {
		return err
	}
	return errors.Join(vm.cluster.labelWorker(ctx, VMName), writeFile(vm.readyFile(), nil))
}

// AwaitReady returns when the VM's kubelet answers and its Node is Ready for pods.
func (vm *VM) AwaitReady(ctx context.Context) error {
	return vm.await(ctx, "the VM's kubelet", vm.cluster.ready(VMName))
}

// Reboot resets the VM without stopping anything, and returns when it is Ready again. What it has written to its root is kept.
func (vm *VM) Reboot(ctx context.Context) error {
	before, err := vm.bootID(ctx)
	if err != nil {
		return err
	}
	if _, err := vm.run(ctx, nil, "sh", "-c", "sync -f /; systemd-run --on-active=0 --timer-property=AccuracySec=1ms sh -c 'echo b >/proc/sysrq-trigger'"); err != nil {
		return err
	}
	err = vm.await(ctx, "the VM to boot again", func(ctx context.Context) error {
		now, err := vm.bootID(ctx)
		if now == before {
			return errors.New("it has not gone down")
		}
		return err
	})
	if err != nil {
		return err
	}
	return vm.AwaitReady(ctx)
}

func (vm *VM) bootID(ctx context.Context) (string, error) {
	// A guest that goes down in the middle of a command never ends the connection.
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	return vm.run(ctx, nil, "cat", "/proc/sys/kernel/random/boot_id")
}

// Remove cuts the VM's power, then deletes its Node object and its disks, but not its console's log.
func (vm *VM) Remove(ctx context.Context) error {
	return vm.cluster.removeMember(ctx, VMName, VMName, vm.dir())
}

// Name returns [VMName].
func (*VM) Name() string { return VMName }

// Runtime returns [Containerd].
func (*VM) Runtime() Runtime { return Containerd }

// AskKubelet sends the kubelet a GET for a path, through the API server.
func (vm *VM) AskKubelet(ctx context.Context, path string) ([]byte, error) {
	return vm.cluster.askKubelet(ctx, VMName, path)
}

// importImage pins the image, which the kubelet would delete under disk pressure and could not pull again.
func (vm *VM) importImage(ctx context.Context, name, archive string) error {
	ctx, cancel := context.WithTimeout(ctx, vmPatience)
	defer cancel()
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := vm.run(ctx, file, "sh", "-c", "ctr --namespace k8s.io images import --local --label io.cri-containerd.pinned=pinned - && sync"); err != nil {
		return fmt.Errorf("loading %s on the VM: %w", name, err)
	}
	return nil
}

func (vm *VM) await(ctx context.Context, what string, holds condition) error {
	return awaitWithin(ctx, vmPatience, what, whileRunning(vm.cluster.hub(), VMName, vm.console(), holds))
}

func (vm *VM) dir() string       { return vm.cluster.paths.state(VMName) }
func (vm *VM) readyFile() string { return filepath.Join(vm.dir(), "ready") }
func (vm *VM) console() string   { return vm.cluster.paths.log(VMName) }
