package cluster

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/network"
)

// vmFiles has the template of each file that makes a node of the guest.
var vmFiles = map[string]string{
	"/etc/containerd/config.toml":                   "vm-containerd.toml",
	"/etc/systemd/system/containerd-volume.service": "vm-volume.service",
	"/etc/systemd/system/kubelet.service":           "vm-kubelet.service",
	kubeletConfig:                                   "vm-kubelet.yaml",
	cniConfig:                                       "cni.conflist",
}

// provision gives the running guest its configuration and its kubelet, and starts containerd.
func (vm *VM) provision(ctx context.Context) error {
	root := filepath.Join(vm.dir(), "files")
	settings := values{
		"PauseImage": pauseImage.Name, "PodRange": network.VMSlot.PodRange(), "IP": network.VMSlot.IP(), "DNS": network.DNSIP, "Domain": network.Domain,
		"Config": kubeletConfig, "ConfigDir": VMKubeletSettings, "Kubeconfig": kubeletKubeconfig, "ClientCA": kubeletClientCA, "Volume": VMVolume,
	}
	err := errors.Join(
		vm.cluster.writeKubeletCredentials(VMName, root),
		os.MkdirAll(filepath.Join(root, VMKubeletSettings), 0o755),
		writeFile(filepath.Join(root, "/etc/resolv.conf"), fmt.Appendln(nil, "nameserver", network.DNSIP)),
		writeFile(filepath.Join(root, "/etc/hosts"), fmt.Appendln(nil, "127.0.0.1 localhost", VMName)),
		writeFile(filepath.Join(root, "/etc/hostname"), fmt.Appendln(nil, VMName)),
	)
	for path, template := range vmFiles {
		err = errors.Join(err, renderTo(filepath.Join(root, path), template, settings))
	}
	if err != nil {
		return err
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	if err := errors.Join(archive.AddFS(os.DirFS(root)), archive.Close()); err != nil {
		return err
	}
	const install = `tar -xmC /; chmod 644 /etc/hosts /etc/resolv.conf /etc/systemd/system/*.service
		systemctl enable containerd-volume; systemctl enable --now containerd`
	if _, err := vm.run(ctx, &files, "sh", "-ec", install); err != nil {
		return err
	}
	program, err := os.Open(vm.cluster.state.Programs[kubelet])
	if err != nil {
		return err
	}
	defer program.Close()
	_, err = vm.run(ctx, program, "sh", "-ec", "cat >/usr/bin/kubelet; chmod +x /usr/bin/kubelet")
	return err
}
