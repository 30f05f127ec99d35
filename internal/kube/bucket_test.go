package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// denyingCluster has an API server that allows nothing, and whose certificate has the ClusterIP 10.96.0.1.
func denyingCluster(t *testing.T) *Cluster {
	t.Helper()
	for _, name := range []string{"KUBERNETES_SERVICE_HOST", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"} {
		t.Setenv(name, "")
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", []net.IP{net.ParseIP("10.96.0.1")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		answer := `{"status": {"allowed": false}}`
		if !strings.HasSuffix(r.URL.Path, "/selfsubjectaccessreviews") {
			w.WriteHeader(http.StatusForbidden)
			answer = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Forbidden", "code": 403}`
		}
		_, _ = io.WriteString(w, answer)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	t.Cleanup(server.Close)
	c, err := Connect(t.Context(), &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: certificate}}, "operator")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// A route only chooses the way, so these tests send nothing to their endpoints.
func TestRoutesToAShortNameWithoutTheProxyRole(t *testing.T) {
	c := denyingCluster(t)
	for _, test := range []struct {
		name, httpProxy string
		lookup          error
		refused         bool
	}{
		{name: "that does not exist here", lookup: &net.DNSError{IsNotFound: true}, refused: true},
		{name: "that resolves here"},
		{name: "while DNS is down", lookup: &net.DNSError{IsTimeout: true}},
		{name: "behind an HTTP proxy", lookup: &net.DNSError{IsNotFound: true}, httpProxy: "http://127.0.0.1:1"},
	} {
		t.Setenv("HTTP_PROXY", test.httpProxy)
		c.lookupHost = func(context.Context, string) ([]string, error) { return nil, test.lookup }
		_, own := c.NewRoute().To(t.Context(), "http://minio.minio:9000")
		_, teammates := (&TeammateRoute{Cluster: c}).To(t.Context(), "http://minio.minio:9000")
		for _, err := range []error{own, teammates} {
			if _, ofProxy := errors.AsType[*StoreProxyError](err); ofProxy != test.refused || (err != nil) != test.refused {
				t.Errorf("A name %s gives %v", test.name, err)
			}
		}
	}
}

func TestTeammateRouteJudgesAnAddressAsATeammateDoes(t *testing.T) {
	c := denyingCluster(t)
	for endpoint, want := range map[string]error{"http://10.100.0.7:9000": ErrLikeClusterIP, "http://10.112.0.7:9000": nil} {
		_, own := c.NewRoute().To(t.Context(), endpoint)
		if _, err := (&TeammateRoute{Cluster: c}).To(t.Context(), endpoint); !errors.Is(err, want) || (own == nil) != (want == nil) {
			t.Errorf("%s gives %v, want %v. A teammate gets %v", endpoint, err, want, own)
		}
	}
}
