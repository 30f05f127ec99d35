package bucket_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

// startProxy tunnels to the store for me:hunter2#, whatever host it is asked for. It refuses
// plain HTTP with a page that quotes the caller's password, as some proxies do.
func startProxy(t *testing.T, store string) (address string) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch given := r.Header.Get("Proxy-Authorization"); {
		case given != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:hunter2#")):
			http.Error(w, given, http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect:
			http.Error(w, "Not for hunter2#, "+given, http.StatusBadRequest)
		default:
			far, err := net.Dial("tcp", store)
			if err != nil {
				t.Error(err)
				return
			}
			defer far.Close()
			near, _, _ := http.NewResponseController(w).Hijack() // HTTP/1 always can.
			defer near.Close()
			fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(near, far) }()
			_, _ = io.Copy(far, near)
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy.Listener.Addr().String()
}

func TestThroughAProxy(t *testing.T) {
	server := buckettest.Start(t, buckettest.TLS)
	proxy := startProxy(t, server.Address)
	for name, test := range map[string]struct{ variable, value, scheme, want string }{
		"upper-case":      {"HTTPS_PROXY", "http://me:hunter2%23@" + proxy, "https", ""},
		"as-typed":        {"https_proxy", "me:hunter2%23@" + proxy + "/\n", "https", ""},
		"wrong-password":  {"HTTPS_PROXY", "http://me:hunter2@" + proxy, "https", "the proxy answered 407 Proxy Authentication Required; check the user"},
		"wrong-over-http": {"HTTP_PROXY", "http://me:hunter2@" + proxy, "http", "the proxy answered 407"},
		"quoted":          {"http_proxy", "http://me:hunter2%23@" + proxy, "http", "Not for ***, Basic ***"},
		"unescaped":       {"HTTPS_PROXY", "http://me:hunter2#@" + proxy, "https", "is not a URL; percent-encode"},
		"down":            {"HTTPS_PROXY", "http://me:hunter2@127.0.0.1:1", "https", "check the proxy"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, variable := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
				t.Setenv(variable, "")
				t.Setenv(strings.ToLower(variable), "")
			}
			t.Setenv(test.variable, test.value)
			// Only the proxy can find this host, and none is used for loopback.
			destination := server.Destination(name)
			destination.Endpoint = test.scheme + "://" + buckettest.ServiceHost
			folder := newNodeFolder(t, ourCluster, runAt("slow", midnight), someFiles)
			err := folder.upload(t, open(t, destination, server.Secret(), server.CA))
			if test.want == "" {
				must(t, err)
				folder.wantIn(t, server, name)
				return
			}
			wantError(t, err, test.want)
			if strings.Contains(err.Error(), "hunter2") || bucket.Transient(err) != (name == "down") {
				t.Errorf("%q shows the password, or is wrongly taken as an outage or a refusal", err)
			}
		})
	}
}
