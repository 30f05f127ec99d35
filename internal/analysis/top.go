// Package analysis turns a run's files into numbers.
package analysis

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

// CPU sums up a CPU profile.
type CPU struct {
	// Duration is how long the profile lasted, and Total the CPU time that it saw.
	Duration, Total time.Duration
	// Functions are in order of Flat, the greatest first.
	Functions []Function
}

// Function is the CPU time of one function, as `go tool pprof -top` counts it.
type Function struct {
	Name string
	// Flat is spent in the function itself, and Cumulative in what it calls too.
	Flat, Cumulative time.Duration
}

// ReadCPU reads a CPU profile in pprof's format.
func ReadCPU(r io.Reader) (*CPU, error) {
	p, err := profile.Parse(r)
	if err != nil {
		return nil, err
	}
	column := slices.IndexFunc(p.SampleType, func(t *profile.ValueType) bool { return t.Type == "cpu" && t.Unit == "nanoseconds" })
	if column < 0 {
		return nil, errors.New("it is not a CPU profile")
	}
	summary := &CPU{Duration: time.Duration(p.DurationNanos)}
	flat, cumulative := map[string]time.Duration{}, map[string]time.Duration{}
	for _, sample := range p.Sample {
		spent, stack := time.Duration(sample.Value[column]), stackOf(sample)
		summary.Total += spent
		if len(stack) > 0 {
			flat[stack[0]] += spent
		}
		// A function that recurs counts once.
		slices.Sort(stack)
		for _, name := range slices.Compact(stack) {
			cumulative[name] += spent
		}
	}
	for name, spent := range cumulative {
		summary.Functions = append(summary.Functions, Function{name, flat[name], spent})
	}
	slices.SortFunc(summary.Functions, func(a, b Function) int {
		return cmp.Or(cmp.Compare(b.Flat, a.Flat), strings.Compare(a.Name, b.Name))
	})
	return summary, nil
}

// Top returns at most n functions that themselves took time.
func (c *CPU) Top(n int) []Function {
	return slices.DeleteFunc(slices.Clone(c.Functions[:min(n, len(c.Functions))]), func(f Function) bool { return f.Flat <= 0 })
}

// stackOf names a sample's functions, inlined ones too, the innermost first.
func stackOf(sample *profile.Sample) (stack []string) {
	for _, location := range sample.Location {
		if len(location.Line) == 0 {
			stack = append(stack, fmt.Sprintf("%#x", location.Address))
		}
		for _, line := range location.Line {
			stack = append(stack, line.Function.Name)
		}
	}
	return stack
}
