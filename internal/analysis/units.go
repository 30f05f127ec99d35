package analysis

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Unit is what a number counts. None depends on how long a profile ran.
type Unit string

// The units.
const (
	Cores          Unit = "cores"
	Bytes          Unit = "bytes"
	BytesPerSecond Unit = "bytes/s"
	Goroutines     Unit = "goroutines"
	// Waiters is seconds of waiting per second: how many goroutines wait, on average.
	Waiters Unit = "waiters"
	Seconds Unit = "seconds"
	// Fraction is from 0 to 1.
	Fraction Unit = "fraction"
)

// Format writes a value with its unit, to the precision that people read.
func (u Unit) Format(value float64) string {
	switch size := math.Abs(value); {
	case u == Bytes:
		return formatBytes(value)
	case u == BytesPerSecond:
		return formatBytes(value) + "/s"
	case u == Fraction:
		return fmt.Sprintf("%.0f%%", 100*value)
	case u == Seconds && size < 1:
		return rounded(1000*value) + " ms"
	case u == Seconds:
		return rounded(value) + " s"
	case u == Goroutines && size == 1:
		return rounded(value) + " goroutine"
	case u == Goroutines:
		return rounded(value) + " goroutines"
	}
	return fmt.Sprintf("%.3f %s", value, u)
}

func formatBytes(value float64) string {
	for _, unit := range []string{"B", "KiB", "MiB"} {
		if math.Abs(value) < 1024 {
			return rounded(value) + " " + unit
		}
		value /= 1024
	}
	return rounded(value) + " GiB"
}

func rounded(value float64) string {
	if math.Abs(value) >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0")
}

// Count writes a number of things, such as "1 node" or "3 nodes".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// FormatSpan writes the time between runs, in minutes, hours or days.
func FormatSpan(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return rounded(d.Hours()/24) + " days"
	case d >= 2*time.Hour:
		return rounded(d.Hours()) + " hours"
	}
	return Count(int(d.Round(time.Minute).Minutes()), "minute")
}
