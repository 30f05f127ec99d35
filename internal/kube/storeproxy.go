package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// maxStatusSize bounds what is read of a refusal.
const maxStatusSize = 64 << 10

// StoreProxyError says why the API server's proxy does not lead to a store. It wraps the API server's error.
type StoreProxyError struct {
	// Namespace is the store's.
	Namespace string
	// Endpoint is the URL that has the name of the store's own Service.
	Endpoint *url.URL
	Err      error
}

func (e *StoreProxyError) Error() string {
	return fmt.Sprintf("reaching the Service %s/%s through the API server: %v", e.Namespace, v1alpha2.StoreService, e.Err)
}

func (e *StoreProxyError) Unwrap() error { return e.Err }

// Service returns the name of the store's own Service.
func (e *StoreProxyError) Service() string {
	name, _, _ := strings.Cut(e.Endpoint.Hostname(), ".")
	return name
}

// storeProxy returns the API server's proxy to the Service v1alpha2.StoreService, once the store has answered
// through it. That Service has a fixed name and one unnamed port, so that a shipped role can grant just it.
func (c *Cluster) storeProxy(ctx context.Context, namespace string, endpoint *url.URL) (_ *bucket.Gateway, err error) {
	defer func() {
		if err != nil {
			err = &StoreProxyError{Namespace: namespace, Endpoint: endpoint, Err: err}
		}
	}()
	_, transport, err := c.Proxy()
	if err != nil {
		return nil, err
	}
	root := c.core.RESTClient().Get().Namespace(namespace).Resource("services").Name(endpoint.Scheme + ":" + v1alpha2.StoreService + ":").SubResource("proxy").URL()
	root.Path, root.RawQuery = root.Path+"/", ""
	gateway := &bucket.Gateway{URL: root, Transport: statusAsError{transport}}

	// The store refuses this request, which has no key. Any answer of its own will do.
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, root.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := gateway.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body.Close()
	return gateway, nil
}

// statusAsError tells the API server's refusals, which are JSON, from a store's, which are XML.
type statusAsError struct{ http.RoundTripper }

func (t statusAsError) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil || response.StatusCode < http.StatusBadRequest || !strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		return response, err
	}
	defer response.Body.Close()
	var status metav1.Status
	if json.NewDecoder(io.LimitReader(response.Body, maxStatusSize)).Decode(&status) != nil || status.Kind != "Status" {
		return nil, fmt.Errorf("the answer is %s, and not from an S3 store", response.Status)
	}
	return nil, &apierrors.StatusError{ErrStatus: status}
}
