package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/network"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/pki"
)

const (
	kubelet           = "kubelet"
	kubeletConfig     = "/var/lib/kubelet/config.yaml"
	kubeletKubeconfig = "/etc/kubernetes/kubelet.conf"
	kubeletClientCA   = "/etc/kubernetes/pki/ca.crt"

	workerLabel = "node-role.kubernetes.io/worker"

	// stopGrace is how long a node's daemon has to act on SIGTERM.
	stopGrace = 5 * time.Second
)

// KubeletOptions vary a kubelet. The zero value is how a node starts.
type KubeletOptions struct {
	// DisableProfiling turns enableProfilingHandler off.
	DisableProfiling bool
}

// StopKubelet stops the kubelet. Its pods keep running, and the node turns
// NotReady about 20 seconds later.
func (n *Node) StopKubelet(ctx context.Context) error {
	return n.supervisor().Stop(ctx, kubelet, stopGrace)
}

// KillKubelet is [Node.StopKubelet] with SIGKILL.
func (n *Node) KillKubelet(ctx context.Context) error { return n.supervisor().Stop(ctx, kubelet, 0) }

// KubeletLog returns the path of the kubelet's log, which outlives a restart and has
// a line for each request that it has served.
func (n *Node) KubeletLog() string { return n.log(kubelet) }

// AskKubelet sends the kubelet a GET for a path, through the API server.
func (n *Node) AskKubelet(ctx context.Context, path string) ([]byte, error) {
	return n.cluster.askKubelet(ctx, n.Name(), path)
}

func (c *Cluster) askKubelet(ctx context.Context, node, path string) ([]byte, error) {
	return c.client.CoreV1().RESTClient().Get().RequestURI("/api/v1/nodes/" + node + "/proxy" + path).DoRaw(ctx)
}

// RestartKubelet stops the kubelet, and starts it with new options. It also
// brings back a Node object that was deleted.
func (n *Node) RestartKubelet(ctx context.Context, options KubeletOptions) error {
	if err := n.StopKubelet(ctx); err != nil {
		return err
	}
	err := renderTo(n.onDisk(kubeletConfig), "kubelet.yaml", values{
		"RuntimeSocket": n.runtimePaths().Socket,
		"Profiling":     !options.DisableProfiling,
		"ClientCA":      kubeletClientCA,
		"DNS":           network.DNSIP,
		"Domain":        network.Domain,
	})
	if err != nil {
		return err
	}
	return n.StartKubelet(ctx)
}

// StartKubelet starts the kubelet, if it is stopped, with the options it had.
// It returns when the kubelet answers and the node is Ready for pods.
func (n *Node) StartKubelet(ctx context.Context) error {
	args := []string{
		"--config=" + kubeletConfig,
		"--kubeconfig=" + kubeletKubeconfig,
		"--hostname-override=" + n.Name(),
		"--node-labels=" + corev1.LabelHostname + "=" + n.spec.Hostname,
		"--node-ip=" + n.slot.IP().String(),
	}
	if n.spec.K3sPaths {
		args = append(args, "--containerd="+n.runtimePaths().Socket) // For cAdvisor.
	}
	if err := n.startDaemon(ctx, kubelet, args, nil); err != nil {
		return err
	}
	if err := n.awaitDaemon(ctx, kubelet, n.cluster.ready(n.Name())); err != nil {
		return err
	}
	return n.cluster.labelWorker(ctx, n.Name())
}

// labelWorker gives a node its role, which its own kubelet may not do.
func (c *Cluster) labelWorker(ctx context.Context, node string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: ""}}}`, workerLabel)
	_, err := c.client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (c *Cluster) ready(name string) condition {
	return func(ctx context.Context) error {
		// The Node may still say Ready from before a restart, so ask the kubelet too.
		// It lists pods only once it has heard from its runtime.
		if err := answers(c.client, "/api/v1/nodes/"+name+"/proxy/runningpods/")(ctx); err != nil {
			return err
		}
		node, err := c.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return takesPods(node)
	}
}

// takesPods looks at health alone: a cordon or a taint of a test's does not count.
func takesPods(node *corev1.Node) error {
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable {
			return fmt.Errorf("the node has the taint %s", taint.Key)
		}
	}
	for _, c := range node.Status.Conditions {
		if c.Type != corev1.NodeReady {
			continue
		}
		if c.Status != corev1.ConditionTrue {
			return fmt.Errorf("the node is not Ready: %s", c.Message)
		}
		return nil
	}
	return errors.New("the node has not reported yet")
}

// writeKubeletCredentials writes them into the folder that becomes a node's root.
func (c *Cluster) writeKubeletCredentials(node, root string) error {
	authority, err := pki.Load(c.paths.pki(authorityCert))
	if err != nil {
		return err
	}
	user, err := authority.IssueClient("system:node:"+node, "system:nodes")
	if err != nil {
		return err
	}
	return errors.Join(
		writeFile(filepath.Join(root, kubeletClientCA), authority.Cert),
		writeKubeconfig(filepath.Join(root, kubeletKubeconfig), apiServerURL, authority, user),
	)
}
