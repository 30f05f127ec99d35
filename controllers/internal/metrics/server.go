package metrics

import (
	"cmp"
	"crypto/tls"
	"net/http"

	"github.com/go-logr/logr"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/nodeobs/node-observability-operator/controllers/internal/access"
)

// ServerOptions serve /metrics at an address, or nowhere if it is empty or 0. The server
// signs its own certificate, in memory, each time that it starts.
func ServerOptions(address string) server.Options {
	return server.Options{
		BindAddress:    cmp.Or(address, "0"),
		SecureServing:  true,
		FilterProvider: newFilter,
		// A scrape gains nothing from HTTP/2, which lets a caller with no token do more.
		TLSOpts: []func(*tls.Config){func(c *tls.Config) { c.NextProtos = []string{"http/1.1"} }},
	}
}

// newFilter lets through the callers whom RBAC allows to get the path that they ask for.
func newFilter(cluster *rest.Config, httpClient *http.Client) (server.Filter, error) {
	guard, err := access.NewGuard(cluster, httpClient)
	if err != nil {
		return nil, err
	}
	needs := func(r *http.Request) access.Right {
		return access.Right{
			Path:   &authorizationv1.NonResourceAttributes{Verb: "get", Path: r.URL.Path},
			Advice: "Bind the token's user to the ClusterRole node-observability-metrics-reader.",
		}
	}
	return func(log logr.Logger, next http.Handler) (http.Handler, error) {
		return guard.Wrap(log, needs, next), nil
	}, nil
}
