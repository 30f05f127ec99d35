package agent

import (
	"context"
	"crypto/x509"
	"net"
)

// Preload has Go read /etc/resolv.conf and the public CAs, which it would otherwise put off until the first upload.
//
// Both are on the runtime's disk. If that fails, an agent that has not read them cannot reach the bucket, just when it
// has the evidence. Only the reading matters here: an upload reports what is wrong with either.
func Preload(ctx context.Context) {
	_, _ = net.DefaultResolver.LookupHost(ctx, "localhost") // /etc/hosts has the answer, so nothing is sent.
	_, _ = x509.SystemCertPool()
}
