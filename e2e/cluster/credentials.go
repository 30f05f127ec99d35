package cluster

import (
	"errors"
	"os"
	"strconv"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/network"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/pki"
)

// The files under pki/. A certificate's name is the stem of its two files.
const (
	authorityCert     = "ca"
	apiServerCert     = "apiserver"
	adminCert         = "admin"
	serviceAccountKey = "service-account.key"
	hubKubeconfig     = "hub.kubeconfig"
)

func createCredentials(paths layout, loopbackURL string) error {
	authority, err := pki.NewAuthority("devcluster")
	if err != nil {
		return err
	}
	server, err := authority.IssueServer(
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc."+network.Domain,
		"127.0.0.1", network.HubIP.String(), network.KubernetesIP.String())
	if err != nil {
		return err
	}
	admin, err := authority.IssueClient("admin", "system:masters")
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	return errors.Join(
		writeFile(paths.pki(serviceAccountKey), signingKey),
		authority.Save(paths.pki(authorityCert)),
		server.Save(paths.pki(apiServerCert)),
		admin.Save(paths.pki(adminCert)),
		writeKubeconfig(paths.pki(hubKubeconfig), apiServerURL, authority, admin),
		writeKubeconfig(paths.kubeconfig(), loopbackURL, authority, admin),
		giveToSudoUser(paths.kubeconfig()),
	)
}

func writeKubeconfig(path, server string, authority, user pki.Pair) error {
	const name = "devcluster"
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: authority.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: user.Cert, ClientKeyData: user.Key}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	return writeFile(path, content)
}

// giveToSudoUser lets whoever ran sudo read path from their own shell. It stays
// closed to others, since a privileged pod is root on the machine.
func giveToSudoUser(path string) error {
	if uid, err := strconv.Atoi(os.Getenv("SUDO_UID")); err == nil {
		return os.Chown(path, uid, -1)
	}
	return nil
}
