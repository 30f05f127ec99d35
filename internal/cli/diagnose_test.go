package cli_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestDiagnoseOffersDirectWhereThereIsNoOperator(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/v1/nodes") {
			w.WriteHeader(http.StatusForbidden)
		} else {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	start(t.Context(), "diagnose", "a", "--server", server.URL, "-d", t.TempDir()).exits(t, 1, "lacks the Node Observability Operator", "With --direct")
}
