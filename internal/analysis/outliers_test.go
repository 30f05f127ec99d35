package analysis

import (
	"math/rand/v2"
	"testing"
	"time"
)

// Samples of 1 s at 0.05 cores are the noisiest that can pass the floor by chance.
func TestChanceMakesNoOutlierAmong5000Nodes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		readings := make([]Reading, 5000)
		for i := range readings {
			for at := random.ExpFloat64(); at < 5; at += random.ExpFloat64() {
				readings[i].Value += 0.01
				readings[i].Variance += 0.01 * 0.01
			}
		}
		if sure, _ := StandOut(readings, outlierFloors[CPU]); len(sure) > 0 {
			t.Fatalf("chance made the outlier %+v", sure[0])
		}
	}
}

func TestMedian(t *testing.T) {
	if odd, even := Median([]float64{9, 1, 2}), Median([]time.Duration{40, 10, 1000, 20}); odd != 2 || even != 30 {
		t.Errorf("got %g and %d, want 2 and 30", odd, even)
	}
}
