package agent

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheTimeToDrainStartsWithTheShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const outageBeforeShutdown = 10 * time.Minute
		serving, shutDown := context.WithTimeout(t.Context(), outageBeforeShutdown)
		defer shutDown()
		start, away := time.Now(), errors.New("the API server is away")

		err := retry(serving, t.Context(), func(context.Context) error { return away })

		drained := time.Since(start) - outageBeforeShutdown
		if !errors.Is(err, away) || drained < drainTimeout || drained > drainTimeout+3*retryPause {
			t.Errorf("it gave up %s after the shutdown with %v, and not after %s", drained, err, drainTimeout)
		}
	})
}

func TestARequestOutlivesTheTaskThatItEnds(t *testing.T) {
	wanted, abandon := context.WithCancel(t.Context())
	calls := 0
	answer := func(ctx context.Context) error {
		calls++
		abandon() // The watch has shown the answer.
		return ctx.Err()
	}
	if err := retry(t.Context(), wanted, answer); err != nil {
		t.Errorf("the request was cut off: %v", err)
	}
	if err := retry(t.Context(), wanted, answer); !errors.Is(err, context.Canceled) || calls != 1 {
		t.Errorf("once the Task was not wanted, retry gave %v after %d requests in all", err, calls)
	}
}
