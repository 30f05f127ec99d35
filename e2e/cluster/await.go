package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/supervisor"
)

const (
	pollInterval = 100 * time.Millisecond
	// patience bounds every wait. It suits a loaded machine with two cores.
	patience = 3 * time.Minute
)

// A condition returns nil when it holds, and otherwise says why it does not.
type condition func(context.Context) error

// hopeless marks the error of a condition that waiting cannot cure.
type hopeless struct{ error }

func await(ctx context.Context, what string, holds condition) error {
	return awaitWithin(ctx, patience, what, holds)
}

func awaitWithin(ctx context.Context, limit time.Duration, what string, holds condition) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var reason error
	for {
		err := holds(ctx)
		switch {
		case err == nil:
			return nil
		case errors.As(err, &hopeless{}):
			return fmt.Errorf("waiting for %s: %w", what, err)
		case reason == nil || ctx.Err() == nil:
			reason = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w: %w", what, context.Cause(ctx), reason)
		case <-time.After(pollInterval):
		}
	}
}

// whileRunning gives up on a condition as soon as the daemon that should bring
// it about has exited, and quotes the end of its log.
func whileRunning(parent supervisor.Client, daemon, log string, holds condition) condition {
	return func(ctx context.Context) error {
		running, err := parent.Running(ctx)
		if err != nil {
			return err
		}
		if !slices.Contains(running, daemon) {
			return exited(daemon, log)
		}
		return holds(ctx)
	}
}

func exited(daemon, log string) error {
	const quoted = 10
	content, _ := os.ReadFile(log) // Without it, the message is still true.
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	tail := strings.Join(lines[max(0, len(lines)-quoted):], "\n")
	return hopeless{fmt.Errorf("%s has exited; %s ends with:\n%s", daemon, log, tail)}
}
