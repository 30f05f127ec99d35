package evidence

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"
)

// countsHeader starts the text of goroutine?debug=1, which has each stack once, with its number of goroutines.
const countsHeader = "goroutine profile: total "

var (
	countLine = regexp.MustCompile(`(?:^|\s)(\d{1,9})\s+@(?:\s+0x[0-9a-f]+)*$`)
	frameLine = regexp.MustCompile(`#\s+0x[0-9a-f]+\s+(\S+)\+0x[0-9a-f]+(?:\s|$)`)
)

// countedStack is some goroutines that have the same functions, innermost first.
type countedStack struct {
	count     int64
	functions []string
}

// parseCounts reads the text of goroutine?debug=1. Its header has the total, so a part of one is refused.
func parseCounts(text string) (stacks []countedStack, _ error) {
	_, text, _ = strings.Cut(text, countsHeader)
	var total, counted int64
	_, _ = fmt.Sscanf(text[:min(len(text), 20)], "%d", &total) // Without a number, no count matches.
	frames := 0
	for line := range strings.FieldsFuncSeq(text, endsLine) {
		if len(stacks) > maxGoroutines || frames > maxFrames {
			return nil, errDumpTooLarge
		}
		line = strings.TrimSpace(line)
		if match := frameLine.FindStringSubmatch(line); match != nil && len(stacks) > 0 {
			if last := &stacks[len(stacks)-1]; len(last.functions) < maxDepth {
				last.functions, frames = append(last.functions, match[1]), frames+1
			}
		} else if match := countLine.FindStringSubmatch(line); match != nil {
			count, _ := strconv.ParseInt(match[1], 10, 64) // Nine digits fit.
			stacks, counted = append(stacks, countedStack{count: count}), counted+count
		}
	}
	switch {
	case frames == 0:
		return nil, errors.New("it is a goroutine profile in text form that has no stacks")
	case counted != total:
		return nil, fmt.Errorf("it is a goroutine profile in text form that lists %d goroutines where its first line says %d: it is cut short, or there are several", counted, total)
	}
	return stacks, nil
}

// goroutineProfileOf makes the profile that the daemon would have served at the same moment.
func goroutineProfileOf(stacks []countedStack) *profile.Profile {
	goroutines := &profile.ValueType{Type: "goroutine", Unit: "count"}
	p := &profile.Profile{SampleType: []*profile.ValueType{goroutines}, PeriodType: goroutines, Period: 1}
	locations, samples := map[string]*profile.Location{}, map[string]*profile.Sample{}
	for _, stack := range stacks {
		key := strings.Join(stack.functions, "\n")
		if sample := samples[key]; sample != nil {
			sample.Value[0] += stack.count
			continue
		}
		sample := &profile.Sample{Value: []int64{stack.count}}
		for _, name := range stack.functions {
			if locations[name] == nil {
				id := uint64(len(locations) + 1)
				function := &profile.Function{ID: id, Name: name, SystemName: name}
				locations[name] = &profile.Location{ID: id, Line: []profile.Line{{Function: function}}}
				p.Function, p.Location = append(p.Function, function), append(p.Location, locations[name])
			}
			sample.Location = append(sample.Location, locations[name])
		}
		samples[key], p.Sample = sample, append(p.Sample, sample)
	}
	return p
}
