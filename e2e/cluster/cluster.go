// Package cluster runs a real multi-node Kubernetes cluster on one Linux
// machine, with no Docker and no image registry, and lets tests break it.
//
// The devcluster command starts and stops the cluster. Any process that runs as
// root can then work with it:
//
//	c, err := cluster.Open(checkout)
//	...
//	err = c.Node("node-3").StopKubelet(ctx)
//
// One process, the hub, is the init of a PID namespace that holds the control
// plane and every node. Each node is a nested set of namespaces with an init of
// its own. No namespace has a name and no mount is visible outside, so the
// kernel takes them all away with the processes; only cgroups need removing.
//
// A method that changes the cluster returns once the change has taken effect.
package cluster

import (
	"errors"
	"fmt"
	"os"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/cgroup"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/supervisor"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/tools"
)

var (
	// ErrNeedsRoot is returned to a process that does not run as root.
	ErrNeedsRoot = errors.New("the dev cluster needs root, to create namespaces, mounts and cgroups: run this with sudo")
	// ErrNotRunning is returned when the checkout has no running cluster.
	ErrNotRunning = errors.New(`the dev cluster is not running: start it with "devcluster up"`)
)

// Cluster is the running cluster of one checkout. It is safe for concurrent use.
type Cluster struct {
	paths  layout
	state  state
	config *rest.Config
	client kubernetes.Interface
}

// state is what [Up] settles for the life of a cluster.
type state struct {
	Programs    tools.Programs
	Cgroup      cgroup.Group
	ObjectStore ObjectStore
}

// Open returns the running cluster of the checkout at checkoutRoot.
func Open(checkoutRoot string) (*Cluster, error) {
	paths, err := layoutForRoot(checkoutRoot)
	if err != nil {
		return nil, err
	}
	if _, err := hubOf(paths).PID(); err != nil {
		return nil, ErrNotRunning
	}
	return load(paths)
}

func layoutForRoot(checkoutRoot string) (layout, error) {
	if os.Geteuid() != 0 {
		return layout{}, ErrNeedsRoot
	}
	return newLayout(checkoutRoot)
}

func load(paths layout) (*Cluster, error) {
	c := &Cluster{paths: paths}
	err := readJSON(paths.stateFile(), &c.state)
	if err != nil {
		return nil, err
	}
	if c.config, c.client, err = connect(paths.kubeconfig()); err != nil {
		return nil, err
	}
	return c, nil
}

func connect(kubeconfig string) (*rest.Config, kubernetes.Interface, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.QPS = -1 // Tests poll, and nobody else uses this API server.
	client, err := kubernetes.NewForConfig(config)
	return config, client, err
}

// Kubeconfig returns the path of the administrator's kubeconfig.
func (c *Cluster) Kubeconfig() string { return c.paths.kubeconfig() }

// RESTConfig returns a new copy of the administrator's client configuration.
func (c *Cluster) RESTConfig() *rest.Config { return rest.CopyConfig(c.config) }

// Kubectl returns the path of a kubectl that matches the cluster's version.
func (c *Cluster) Kubectl() string { return c.state.Programs["kubectl"] }

func hubOf(paths layout) supervisor.Client { return supervisor.Client{Socket: paths.hubSocket()} }

func (c *Cluster) hub() supervisor.Client { return hubOf(c.paths) }
