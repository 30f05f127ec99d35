package analysis

import (
	"fmt"
	"math"
	"strconv"
	"strings"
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

// someOf lists the first few names.
func someOf(names []string) string {
	const most = 5
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// ShortName drops the import path from a function's name, but for its last element.
func ShortName(function string) string {
	end := strings.IndexAny(function, "([")
	if end < 0 {
		end = len(function)
	}
	return function[strings.LastIndexByte(function[:end], '/')+1:]
}

// inStandardLibrary goes by the import path, whose first element has a dot everywhere else.
func inStandardLibrary(function string) bool {
	function, _, _ = strings.Cut(function, "[")
	first, _, nested := strings.Cut(function, "/")
	if nested {
		return !strings.Contains(first, ".")
	}
	return !strings.HasPrefix(function, "main.")
}

// siteOf returns the innermost function outside the standard library, which says
// more about a wait or an allocation than the innermost of all.
func siteOf(stack []string) string {
	for _, function := range stack {
		if !inStandardLibrary(function) {
			return function
		}
	}
	if len(stack) == 0 {
		return unknownFunction
	}
	return stack[len(stack)-1]
}
