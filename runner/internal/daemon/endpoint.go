package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/grace"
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
	// direct says that each request has a connection of its own to the daemon, through no proxy.
	direct bool
	// dial is set for a local endpoint.
	dial func(context.Context) (net.Conn, error)
}

// probePath costs a daemon next to nothing, and is served wherever profiles are.
const probePath = "/debug/pprof/cmdline"

// localEndpoint speaks plain HTTP on a Unix socket or a loopback port.
func localEndpoint(name, network, address string) *endpoint {
	dial := func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, address) }
	return &endpoint{name: name, base: "http://localhost", direct: true, dial: dial, transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		// CRI-O closes a connection that is idle for 5 s, which races with its reuse.
		DisableKeepAlives: true,
	}}
}

// probe returns nil if the endpoint serves profiles.
func (e *endpoint) probe(ctx context.Context) error {
	body, err := e.get(ctx, probePath, time.Minute)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(io.Discard, io.LimitReader(body, 1<<20))
	return err
}

// get returns the body of a successful response. The timeout covers reading it.
func (e *endpoint) get(ctx context.Context, path string, timeout time.Duration) (io.ReadCloser, error) {
	body, err := e.send(ctx, path, timeout, keepConnection)
	if err != nil {
		return nil, err
	}
	return body, nil
}

// afterwards is what becomes of a request's connection.
type afterwards bool

const (
	keepConnection  afterwards = false
	closeConnection afterwards = true
)

func (e *endpoint) send(ctx context.Context, path string, timeout time.Duration, then afterwards) (*responseBody, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.base+path, http.NoBody)
	if err != nil {
		cancel()
		return nil, err
	}
	request.Close = then == closeConnection
	if e.userAgent != "" {
		request.Header.Set("User-Agent", e.userAgent)
	}
	response, err := e.transport.RoundTrip(request) //nolint:bodyclose // The caller closes it.
	if err != nil {
		defer cancel()
		return nil, e.explain(ctx, err)
	}
	body := &responseBody{ReadCloser: response.Body, date: response.Header.Get("Date"), cancel: cancel, explain: func(err error) error { return e.explain(ctx, err) }}
	if response.StatusCode != http.StatusOK {
		defer body.Close()
		text, _ := io.ReadAll(io.LimitReader(body, protocol.MaxDetail))
		return nil, protocol.Faultf(statusReason(response.StatusCode, string(text)), "%s answered %d %s", e.name, response.StatusCode, text)
	}
	return body, nil
}

// getUntilStopped is get for a CPU profile or a trace. When ctx ends, it closes only the
// sending half of the connection. Go's server takes that for a client that has left, so its
// handler ends the profile, and writes what it has to the half that is still open. The daemon
// gets earlyEnd for that.
func (e *endpoint) getUntilStopped(ctx context.Context, path string, timeout, earlyEnd time.Duration) (io.ReadCloser, error) {
	if ctx.Err() != nil {
		return nil, e.explain(ctx, nil)
	}
	receiving, cancel := grace.Period(ctx, earlyEnd)
	receiving = httptrace.WithClientTrace(receiving, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if conn, ok := got.Conn.(interface{ CloseWrite() error }); ok {
			stop := context.AfterFunc(ctx, func() { _ = conn.CloseWrite() }) // If it fails, so does the read.
			context.AfterFunc(receiving, func() { stop() })
		}
	}})
	body, err := e.send(receiving, path, timeout, closeConnection)
	if err != nil {
		cancel()
		return nil, e.blameStop(ctx, err)
	}
	return &responseBody{ReadCloser: body, cancel: cancel, explain: func(err error) error { return e.blameStop(ctx, err) }}, nil
}

// blameStop replaces an error that came after ctx had ended with the context's own.
func (e *endpoint) blameStop(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return e.explain(ctx, err)
	}
	return err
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
	case strings.Contains(body, "TLS handshake timeout"): // The API server's words for a kubelet that accepts, and then says nothing.
		return v1alpha2.ReasonTargetTimeout
	default:
		return v1alpha2.ReasonTargetUnreachable
	}
}

type responseBody struct {
	io.ReadCloser
	date    string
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
