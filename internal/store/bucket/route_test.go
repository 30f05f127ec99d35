package bucket

import (
	"net/http"
	"net/http/httptest"
	"testing"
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
