//go:build !linux

package supervise

import (
	"context"
	"errors"
)

// Run fails: only Linux machines are nodes.
func Run(context.Context, Command) (exitCode int, err error) { return 0, errors.ErrUnsupported }
