//go:build linux

package perf

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// mostCPUs is the most that Linux can be built for.
const mostCPUs = 8192

// readCPUs reads a list such as 0-3,8. It is never empty.
func readCPUs(folder, name string) (cpus []int, err error) {
	file := filepath.Join(folder, name)
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("cannot list the CPUs: %w", err)
	}
	for span := range strings.SplitSeq(strings.TrimSpace(string(text)), ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if firstErr != nil || lastErr != nil || first > last || last >= mostCPUs {
			return nil, fmt.Errorf("%s is not a list of CPUs: %.40q", file, text)
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}
