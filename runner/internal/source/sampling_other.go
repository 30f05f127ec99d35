//go:build !linux

package source

import (
	"context"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
)

type sampling struct{}

func (*sampling) take(context.Context, *collect.Work) error {
	return protocol.Faultf(v1alpha2.ReasonSamplingUnavailable, "only Linux has perf events")
}
