package cluster

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/network"
)

// Command returns a command that runs in the VM, as root. Ending ctx ends the connection, which may leave the command running.
func (vm *VM) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	return vm.cluster.commandOn(ctx, VMName, name, args)
}

// Enter runs a command in the VM on the caller's standard streams, and returns its exit code. It implements "devcluster on".
func (vm *VM) Enter(ctx context.Context, name string, args ...string) (exitCode int, _ error) {
	err := vm.inSession(ctx, func(session *ssh.Session) error {
		session.Stdin, session.Stdout, session.Stderr = os.Stdin, os.Stdout, os.Stderr
		return session.Run(commandLine(append([]string{name}, args...)))
	})
	if exit, ended := errors.AsType[*ssh.ExitError](err); ended {
		return exit.ExitStatus(), nil
	}
	return 0, err
}

// run returns a command's output, which is in the error too if it fails.
func (vm *VM) run(ctx context.Context, stdin io.Reader, command ...string) (string, error) {
	var output []byte
	err := vm.inSession(ctx, func(session *ssh.Session) (err error) {
		session.Stdin = stdin
		output, err = session.CombinedOutput(commandLine(command))
		return err
	})
	if err != nil {
		return "", fmt.Errorf("%q in the VM: %w: %s", command, err, output)
	}
	return string(output), nil
}

// commandLine quotes each word for the guest's shell, and keeps line breaks.
func commandLine(command []string) string {
	line := "exec"
	for _, word := range command {
		line += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return line
}

func (vm *VM) inSession(ctx context.Context, use func(*ssh.Session) error) error {
	key, err := os.ReadFile(vm.keyFile())
	if err != nil {
		return err
	}
	signer, err := ssh.ParsePrivateKey(key)
	if err != nil {
		return err
	}
	hub, err := vm.cluster.hub().PID()
	if err != nil {
		return err
	}
	address := netip.AddrPortFrom(network.VMSlot.IP(), 22)
	conn, err := network.DialFrom(ctx, hub, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	// Only the cluster's own members are on this network, so the host's key has nothing to prove.
	config := &ssh.ClientConfig{User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()}
	secured, channels, requests, err := ssh.NewClientConn(conn, address.String(), config)
	if err != nil {
		return err
	}
	session, err := ssh.NewClient(secured, channels, requests).NewSession()
	if err != nil {
		return err
	}
	return use(session)
}

func (vm *VM) keyFile() string { return filepath.Join(vm.dir(), "ssh.key") }

// createKey returns the line for root's authorized_keys.
func (vm *VM) createKey() ([]byte, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, err
	}
	public, err := ssh.NewPublicKey(key.Public())
	if err != nil {
		return nil, err
	}
	return ssh.MarshalAuthorizedKey(public), writeFile(vm.keyFile(), pem.EncodeToMemory(block))
}
