// Package pki issues the cluster's certificates.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"

	"k8s.io/client-go/util/keyutil"
)

const lifetime = 365 * 24 * time.Hour

// Pair is a certificate and its key, in PEM.
type Pair struct {
	Cert, Key []byte
}

// NewAuthority returns a self-signed certificate authority.
func NewAuthority(name string) (Pair, error) {
	return issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}, nil)
}

// IssueClient returns a certificate, signed by p, for a Kubernetes user.
func (p Pair) IssueClient(user, group string) (Pair, error) {
	return issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: []string{group}},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, &p)
}

// IssueServer returns a certificate, signed by p, for host names and addresses.
func (p Pair) IssueServer(hosts ...string) (Pair, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: hosts[0]},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issue(template, &p)
}

// issue signs template with authority, or with its own key if that is nil.
func issue(template *x509.Certificate, authority *Pair) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if authority != nil {
		if signer, err = tls.X509KeyPair(authority.Cert, authority.Key); err != nil {
			return Pair{}, err
		}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(lifetime)
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return Pair{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return Pair{Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), Key: keyPEM}, err
}

// Save writes p to stem.crt and stem.key.
func (p Pair) Save(stem string) error {
	return errors.Join(os.WriteFile(stem+".crt", p.Cert, 0o600), os.WriteFile(stem+".key", p.Key, 0o600))
}

// Load reads what [Pair.Save] wrote.
func Load(stem string) (Pair, error) {
	cert, certErr := os.ReadFile(stem + ".crt")
	key, keyErr := os.ReadFile(stem + ".key")
	return Pair{Cert: cert, Key: key}, errors.Join(certErr, keyErr)
}
