package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/network"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/supervisor"
)

const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
)

var (
	controlPlane     = []string{etcd, apiServer, controllerManager, scheduler}
	apiServerAddress = netip.AddrPortFrom(network.HubIP, 6443)
	apiServerURL     = "https://" + apiServerAddress.String()
)

// etcdURL is on the hub's loopback address, which nodes cannot reach.
const etcdURL = "http://127.0.0.1:2379"

func (c *Cluster) startControlPlane(ctx context.Context) error {
	err := c.startInHub(ctx, etcd,
		"--data-dir="+c.paths.state("etcd"),
		"--listen-client-urls="+etcdURL,
		"--advertise-client-urls="+etcdURL,
		"--listen-peer-urls=http://127.0.0.1:2380",
		"--unsafe-no-fsync",
	)
	if err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	// Without leader election, these two outlive an outage of the API server.
	common := []string{"--kubeconfig=" + c.paths.pki(hubKubeconfig), "--leader-elect=false", "--secure-port=0"}
	err = errors.Join(
		c.startInHub(ctx, scheduler, common...),
		c.startInHub(ctx, controllerManager, append(common,
			"--root-ca-file="+c.paths.pki(authorityCert+".crt"),
			"--service-account-private-key-file="+c.paths.pki(serviceAccountKey),
			"--node-monitor-grace-period=20s",
			"--node-monitor-period=2s",
			// It creates this directory, by default in the machine's /usr.
			"--flex-volume-plugin-dir="+c.paths.state("flexvolume"),
		)...),
	)
	if err != nil {
		return err
	}
	return c.awaitInHub(ctx, controllerManager, func(ctx context.Context) error {
		_, err := c.client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// StartAPIServer starts the API server, if it is stopped, and waits until it is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	err := c.startInHub(ctx, apiServer,
		"--etcd-servers="+etcdURL,
		"--bind-address="+apiServerAddress.Addr().String(),
		"--advertise-address="+apiServerAddress.Addr().String(),
		fmt.Sprint("--secure-port=", apiServerAddress.Port()),
		"--service-cluster-ip-range="+network.ServiceRange.String(),
		"--tls-cert-file="+c.paths.pki(apiServerCert+".crt"),
		"--tls-private-key-file="+c.paths.pki(apiServerCert+".key"),
		"--client-ca-file="+c.paths.pki(authorityCert+".crt"),
		"--authorization-mode=Node,RBAC",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--allow-privileged",
		"--kubelet-client-certificate="+c.paths.pki(adminCert+".crt"),
		"--kubelet-client-key="+c.paths.pki(adminCert+".key"),
		"--kubelet-preferred-address-types=InternalIP",
		"--service-account-issuer=https://kubernetes.default.svc."+network.Domain,
		"--service-account-key-file="+c.paths.pki(serviceAccountKey),
		"--service-account-signing-key-file="+c.paths.pki(serviceAccountKey),
	)
	if err != nil {
		return err
	}
	return c.awaitInHub(ctx, apiServer, answers(c.client, "/readyz"))
}

// StopAPIServer kills the API server. etcd keeps its data.
func (c *Cluster) StopAPIServer(ctx context.Context) error {
	return c.hub().Stop(ctx, apiServer, 0)
}

func (c *Cluster) startInHub(ctx context.Context, program string, args ...string) error {
	return c.hub().Start(ctx, supervisor.Daemon{
		Name:    program,
		Command: append([]string{c.state.Programs[program]}, args...),
		Log:     c.paths.log(program),
	})
}

func (c *Cluster) awaitInHub(ctx context.Context, program string, holds condition) error {
	return await(ctx, program, whileRunning(c.hub(), program, c.paths.log(program), holds))
}

func answers(client kubernetes.Interface, path string) condition {
	return func(ctx context.Context) error {
		return client.CoreV1().RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Error()
	}
}
