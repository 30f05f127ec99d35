package bucket

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// EndpointURL is the key under which the read key's Secret may name another address of the store.
const EndpointURL = "AWS_ENDPOINT_URL"

// ReadKey is what the Secret v1alpha2.ReadKeySecret holds: all that a person needs to read the bucket.
type ReadKey struct {
	Credentials Credentials
	// Endpoint is the store's address for people, or empty if that is the configured one.
	Endpoint string
	// CA holds certificates in PEM, or is nil.
	CA []byte
}

// Direct reports whether the key's endpoint is an IP address. The administrator has given that for use from outside
// the cluster, so it is dialled as it is, however much it looks like a ClusterIP. A name may still be a Service's.
func (k ReadKey) Direct() bool {
	endpoint, err := url.Parse(k.Endpoint)
	return err == nil && net.ParseIP(endpoint.Hostname()) != nil
}

// LoadReadKey reads the Secret. Any error is an *ObjectError.
func LoadReadKey(ctx context.Context, objects Objects) (ReadKey, error) {
	return parse(ctx, objects, Object{Secret, v1alpha2.ReadKeySecret}, readKeyFrom)
}

func readKeyFrom(lookup func(key string) []byte) (key ReadKey, err error) {
	if key.Credentials, err = KeysFrom(lookup); err != nil {
		return ReadKey{}, err
	}
	if typed := trim(lookup(EndpointURL)); typed != "" {
		key.Endpoint = protocol.EndpointURL(typed)
		if _, err := parseEndpoint(key.Endpoint); err != nil {
			return ReadKey{}, fmt.Errorf("in %s, %w", EndpointURL, err)
		}
	}
	if slices.ContainsFunc(caKeys, func(name string) bool { return trim(lookup(name)) != "" }) {
		key.CA, err = CAFrom(lookup)
	}
	return key, err
}
