package metrics

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

const (
	// allowedFor is how long a token that passed is not reviewed again.
	allowedFor    = 2 * time.Minute
	reviewTimeout = 10 * time.Second
	// reviewsPerSecond bounds what callers with bad tokens can cost the API server.
	reviewsPerSecond = 10
)

// ServerOptions serve /metrics at an address, or nowhere if it is empty or 0. The server
// signs its own certificate, in memory, each time that it starts.
func ServerOptions(address string) server.Options {
	return server.Options{
		BindAddress:    cmp.Or(address, "0"),
		SecureServing:  true,
		FilterProvider: newGuard,
		// A scrape gains nothing from HTTP/2, which lets a caller with no token do more.
		TLSOpts: []func(*tls.Config){func(c *tls.Config) { c.NextProtos = []string{"http/1.1"} }},
	}
}

// guard lets through the callers whom RBAC allows to get the path that they ask for.
//
// controller-runtime's metrics/filters does the same, but links k8s.io/apiserver and with
// it CEL and gRPC. That is much memory and build time for two requests.
type guard struct {
	tokens  authentication.TokenReviewInterface
	access  authorization.SubjectAccessReviewInterface
	allowed *cache.Expiring
}

func newGuard(cluster *rest.Config, httpClient *http.Client) (server.Filter, error) {
	cluster = rest.CopyConfig(cluster)
	cluster.QPS, cluster.Burst = reviewsPerSecond, reviewsPerSecond
	authn, err := authentication.NewForConfigAndClient(cluster, httpClient)
	if err != nil {
		return nil, err
	}
	authz, err := authorization.NewForConfigAndClient(cluster, httpClient)
	if err != nil {
		return nil, err
	}
	return (&guard{tokens: authn.TokenReviews(), access: authz.SubjectAccessReviews(), allowed: cache.NewExpiring()}).wrap, nil
}

func (g *guard) wrap(log logr.Logger, next http.Handler) (http.Handler, error) {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch status, err := g.admit(r); {
		case err != nil:
			log.Error(err, "Cannot review a scrape")
			http.Error(w, "The API server did not review the token. See the manager's log.", http.StatusServiceUnavailable)
		case status == http.StatusUnauthorized:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "Send a bearer token that the API server accepts.", status)
		case status == http.StatusForbidden:
			http.Error(w, "Bind the token's user to the ClusterRole node-observability-metrics-reader.", status)
		default:
			next.ServeHTTP(w, r)
		}
	}), nil
}

// admit returns the HTTP status that a request deserves.
func (g *guard) admit(r *http.Request) (int, error) {
	words := strings.Fields(r.Header.Get("Authorization"))
	if len(words) != 2 || !strings.EqualFold(words[0], "Bearer") {
		return http.StatusUnauthorized, nil
	}
	token, path := words[1], r.URL.Path
	key := sha256.Sum256([]byte(token + " " + path))
	if _, known := g.allowed.Get(key); known {
		return http.StatusOK, nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), reviewTimeout)
	defer cancel()
	status, err := g.review(ctx, token, path)
	if status == http.StatusOK {
		g.allowed.Set(key, struct{}{}, allowedFor)
	}
	return status, err
}

func (g *guard) review(ctx context.Context, token, path string) (int, error) {
	identity, err := g.tokens.Create(ctx, &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil {
		return 0, fmt.Errorf("creating a TokenReview: %w", err)
	}
	if !identity.Status.Authenticated {
		return http.StatusUnauthorized, nil
	}

	user := identity.Status.User
	question := authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: path},
	}
	for key, values := range user.Extra { // OpenShift keeps a token's scopes here.
		question.Extra[key] = authorizationv1.ExtraValue(values)
	}
	access, err := g.access.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: question}, metav1.CreateOptions{})
	if err != nil {
		return 0, fmt.Errorf("creating a SubjectAccessReview: %w", err)
	}
	if !access.Status.Allowed {
		return http.StatusForbidden, nil
	}
	return http.StatusOK, nil
}
