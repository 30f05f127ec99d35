// Command bare is the benchmarks' baseline: in a runner's pod, it fetches the kubelet's
// CPU profile and does nothing else.
//
//	bare NODE ADDRESS SECONDS
package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
)

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: bare NODE ADDRESS SECONDS")
		os.Exit(2)
	}
	if err := fetch(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, "bare:", err)
		os.Exit(1)
	}
}

// fetch spells out the pod's paths, as importing them would link what a bare Job need not load.
func fetch(node, address, seconds string) error {
	certificate, certificateErr := os.ReadFile("/host/var/lib/kubelet/pki/kubelet.crt")
	token, tokenErr := os.ReadFile("/var/run/nodeobs/cluster/token")
	request, requestErr := http.NewRequest(http.MethodGet, "https://"+address+"/debug/pprof/profile?seconds="+seconds, nil)
	if err := errors.Join(certificateErr, tokenErr, requestErr); err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+string(token))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	transport := http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: node}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return os.WriteFile("/artifacts/bare.pprof", data, 0o600)
}
