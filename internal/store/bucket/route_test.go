package bucket

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Nothing is sent: this asks only for the route.
func TestWhatGoesPastTheProxy(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://proxy.test:3128")
	t.Setenv("NO_PROXY", ".svc, 10.0.0.0/8")
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://agent.test/v1/credentials")
	for target, direct := range map[string]bool{
		"http://store.test":                false,
		"http://minio.minio.svc:9000":      true,
		"http://10.1.2.3":                  true,
		"http://agent.test/v1/credentials": true,
	} {
		if via, err := proxyFor(httptest.NewRequest(http.MethodGet, target, nil)); err != nil || (via == nil) != direct {
			t.Errorf("%s goes by %v, with the error %v", target, via, err)
		}
	}
}

// Nothing is sent: the transport refuses each request when it is asked for the route, and cannot dial.
func TestAmazonEndpointsKeepTheirAddressFamily(t *testing.T) {
	keys, err := KeysFrom(func(string) []byte { return []byte("key") })
	if err != nil {
		t.Fatal(err)
	}
	for _, host := range []string{
		"s3.eu-west-1.amazonaws.com",
		"s3.dualstack.eu-west-1.amazonaws.com",
		"s3.dualstack.cn-north-1.amazonaws.com.cn",
		"s3-fips.dualstack.us-east-2.amazonaws.com",
	} {
		b, err := Open(artifact.Destination{Endpoint: "https://" + host, Bucket: "profiles"}, Options{Credentials: keys})
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		var addressed string
		refused := errors.New("this test sends nothing")
		b.transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return nil, refused }
		b.transport.Proxy = func(r *http.Request) (*url.URL, error) {
			addressed = r.URL.Host
			cancel()
			return nil, refused
		}
		if err := b.CheckWrite(ctx); err == nil || addressed != "profiles."+host {
			t.Errorf("a request for %s is addressed to %q, with the error %v", host, addressed, err)
		}
	}
}
