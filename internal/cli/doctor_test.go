package cli_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestDoctorWithNoCluster(t *testing.T) {
	serve := func(handler http.HandlerFunc) []string {
		server := httptest.NewTLSServer(handler)
		t.Cleanup(server.Close)
		return []string{"--server", strings.Replace(server.URL, "://", "://admin:hunter2@", 1), "--insecure-skip-tls-verify", "--token", "hunter2"}
	}
	for says, args := range map[string][]string{
		"there is no kubeconfig":           nil,
		"does not accept your credentials": serve(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }),
		"did not answer within 1s":         append(serve(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }), "--timeout=1s"),
	} {
		t.Run(says, func(t *testing.T) {
			out := nodeobs(t, append([]string{"doctor"}, args...)...).exits(t, 1)
			if !strings.Contains(out, says) || !strings.Contains(out, "Broken at cluster.") || strings.Contains(out, "hunter2") {
				t.Errorf("got:\n%s", out)
			}
		})
	}
}
