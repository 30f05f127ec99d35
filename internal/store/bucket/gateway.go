package bucket

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/signer"
)

const (
	// signatureLifetime is as long as a store accepts a signature in a header, so a clock may be as far off.
	signatureLifetime = 15 * time.Minute
	// answerTimeout is how long a response may take to begin, as it is without a gateway.
	answerTimeout = time.Minute
)

// ErrGatewayOnlyReads is the error of a change to a bucket that is reached through a Gateway.
var ErrGatewayOnlyReads = errors.New("the store is reached through a proxy that only reads")

// Gateway is an HTTP proxy with a URL of its own, as the API server is for a Service. It keeps
// the Authorization header for itself, and passes on the Host header and the query as they are.
type Gateway struct {
	// URL is where the store's root is.
	URL *url.URL
	// Transport adds the gateway's own credentials. It turns the gateway's own refusals into
	// errors, so that none is taken for the store's.
	Transport http.RoundTripper
}

// gatewayTransport sends a store's requests through a Gateway, with their signatures moved into the query.
type gatewayTransport struct {
	gateway     Gateway
	store       string
	credentials Credentials
	// others takes the requests that fetch credentials.
	others http.RoundTripper
}

// signedRegion finds, in an Authorization header, the region that the client has settled on.
var signedRegion = regexp.MustCompile(`/\d{8}/([^/]*)/s3/aws4_request`)

func (t *gatewayTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Hostname() != t.store {
		return t.others.RoundTrip(r)
	}
	if r.Body != nil {
		r.Body.Close()
	}
	region := signedRegion.FindStringSubmatch(r.Header.Get("Authorization"))
	if region == nil || r.Method != http.MethodGet {
		return nil, ErrGatewayOnlyReads
	}
	keys, err := t.credentials.source.cache.GetWithContext(nil)
	if err != nil {
		return nil, err
	}

	// The signature is for what the store will see: the gateway's host, and the path without the gateway's part.
	root := t.gateway.URL
	seen := http.Request{Method: r.Method, Header: http.Header{}, URL: &url.URL{Scheme: root.Scheme, Host: root.Host, Path: r.URL.Path, RawQuery: r.URL.RawQuery}}
	signed := signer.PreSignV4(seen, keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, region[1], int64(signatureLifetime/time.Second))
	signed.URL.Path = strings.TrimSuffix(root.Path, "/") + r.URL.Path
	signed.Header.Set("Accept-Encoding", "identity") // An object must arrive as it is stored.

	ctx, cancel := context.WithCancelCause(r.Context())
	defer time.AfterFunc(answerTimeout, func() { cancel(context.DeadlineExceeded) }).Stop()
	response, err := t.gateway.Transport.RoundTrip(signed.WithContext(ctx))
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return response, err
}
