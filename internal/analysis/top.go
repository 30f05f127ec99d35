package analysis

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// CPUTime sums up a CPU profile.
type CPUTime struct {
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
func ReadCPU(r io.Reader) (*CPUTime, error) {
	data, err := io.ReadAll(io.LimitReader(r, evidence.MaxProfileSize))
	if err != nil {
		return nil, err
	}
	p, err := evidence.ParseProfileOfKind(data, artifact.CPUProfile)
	if err != nil {
		return nil, err
	}
	summary := &CPUTime{Duration: time.Duration(p.DurationNanos)}
	flat, cumulative := map[string]time.Duration{}, map[string]time.Duration{}
	for _, sample := range p.Sample {
		spent, stack := time.Duration(sample.Value[p.Column]), evidence.FunctionsOf(sample)
		summary.Total += spent
		flat[stack[0]] += spent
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
func (c *CPUTime) Top(n int) []Function {
	return slices.DeleteFunc(slices.Clone(c.Functions[:min(n, len(c.Functions))]), func(f Function) bool { return f.Flat <= 0 })
}
