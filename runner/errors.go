package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
)

// reasoned is an error whose reason is known where it happens.
type reasoned struct {
	reason v1alpha2.Reason
	error
}

func (r reasoned) Unwrap() error { return r.error }

func because(reason v1alpha2.Reason, format string, args ...any) error {
	return reasoned{reason, fmt.Errorf(format, args...)}
}

// reasonOf classifies an error. One that does not carry its reason came from the network.
func reasonOf(err error) v1alpha2.Reason {
	if r, ok := errors.AsType[reasoned](err); ok {
		return r.reason
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return v1alpha2.ReasonTargetTimeout
	case errors.Is(err, fs.ErrPermission):
		return v1alpha2.ReasonUnauthorized
	default:
		return v1alpha2.ReasonTargetUnreachable
	}
}

// storageError marks an error, if there is one, as the host directory's.
func storageError(err error) error {
	if err == nil {
		return nil
	}
	return reasoned{storageReason(err), err}
}

func storageReason(err error) v1alpha2.Reason {
	if hostdir.IsFull(err) {
		return v1alpha2.ReasonDiskFull
	}
	return v1alpha2.ReasonWriteFailed
}
