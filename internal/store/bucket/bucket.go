// Package bucket keeps runs in an S3-compatible store, in the layout of package
// artifact.
//
//	b, err := bucket.Connect(ctx, destination, bucket.Access{Objects: volumes, Secret: "keys"})
//	err = b.Upload(ctx, nodeFolder, manifest, open)
//
// Folders are relative to the destination's prefix. An error from a store is short,
// names the cause and holds no credential, so it can go into a status as it is.
package bucket

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// tries hides a dropped connection. Riding out an outage is the caller's choice.
const tries = 3

// Options are an Access whose keys and CA have been read.
type Options struct {
	Credentials Credentials
	// CA holds certificates in PEM, to trust besides the system's.
	CA []byte
	// Dial, if set, makes every connection to the store, such as through a
	// port-forward. Requests are still signed for, and verified as, the endpoint.
	Dial Dialer
	// Gateway, if set, takes every request to the store. The bucket can then only be read.
	Gateway *Gateway
}

// Bucket is a prefix in a bucket. It is safe for concurrent use.
type Bucket struct {
	destination artifact.Destination
	client      minio.Core
	transport   *http.Transport
	credentials Credentials
	encryption  encrypt.ServerSide
	viaGateway  bool
}

// Open is the last step of Connect. It checks the settings, and contacts nothing.
func Open(destination artifact.Destination, options Options) (*Bucket, error) {
	if options.Credentials.source == nil {
		return nil, errors.New("there are no credentials, and the bucket is never used anonymously")
	}
	endpoint, err := parseEndpoint(destination.Endpoint)
	if err != nil {
		return nil, err
	}
	if s3utils.CheckValidBucketName(destination.Bucket) != nil {
		return nil, fmt.Errorf("%.80q is not a bucket's name: for s3://profiles/prod, the bucket is profiles and the prefix is prod", destination.Bucket)
	}
	if destination.Prefix != "" && artifact.CheckPath(destination.Prefix) != nil {
		return nil, fmt.Errorf("%.80q is not a prefix: write a folder within the bucket, such as prod-1", destination.Prefix)
	}
	b := &Bucket{destination: destination, credentials: options.Credentials, viaGateway: options.Gateway != nil}
	if b.encryption, err = encryptionOf(destination); err != nil {
		return nil, err
	}
	if b.transport, err = newTransport(endpoint, options); err != nil {
		return nil, err
	}
	var transport http.RoundTripper = b.transport
	lookup := lookups[destination.Addressing]
	if b.viaGateway {
		// The store sees the gateway's host name, so the bucket's name has to be in the path.
		transport, lookup = &gatewayTransport{*options.Gateway, endpoint.Hostname(), options.Credentials, b.transport}, minio.BucketLookupPath
	}
	b.client.Client, err = minio.New(endpoint.Host, &minio.Options{
		Creds:        options.Credentials.source.cache,
		Secure:       endpoint.Scheme == "https",
		Transport:    transport,
		Region:       destination.Region,
		BucketLookup: lookup,
		MaxRetries:   tries,
	})
	if err != nil {
		return nil, fmt.Errorf("the endpoint %s cannot be used: %w", endpoint, err)
	}
	// The client rewrites Amazon's names to one family or the other. Keep the one that was given:
	// most egress allowlists lack the dual-stack names, and only those answer over IPv6.
	b.client.SetS3EnableDualstack(strings.Contains(endpoint.Hostname(), "dualstack."))
	return b, nil
}

// Close drops idle connections, which otherwise last a minute.
func (b *Bucket) Close() { b.transport.CloseIdleConnections() }

// URL returns s3://bucket/prefix/folder.
func URL(destination artifact.Destination, folder string) string {
	return "s3://" + path.Join(destination.Bucket, destination.Prefix, folder)
}

func (b *Bucket) key(name string) string { return path.Join(b.destination.Prefix, name) }

var lookups = map[string]minio.BucketLookupType{"Path": minio.BucketLookupPath, "VirtualHost": minio.BucketLookupDNS}

func parseEndpoint(endpoint string) (*url.URL, error) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") ||
		u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		// The text is not repeated, as it may hold a password.
		return nil, errors.New("the endpoint must be only a scheme, host and port, such as https://s3.example.com:9000; the bucket and the prefix are given apart")
	}
	return u, nil
}

func encryptionOf(destination artifact.Destination) (encrypt.ServerSide, error) {
	switch destination.Encryption {
	case "":
		return nil, nil
	case "SSE-S3":
		return encrypt.NewSSE(), nil
	case "SSE-KMS":
		return encrypt.NewSSEKMS(destination.KMSKeyID, nil)
	}
	return nil, fmt.Errorf("the encryption %.40q is unknown: write SSE-S3 or SSE-KMS", destination.Encryption)
}

func newTransport(endpoint *url.URL, options Options) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil {
		return nil, err
	}
	transport.Proxy, transport.OnProxyConnectResponse = proxyFor, checkTunnel
	if len(options.CA) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(options.CA) {
			return nil, errors.New("the CA holds no certificate: it must be PEM, starting with -----BEGIN CERTIFICATE-----")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	if options.Dial != nil {
		divert(transport, endpoint.Hostname(), options.Dial)
	}
	return transport, nil
}

// divert sends the store's connections to dial. Those that fetch credentials share
// the transport, and go their usual way.
func divert(transport *http.Transport, store string, dial Dialer) {
	isStore := func(host string) bool { return host == store || strings.HasSuffix(host, "."+store) }
	proxy, direct := transport.Proxy, transport.DialContext
	transport.Proxy = func(r *http.Request) (*url.URL, error) {
		if isStore(r.URL.Hostname()) {
			return nil, nil
		}
		return proxy(r)
	}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if host, _, _ := net.SplitHostPort(address); isStore(host) {
			return dial(ctx)
		}
		return direct(ctx, network, address)
	}
}
