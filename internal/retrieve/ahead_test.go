package retrieve

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/kube"
)

func TestTheBucketIsOpenedNearTheWindowsEndAndNotKeptForLong(t *testing.T) {
	const window = time.Hour
	for stoppedAfter, want := range map[time.Duration]struct{ tried, kept bool }{
		time.Minute:           {tried: false, kept: true},
		window:                {tried: true, kept: true},
		window + 2*bucketKept: {tried: true, kept: false},
	} {
		synctest.Test(t, func(t *testing.T) {
			var tried bool
			c := NewClient(Config{Connect: func(context.Context) (*kube.Cluster, error) {
				tried = true
				return nil, errors.New("no cluster")
			}})
			c.stores.opened[storeKey{}] = &store{}

			stop := c.OpenAhead(t.Context(), "operator", window)
			time.Sleep(stoppedAfter)
			stop()

			if kept := len(c.stores.opened) > 0; tried != want.tried || kept != want.kept {
				t.Errorf("stopped after %s: it tried to open it: %t, and kept what was open: %t", stoppedAfter, tried, kept)
			}
		})
	}
}
