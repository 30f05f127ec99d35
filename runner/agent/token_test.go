package agent

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func TestARotatedTokenIsUsedOnceTheOldOneIsRefused(t *testing.T) {
	var valid atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != valid.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "token")
	rotate := func(token string) {
		valid.Store("Bearer " + token)
		if err := os.WriteFile(file, []byte(token+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	rotate("first")
	api, err := newClient(&rest.Config{Host: server.URL, BearerTokenFile: file})
	if err != nil {
		t.Fatal(err)
	}
	a := &Agent{Namespace: "operator", api: api}
	answer := func() error {
		return a.write(t.Context(), "task", metav1.ObjectMeta{}, v1alpha2.AgentExchange{Answer: "{}"})
	}
	if err := answer(); err != nil {
		t.Fatalf("with the first token: %v", err)
	}

	rotate("second")
	if err = answer(); apierrors.IsUnauthorized(err) {
		err = answer()
	}
	if err != nil {
		t.Errorf("with the second token: %v", err)
	}
}
