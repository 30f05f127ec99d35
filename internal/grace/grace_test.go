package grace_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/grace"
)

func TestThePeriodStartsWhenTheParentEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		began := time.Now()
		ctx, cancel := grace.Period(parent, 3*time.Second)
		defer cancel()
		<-ctx.Done()
		if got, want := time.Since(began), time.Minute+3*time.Second; got != want {
			t.Errorf("it ended after %s, want %s", got, want)
		}
	})
}
