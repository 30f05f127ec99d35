package daemon

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/version"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/wait"
)

// idleTimeout keeps a resident agent from gathering connections.
const idleTimeout = 30 * time.Second

// kubeletCommands are the programs that are a kubelet, or that have one inside.
var kubeletCommands = []string{"kubelet", "k3s-server", "k3s-agent", "k3s", "kubelite"}

// kubeletCertificates are where kubelets keep their serving certificates.
var kubeletCertificates = []string{
	"/var/lib/kubelet/pki/kubelet.crt",
	"/var/lib/kubelet/pki/kubelet-server-current.pem",
	"/var/lib/rancher/k3s/agent/serving-kubelet.crt",
	"/var/lib/rancher/rke2/agent/serving-kubelet.crt",
	"/var/snap/microk8s/current/certs/kubelet.crt",
}

// KubeletAccess has the fields of runner.KubeletAccess, which describes them.
type KubeletAccess struct {
	TokenFile         string
	ClientCertificate *tls.Certificate
	CAFile            string
	APIServer         string
	Transport         http.RoundTripper
}

// kubeletClient is a KubeletAccess that says who is asking.
type kubeletClient struct {
	KubeletAccess
	userAgent string
}

func findKubelet(h host.Host, a *protocol.Assignment, access KubeletAccess) *Daemon {
	// All Runs share one ServiceAccount, so only this tells them apart in a kubelet's log or the audit log.
	client := kubeletClient{access, fmt.Sprintf("node-observability-runner/%s (run %s/%s)", version.String(), a.Run.Namespace, a.Run.Name)}
	pid := h.FindProcess(kubeletCommands...)
	return &Daemon{
		Role: v1alpha2.TargetKubelet,
		Name: artifact.Kubelet,
		PID:  pid,
		dial: func(ctx context.Context) (*endpoint, error) {
			return client.connectThroughOutage(ctx, a.Node, servingCertificates(h, pid))
		},
	}
}

// errTokenUnchecked is the cause of a 401 that says nothing about the token.
var errTokenUnchecked = errors.New("it cannot check the runner's token while the API server is away")

// connectThroughOutage rides out a restart of the API server, for as long as ctx lasts.
func (k kubeletClient) connectThroughOutage(ctx context.Context, node protocol.Node, own [][]byte) (*endpoint, error) {
	kubelet, err := k.connect(ctx, node, own)
	for outage := err; errors.Is(err, errTokenUnchecked) && wait.Sleep(ctx, 500*time.Millisecond) == nil; {
		if kubelet, err = k.connect(ctx, node, own); kubelet == nil && ctx.Err() != nil {
			return nil, outage
		}
	}
	return kubelet, err
}

// connect prefers the kubelet's own port, which needs the API server only to check a new token.
func (k kubeletClient) connect(ctx context.Context, node protocol.Node, own [][]byte) (*endpoint, error) {
	var directErr error
	if address, _, err := net.SplitHostPort(node.KubeletAddress); err == nil { // A relay is given none.
		direct := k.endpoint("https://"+node.KubeletAddress, &tls.Config{
			InsecureSkipVerify: true, // VerifyConnection does it, before anything is sent.
			VerifyConnection: func(state tls.ConnectionState) error {
				return verifyKubelet(state.PeerCertificates, own, k.clusterCA(), address, node.Name)
			},
		})
		direct.direct = true
		if directErr = direct.probe(ctx); kubeletAnswered(directErr) {
			return direct, directErr
		}
		if k.APIServer == "" || ctx.Err() != nil {
			return nil, directErr
		}
	}

	proxied := k.throughAPIServer("the API server's node proxy", nodeProxyURL(k.APIServer, node.Name))
	err := proxied.probe(ctx)
	if kubeletAnswered(err) {
		return proxied, err
	}
	if _, answered := errors.AsType[*protocol.Fault](err); !answered && directErr != nil && protocol.ReasonOf(directErr) == v1alpha2.ReasonUnauthorized {
		return nil, protocol.Faultf(v1alpha2.ReasonTargetUnreachable, "%w: %w", errTokenUnchecked, err)
	}
	return nil, protocol.Faultf(protocol.ReasonOf(err), "%w", errors.Join(directErr, err))
}

func (k kubeletClient) clusterCA() *x509.CertPool {
	roots := x509.NewCertPool()
	if bundle, err := os.ReadFile(k.CAFile); err == nil {
		roots.AppendCertsFromPEM(bundle)
	}
	return roots
}

// throughAPIServer returns the endpoint at one of the API server's URLs.
func (k kubeletClient) throughAPIServer(name, base string) *endpoint {
	e := k.endpoint(base, &tls.Config{RootCAs: k.clusterCA()})
	e.name = name
	if k.Transport != nil {
		e.transport = k.Transport
	}
	return e
}

func kubeletAnswered(probeErr error) bool {
	return probeErr == nil || protocol.ReasonOf(probeErr) == v1alpha2.ReasonProfilingDisabled
}

func (k kubeletClient) endpoint(base string, config *tls.Config) *endpoint {
	config.MinVersion = tls.VersionTLS12
	if k.ClientCertificate != nil {
		config.Certificates = []tls.Certificate{*k.ClientCertificate}
	}
	// It has no Proxy, as the pod's proxy variables are for the bucket alone.
	// Compressing its metrics would cost the kubelet CPU, to save half a megabyte.
	var transport http.RoundTripper = &http.Transport{TLSClientConfig: config, IdleConnTimeout: idleTimeout, DisableCompression: true}
	if k.TokenFile != "" {
		transport = bearer{file: k.TokenFile, next: transport}
	}
	return &endpoint{name: base, base: base, transport: transport, userAgent: k.userAgent}
}

// verifyKubelet accepts a certificate that is in the node's own kubelet directory,
// or that the cluster's CA signed for this node. The token reaches every kubelet,
// so it must not go to whatever holds the port.
func verifyKubelet(chain []*x509.Certificate, own [][]byte, roots *x509.CertPool, names ...string) error {
	leaf := chain[0]
	if slices.ContainsFunc(own, func(der []byte) bool { return bytes.Equal(der, leaf.Raw) }) {
		return nil
	}
	intermediates := x509.NewCertPool()
	for _, cert := range chain[1:] {
		intermediates.AddCert(cert)
	}
	_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
	if err == nil && slices.ContainsFunc(names, func(name string) bool { return leaf.VerifyHostname(name) == nil }) {
		return nil
	}
	return errors.New("its certificate is neither in the node's kubelet directory nor signed for this node by the cluster's CA")
}

// servingCertificates returns the certificates that the node's kubelet may present.
func servingCertificates(h host.Host, pid int) (certificates [][]byte) {
	files := slices.Clone(kubeletCertificates)
	if file := h.Flag(pid, "--tls-cert-file"); file != "" {
		files = append(files, file)
	}
	if dir := h.Flag(pid, "--cert-dir"); dir != "" {
		files = append(files, path.Join(dir, "kubelet.crt"), path.Join(dir, "kubelet-server-current.pem"))
	}
	for _, file := range files {
		rest, _ := h.ReadFile(file) // Most of them do not exist.
		for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				certificates = append(certificates, block.Bytes)
			}
		}
	}
	return certificates
}

// bearer adds a token from a file to each request.
type bearer struct {
	file string
	next http.RoundTripper
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := os.ReadFile(b.file)
	if err != nil {
		return nil, protocol.Faultf(v1alpha2.ReasonUnauthorized, "reading the token: %w", err)
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(strings.TrimPrefix(string(token), "\ufeff")))
	return b.next.RoundTrip(request)
}
