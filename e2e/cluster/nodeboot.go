package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/network"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/rootfs"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/tools"
)

// Paths inside a node.
const (
	nodeBin     = "/opt/bin"
	nodeApplets = "/opt/busybox"
	nodeLogs    = "/var/log/devcluster"
	nodeSocket  = "/var/lib/init.sock"
	cniConfig   = "/etc/cni/net.d/10-devcluster.conflist"
	nodePATH    = nodeBin + ":/usr/sbin:/usr/bin:/sbin:/bin:" + nodeApplets
)

// DaemonCgroup holds a node's daemons. On cgroup v2 they cannot be in the node's
// own group, which hands controllers down to the pods'.
const DaemonCgroup = "init"

// provision writes the node's disk before it boots.
func (n *Node) provision(ctx context.Context) error {
	c := n.cluster
	applets, err := busyboxApplets(ctx, c.state.Programs["busybox"])
	if err != nil {
		return err
	}
	appletLinks := tools.Programs{}
	for _, applet := range applets {
		appletLinks[applet] = c.state.Programs["busybox"]
	}
	err = errors.Join(
		os.MkdirAll(n.logs(), 0o755),
		appletLinks.LinkInto(n.onDisk(nodeApplets)),
		c.state.Programs.LinkInto(n.onDisk(nodeBin)),
		tools.Programs{runcStage: c.paths.executable()}.LinkInto(n.onDisk(nodeBin)),
		renderTo(n.onDisk(cniConfig), "cni.conflist", values{"PodRange": n.slot.PodRange()}),
		c.writeKubeletCredentials(n.Name(), n.onDisk("/")),
	)
	for name, content := range map[string]string{
		"group":       "root:x:0:",
		"hostname":    n.spec.Hostname,
		"hosts":       fmt.Sprintf("127.0.0.1 localhost\n%s %s", n.slot.IP(), n.spec.Hostname),
		"machine-id":  strings.ReplaceAll(string(uuid.NewUUID()), "-", ""),
		"os-release":  "ID=devcluster\nPRETTY_NAME=devcluster",
		"passwd":      "root:x:0:0:root:/root:/bin/sh",
		"resolv.conf": fmt.Sprint("nameserver ", network.DNSIP),
	} {
		err = errors.Join(err, os.WriteFile(n.onDisk("/etc/"+name), []byte(content+"\n"), 0o644))
	}
	return err
}

// boot turns the calling process into the node's init. The network and cgroup
// namespaces that it enters are its thread's alone, until exec makes that
// thread the whole process.
func (n *Node) boot() error {
	runtime.LockOSThread()
	if err := n.enterCgroup(); err != nil {
		return err
	}
	if err := network.EnterNode(n.slot); err != nil {
		return err
	}
	if err := unix.Sethostname([]byte(n.spec.Hostname)); err != nil {
		return fmt.Errorf("setting the hostname: %w", err)
	}
	root := rootfs.Root{Dir: n.onDisk("/"), Borrowed: n.borrowed(), Shared: map[string]string{nodeLogs: n.logs()}, Private: n.spec.PrivateRoot}
	if err := root.Enter(); err != nil {
		return err
	}
	if err := n.cgroup().Mount("/sys/fs/cgroup"); err != nil {
		return err
	}
	return unix.Exec(n.cluster.paths.stageLink(nodeInitStage), []string{nodeInitStage}, nil)
}

// enterCgroup makes the node's group the root of a new cgroup namespace.
func (n *Node) enterCgroup() error {
	if err := n.cgroup().Join(); err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return fmt.Errorf("creating a cgroup namespace: %w", err)
	}
	leaf := n.cgroup().Child(DaemonCgroup)
	if err := errors.Join(leaf.Create(), leaf.Join()); err != nil {
		return err
	}
	return n.cgroup().Delegate()
}

// borrowed lists what the node sees of the machine besides its system: the
// checkout, the cache (which may be a link to elsewhere) and any other program.
func (n *Node) borrowed() []string {
	paths := n.cluster.paths
	cache, err := filepath.EvalSymlinks(paths.cache())
	if err != nil {
		cache = paths.cache()
	}
	borrowed := []string{paths.checkout, cache}
	for _, program := range n.cluster.state.Programs {
		if !strings.HasPrefix(program, cache+"/") {
			borrowed = append(borrowed, program)
		}
	}
	return borrowed
}
