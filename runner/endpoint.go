package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// endpoint is where a daemon serves HTTP.
type endpoint struct {
	// name is the endpoint as people know it.
	name string
	// base is the URL that paths are added to.
	base string
	// transport is used without a client, so that no redirect is followed.
	transport http.RoundTripper
	// userAgent, if set, tells the daemon who is asking.
	userAgent string
}

// localEndpoint speaks plain HTTP on a Unix socket or a loopback port.
func localEndpoint(name, network, address string) *endpoint {
	return &endpoint{name: name, base: "http://localhost", transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
		// CRI-O closes a connection that is idle for 5 s, which races with its reuse.
		DisableKeepAlives: true,
	}}
}

// probe returns nil if the endpoint serves profiles.
func (e *endpoint) probe(ctx context.Context) error {
	body, err := e.get(ctx, "/debug/pprof/cmdline", time.Minute)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(io.Discard, io.LimitReader(body, 1<<20))
	return err
}

// get returns the body of a successful response. The timeout covers reading it.
func (e *endpoint) get(ctx context.Context, path string, timeout time.Duration) (io.ReadCloser, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.base+path, http.NoBody)
	if err != nil {
		cancel()
		return nil, err
	}
	if e.userAgent != "" {
		request.Header.Set("User-Agent", e.userAgent)
	}
	response, err := e.transport.RoundTrip(request) //nolint:bodyclose // The caller closes it.
	if err != nil {
		defer cancel()
		return nil, e.explain(ctx, err)
	}
	body := &responseBody{ReadCloser: response.Body, cancel: cancel, explain: func(err error) error { return e.explain(ctx, err) }}
	if response.StatusCode != http.StatusOK {
		defer body.Close()
		text, _ := io.ReadAll(io.LimitReader(body, protocol.MaxDetail))
		return nil, because(statusReason(response.StatusCode, string(text)), "%s answered %d %s", e.name, response.StatusCode, text)
	}
	return body, nil
}

// explain names the endpoint, and blames the context if it is why the connection broke.
func (e *endpoint) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		err = ctx.Err()
	} else if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // The rest is an address as only this process sees it.
	}
	return fmt.Errorf("%s: %w", e.name, err)
}

func statusReason(code int, body string) v1alpha2.Reason {
	switch {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return v1alpha2.ReasonUnauthorized
	case code == http.StatusNotFound, code == http.StatusMethodNotAllowed:
		return v1alpha2.ReasonProfilingDisabled
	case code == http.StatusInternalServerError && strings.Contains(body, "Could not enable "):
		return v1alpha2.ReasonProfilerBusy
	default:
		return v1alpha2.ReasonTargetUnreachable
	}
}

type responseBody struct {
	io.ReadCloser
	cancel  context.CancelFunc
	explain func(error) error
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.explain(err)
	}
	return n, err
}

func (b *responseBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

// nodeProxyURL is a node's kubelet as seen through the API server.
func nodeProxyURL(apiServer, node string) string {
	return strings.TrimRight(apiServer, "/") + "/api/v1/nodes/" + url.PathEscape(node) + "/proxy"
}
