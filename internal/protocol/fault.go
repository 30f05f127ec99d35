package protocol

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Fault is something that went wrong on a node. Within the runner it is an error that carries
// its reason. In an Answer it is short, and Explain puts it into words.
type Fault struct {
	Reason v1alpha2.Reason `json:"r"`
	Daemon artifact.Daemon `json:"d,omitempty"`
	// Items are what the fault cost, such as kinds of profile. Empty means everything.
	Items  []string `json:"i,omitempty"`
	Detail string   `json:"m,omitempty"`
	// Setup is for a runtime that has profiling off.
	Setup *artifact.Setup `json:"s,omitempty"`
	// Cause is the underlying error. It does not leave the runner.
	Cause error `json:"-"`
}

// Faultf is fmt.Errorf for an error whose reason is known.
func Faultf(reason v1alpha2.Reason, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	return &Fault{Reason: reason, Detail: cause.Error(), Cause: cause}
}

func (f *Fault) Error() string { return f.Detail }

func (f *Fault) Unwrap() error { return f.Cause }

// ReasonOf returns an error's reason. One that carries none came from reaching a daemon.
func ReasonOf(err error) v1alpha2.Reason {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault.Reason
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
