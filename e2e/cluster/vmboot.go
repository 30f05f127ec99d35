package cluster

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/network"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/supervisor"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/tools"
)

// tapDescriptor is where QEMU finds its end of the link to the hub.
const tapDescriptor = 100

// powerOn starts QEMU as a child of the hub, so that it ends with the cluster.
func (vm *VM) powerOn(ctx context.Context, guest tools.Guest) error {
	if err := errors.Join(os.Mkdir(vm.dir(), 0o700), vm.cluster.state.Cgroup.Child(VMName).Create()); err != nil {
		return err
	}
	publicKey, err := vm.createKey()
	if err != nil {
		return err
	}
	// Programs take to a newer processor's vector instructions, which are slow to emulate.
	accelerator, processor := "tcg,thread=multi", "Nehalem"
	if hasKVM() {
		accelerator, processor = "kvm", "host"
	}
	slog.Info("Booting the VM", "accelerator", accelerator, "console", vm.console())
	kernelArguments := []string{
		"root=/dev/nvme0n1", "rw", "console=ttyS0", "loglevel=3", "systemd.show_status=1", "net.ifnames=0", "psi=1",
		"mitigations=off", "init_on_alloc=0", "transparent_hugepage=never", "apparmor=0", "audit=0", // Each is costly to emulate.
		network.VMSlot.KernelArgument(VMName), "systemd.hostname=" + VMName,
		"systemd.wants=systemd-network-generator.service", "systemd.wants=systemd-networkd.service",
		"systemd.mask=getty.target", "systemd.mask=timers.target", "systemd.condition_needs_update=no",
		"systemd.set_credential_binary=ssh.authorized_keys.root:" + base64.StdEncoding.EncodeToString(publicKey),
	}
	// With snapshot=on, QEMU keeps a disk's changes in a file in TMPDIR that has no name.
	qemu := guest.Command("/usr/bin/qemu-system-x86_64",
		"-L", guest.File("/usr/share/qemu"), "-L", guest.File("/usr/share/seabios"), "-nodefaults", "-no-user-config", "-display", "none",
		"-machine", "q35", "-accel", accelerator, "-cpu", processor, "-smp", "2", "-m", "2G", "-serial", "stdio",
		"-kernel", guest.File("/vmlinuz"), "-append", strings.Join(kernelArguments, " "),
		"-drive", "if=none,id=root,snapshot=on,format=raw,file="+strings.ReplaceAll(guest.Disk(), ",", ",,"),
		"-device", "nvme,drive=root,serial=root", // The kernel has this driver built in, and so needs no initramfs.
		"-drive", "if=virtio,snapshot=on,format=raw,file.driver=null-co,file.size=4G,file.read-zeroes=on",
		"-netdev", fmt.Sprint("tap,id=hub,fd=", tapDescriptor), "-device", fmt.Sprint("virtio-net-pci,netdev=hub,romfile=,mac=", network.VMSlot.MAC()),
		"-device", "virtio-rng-pci",
	)
	return vm.cluster.hub().Start(ctx, supervisor.Daemon{
		Name:       VMName,
		Command:    vm.cluster.paths.stage(vmBootStage, qemu...),
		Env:        []string{"TMPDIR=" + vm.dir(), "QEMU_MODULE_DIR=" + guest.File("/usr/lib/x86_64-linux-gnu/qemu")},
		Log:        vm.console(),
		Namespaces: syscall.CLONE_NEWPID,
	})
}

var virtualizationFlag = regexp.MustCompile(`(?m)^flags\s*:.* (vmx|svm)\b`)

// hasKVM also asks for the processor's support. Some sandboxes have a /dev/kvm without it, which runs only kernels that were built for it.
func hasKVM() bool {
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	return virtualizationFlag.Match(cpus) && unix.Access("/dev/kvm", unix.R_OK|unix.W_OK) == nil
}

// execWithTap turns the calling process, which is in the hub's network namespace, into QEMU.
func (vm *VM) execWithTap(qemu []string) error {
	if err := vm.cluster.state.Cgroup.Child(VMName).Join(); err != nil {
		return err
	}
	tap, err := network.AddTap(network.VMSlot)
	if err != nil {
		return err
	}
	if err := unix.Dup3(int(tap.Fd()), tapDescriptor, 0); err != nil {
		return err
	}
	return unix.Exec(qemu[0], qemu, os.Environ())
}
