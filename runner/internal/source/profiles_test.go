package source

import (
	"bytes"
	"io"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestSliceLengths(t *testing.T) {
	for total, want := range map[time.Duration][]time.Duration{1: {1}, 60: {60}, 61: {20, 20, 21}, 90: {30, 30, 30}, 100: {25, 25, 25, 25}} {
		for i := range want {
			want[i] *= time.Second
		}
		NewWithT(t).Expect(sliceLengths(total*time.Second, 30*time.Second)).To(Equal(want))
	}
}

func TestGrowingSliceLengths(t *testing.T) {
	for total, want := range map[time.Duration][]time.Duration{1: {1}, 14: {14}, 15: {10, 5}, 30: {10, 10, 10}, 120: {10, 10, 20, 30, 30, 20}} {
		for i := range want {
			want[i] *= time.Second
		}
		NewWithT(t).Expect(growingSliceLengths(total*time.Second, 30*time.Second)).To(Equal(want))
	}
}

func TestCheckTrace(t *testing.T) {
	for name, c := range map[string]struct {
		content      string
		complete, ok bool
	}{
		"from a newer Go":     {"go 1.99 trace\x00\x00\x00anything", true, true},
		"damaged":             {"go 1.23 trace\x00\x00\x00\xff\xff\xff\xff", true, false},
		"old and cut short":   {"go 1.19 trace\x00\x00\x00\x01", false, false},
		"empty":               {"", true, false},
		"cut before an event": {"go 1.23 trace\x00\x00\x00\x01", false, false},
	} {
		err := checkTrace(io.NewSectionReader(bytes.NewReader([]byte(c.content)), 0, int64(len(c.content))), c.complete)
		if (err == nil) != c.ok {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
