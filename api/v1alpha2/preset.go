package v1alpha2

import (
	"fmt"
	"strings"
)

// ParsePreset returns the profiles that suit a symptom, as named on a command line.
func ParsePreset(name string) ([]Profile, error) {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "cpu":
		return []Profile{ProfileCPU}, nil
	case "memory":
		return []Profile{ProfileHeap, ProfileAllocs, ProfileGoroutine}, nil
	case "hang":
		return []Profile{ProfileStacks, ProfileGoroutine}, nil
	default:
		return nil, fmt.Errorf("%q is not one of [cpu memory hang]", name)
	}
}
