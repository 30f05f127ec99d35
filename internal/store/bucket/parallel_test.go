package bucket

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachFile(t *testing.T) {
	refused := errors.New("refused")
	for name, test := range map[string]struct {
		failing, calls, roundTrips int
		err                        error
	}{
		"all arrive":           {failing: -1, calls: 9, roundTrips: 3},
		"the first is refused": {failing: 0, calls: 1, roundTrips: 1, err: refused},
		"a later one is":       {failing: 1, calls: 5, roundTrips: 2, err: refused},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var calls atomic.Int64
				began := time.Now()
				err := EachFile(t.Context(), []int{0, 1, 2, 3, 4, 5, 6, 7, 8}, func(_ context.Context, file int) error {
					calls.Add(1)
					if file == test.failing {
						time.Sleep(time.Second / 2)
						return refused
					}
					time.Sleep(time.Second)
					return nil
				})
				roundTrips := int(time.Since(began).Round(time.Second).Seconds())
				if !errors.Is(err, test.err) || int(calls.Load()) != test.calls || roundTrips != test.roundTrips {
					t.Errorf("got %v after %d calls and %d round trips, want %+v", err, calls.Load(), roundTrips, test)
				}
			})
		})
	}
}
