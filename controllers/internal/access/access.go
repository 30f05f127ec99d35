// Package access lets Kubernetes decide who may call the manager's own endpoints.
//
// controller-runtime's metrics/filters does the same, but links k8s.io/apiserver and with
// it CEL and gRPC. That is much memory and build time for two requests.
package access

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/singleflight"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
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

// Right is what RBAC must allow a caller. One of its first two fields is set.
type Right struct {
	Resource *authorizationv1.ResourceAttributes
	Path     *authorizationv1.NonResourceAttributes
	// Advice tells a caller who lacks the right how to get it.
	Advice string
}

// Guard reviews bearer tokens.
type Guard struct {
	tokens  authentication.TokenReviewInterface
	access  authorization.SubjectAccessReviewInterface
	allowed *cache.Expiring
	reviews singleflight.Group
}

// NewGuard returns a Guard that asks a cluster.
func NewGuard(cluster *rest.Config, httpClient *http.Client) (*Guard, error) {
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
	return &Guard{tokens: authn.TokenReviews(), access: authz.SubjectAccessReviews(), allowed: cache.NewExpiring()}, nil
}

// Wrap lets through the callers who have the right that their request needs, which must follow from its path alone.
func (g *Guard) Wrap(log logr.Logger, needs func(*http.Request) Right, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		right := needs(r)
		switch status, err := g.admit(r, right); {
		case err != nil:
			log.Error(err, "Cannot review a request")
			http.Error(w, "The API server did not review the token. See the manager's log.", http.StatusServiceUnavailable)
		case status == http.StatusUnauthorized:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "Send a bearer token that the API server accepts.", status)
		case status == http.StatusForbidden:
			http.Error(w, right.Advice, status)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// admit returns the HTTP status that a request deserves.
func (g *Guard) admit(r *http.Request, right Right) (int, error) {
	words := strings.Fields(r.Header.Get("Authorization"))
	if len(words) != 2 || !strings.EqualFold(words[0], "Bearer") {
		return http.StatusUnauthorized, nil
	}
	token := words[1]
	key := sha256.Sum256([]byte(token + " " + r.URL.EscapedPath()))
	if _, known := g.allowed.Get(key); known {
		return http.StatusOK, nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), reviewTimeout)
	defer cancel()
	// Of many requests that come at once with a new token, one has it reviewed and the others wait for that.
	status, err, _ := g.reviews.Do(string(key[:]), func() (any, error) {
		status, err := g.review(ctx, token, right)
		if status == http.StatusOK {
			g.allowed.Set(key, struct{}{}, allowedFor)
		}
		return status, err
	})
	return status.(int), err
}

func (g *Guard) review(ctx context.Context, token string, right Right) (int, error) {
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
		ResourceAttributes: right.Resource, NonResourceAttributes: right.Path,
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
