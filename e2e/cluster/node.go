package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/cgroup"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/network"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/supervisor"
)

// NodeSpec describes a node. Only Name is required.
type NodeSpec struct {
	// Name is the name of the Node object: up to 253 characters, dots allowed.
	Name string
	// Hostname is the host's name and its kubernetes.io/hostname label. It
	// defaults to Name up to its first dot, cut to 63 characters.
	Hostname string
	// Runtime defaults to containerd.
	Runtime Runtime
	// K3sPaths puts containerd's sockets and configuration where k3s has them.
	K3sPaths bool
	// PrivateRoot leaves the node's mounts private, as k3d and Docker Desktop do.
	PrivateRoot bool
}

func (s NodeSpec) withDefaults() NodeSpec {
	label, _, _ := strings.Cut(s.Name, ".")
	label = strings.TrimRight(label[:min(len(label), validation.DNS1123LabelMaxLength)], "-")
	s.Hostname = cmp.Or(s.Hostname, label)
	s.Runtime = cmp.Or(s.Runtime, Containerd)
	return s
}

func (s NodeSpec) validate() error {
	if problems := validation.IsDNS1123Subdomain(s.Name); len(problems) > 0 {
		return fmt.Errorf("node name %q: %s", s.Name, problems[0])
	}
	if problems := validation.IsValidLabelValue(s.Hostname); len(problems) > 0 {
		return fmt.Errorf("hostname %q: %s", s.Hostname, problems[0])
	}
	if s.Runtime != Containerd && s.Runtime != CRIO {
		return fmt.Errorf("runtime %q: must be %s or %s", s.Runtime, Containerd, CRIO)
	}
	if s.K3sPaths && s.Runtime != Containerd {
		return errors.New("only containerd can have the paths of k3s")
	}
	return nil
}

// Node is one node of the cluster.
type Node struct {
	cluster *Cluster
	spec    NodeSpec
	slot    network.Slot
}

// Name returns the name of the Node object.
func (n *Node) Name() string { return n.spec.Name }

// Nodes returns every node but the [VM], sorted by name.
func (c *Cluster) Nodes() []*Node {
	var nodes []*Node
	for slot := network.Slot(1); slot <= network.MaxSlot; slot++ {
		if n := (&Node{cluster: c, slot: slot}); readJSON(n.specFile(), &n.spec) == nil {
			nodes = append(nodes, n)
		}
	}
	slices.SortFunc(nodes, func(a, b *Node) int { return cmp.Compare(a.Name(), b.Name()) })
	return nodes
}

// Node returns the node of that name, or nil if there is none.
func (c *Cluster) Node(name string) *Node {
	for _, n := range c.Nodes() {
		if n.Name() == name {
			return n
		}
	}
	return nil
}

// AddNode starts one more node, and returns when it has every image and is Ready.
func (c *Cluster) AddNode(ctx context.Context, spec NodeSpec) (*Node, error) {
	n, err := c.claimNode(spec)
	if err != nil {
		return nil, err
	}
	if err := n.start(ctx); err != nil {
		return nil, errors.Join(err, n.Remove(context.WithoutCancel(ctx)))
	}
	return n, nil
}

// claimNode takes the lowest free slot. Making its directory is the lock.
func (c *Cluster) claimNode(spec NodeSpec) (*Node, error) {
	spec = spec.withDefaults()
	if err := spec.validate(); err != nil {
		return nil, err
	}
	if spec.Runtime == CRIO && c.state.Programs["crio"] == "" {
		return nil, errors.New("crio was not on PATH when the cluster started")
	}
	if c.Member(spec.Name) != nil {
		return nil, fmt.Errorf("node %s already exists", spec.Name)
	}
	for slot := network.Slot(1); slot <= network.MaxSlot; slot++ {
		n := &Node{cluster: c, spec: spec, slot: slot}
		switch err := os.Mkdir(n.dir(), 0o700); {
		case err == nil:
			return n, writeJSON(n.specFile(), spec)
		case !errors.Is(err, fs.ErrExist):
			return nil, err
		}
	}
	return nil, fmt.Errorf("the cluster is full at %d nodes", network.MaxSlot)
}

func (n *Node) start(ctx context.Context) error {
	if err := errors.Join(n.provision(ctx), n.cgroup().Create()); err != nil {
		return fmt.Errorf("provisioning %s: %w", n.Name(), err)
	}
	hub, log := n.cluster.hub(), n.log("init")
	err := hub.Start(ctx, supervisor.Daemon{
		Name:       n.id(),
		Command:    n.cluster.paths.stage(nodeBootStage, n.Name()),
		Log:        log,
		Namespaces: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	})
	if err != nil {
		return err
	}
	err = await(ctx, n.Name()+" to boot", whileRunning(hub, n.id(), log, func(ctx context.Context) error {
		_, err := n.supervisor().Running(ctx)
		return err
	}))
	if err != nil {
		return err
	}
	if err := n.startRuntime(ctx, RuntimeOptions{}); err != nil {
		return err
	}
	if err := n.cluster.importAll(ctx, n); err != nil {
		return err
	}
	return n.RestartKubelet(ctx, KubeletOptions{})
}

// Remove cuts the node's power, then deletes its Node object and its files, but
// not its logs. Removing a node again does nothing.
func (n *Node) Remove(ctx context.Context) error {
	// The slot may be another node's by now.
	if current := n.cluster.Node(n.Name()); current == nil || current.slot != n.slot {
		return nil
	}
	return n.cluster.removeMember(ctx, n.Name(), n.id(), n.dir())
}

// id names the node where its own name could be too long.
func (n *Node) id() string { return fmt.Sprint("slot-", n.slot) }

func (n *Node) cgroup() cgroup.Group { return n.cluster.state.Cgroup.Child(n.id()) }
func (n *Node) dir() string          { return n.cluster.paths.node(n.slot) }
func (n *Node) specFile() string     { return filepath.Join(n.dir(), "spec.json") }
func (n *Node) logs() string         { return filepath.Join(n.cluster.paths.logs(), n.Name()) }

func (n *Node) log(daemon string) string { return filepath.Join(n.logs(), daemon+".log") }

// onDisk returns where a path of the node is stored. Unlike [Node.Path], it
// works before the node boots and sees none of its mounts.
func (n *Node) onDisk(nodePath string) string { return filepath.Join(n.dir(), "root", nodePath) }

func (n *Node) supervisor() supervisor.Client { return supervisor.Client{Socket: n.onDisk(nodeSocket)} }

func (n *Node) startDaemon(ctx context.Context, program string, args, env []string) error {
	return n.supervisor().Start(ctx, supervisor.Daemon{
		Name:    program,
		Command: append([]string{nodeBin + "/" + program}, args...),
		Env:     append([]string{"PATH=" + nodePATH, "HOME=/root"}, env...),
		Log:     nodeLogs + "/" + program + ".log",
	})
}

func (n *Node) awaitDaemon(ctx context.Context, program string, holds condition) error {
	return await(ctx, program+" on "+n.Name(), whileRunning(n.supervisor(), program, n.log(program), holds))
}
