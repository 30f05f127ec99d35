package agent

import (
	"context"
	"net"
)

// LoadResolver has Go read /etc/resolv.conf, which it would otherwise put off until the first upload.
//
// containerd keeps that file on its own disk. If the disk fails, an agent that has not read it cannot find the bucket,
// just when it has the evidence. /etc/hosts answers this lookup, so nothing is sent.
func LoadResolver(ctx context.Context) {
	_, _ = net.DefaultResolver.LookupHost(ctx, "localhost") // Only the reading matters.
}
