package stuck

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// hangOnOdd is a read that never returns for an odd key, until release is closed.
func hangOnOdd(calls *atomic.Int64, release <-chan struct{}) func(int) int {
	return func(key int) int {
		if calls.Add(1); key%2 == 1 {
			<-release
		}
		return 10 * key
	}
}

func TestReadsThatHangCostTheTimeOfOneAndAreNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		reads, release, keys := &Reads[int]{Patience: time.Second}, make(chan struct{}), []int{0, 1, 2, 3, 4, 5, 6}
		read := hangOnOdd(&calls, release)
		for _, round := range []struct {
			calls int64
			most  time.Duration
		}{{7, 1500 * time.Millisecond}, {4, 0}} {
			calls.Store(0)
			began := time.Now()
			for key, got := range Each(reads, keys, read) {
				want := Result[int]{Value: 10 * key, Done: true}
				if key%2 == 1 {
					want = Result[int]{Hung: true}
				}
				if got != want {
					t.Errorf("the read of %d gave %+v, want %+v", key, got, want)
				}
			}
			if took := time.Since(began); took > round.most || calls.Load() != round.calls {
				t.Errorf("%d reads took %s, want %d in at most %s", calls.Load(), took, round.calls, round.most)
			}
		}

		close(release)
		synctest.Wait()
		if got := Each(reads, []int{1}, read)[0]; !got.Done {
			t.Errorf("once the kernel has let go, the read gives %+v", got)
		}
	})
}

func TestOnlySoManyReadsAreLeftStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		release := make(chan struct{})
		defer close(release)
		var keys []int
		for i := range 3 * maxStuck {
			keys = append(keys, 2*i+1)
		}
		results := Each(&Reads[int]{Patience: time.Second}, keys, hangOnOdd(&calls, release))
		if calls.Load() != maxStuck {
			t.Errorf("%d reads were begun, want %d", calls.Load(), maxStuck)
		}
		if last := results[len(keys)-1]; last.Done || last.Hung {
			t.Errorf("a read that was never tried gives %+v", last)
		}
	})
}

func TestASlowReadIsNotAHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := One(&Reads[int]{Patience: time.Second}, 1, func() bool { time.Sleep(900 * time.Millisecond); return true })
		if !got.Done || !got.Value {
			t.Errorf("it gives %+v", got)
		}
	})
}
