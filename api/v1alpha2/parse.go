package v1alpha2

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Targets returns every Target.
func Targets() []Target { return []Target{TargetKubelet, TargetRuntime} }

// Profiles returns every Profile.
func Profiles() []Profile {
	return []Profile{ProfileCPU, ProfileHeap, ProfileGoroutine, ProfileAllocs, ProfileBlock, ProfileMutex, ProfileTrace, ProfileStacks}
}

// ParseTargets reads targets as people type them on a command line, in any case.
func ParseTargets(words []string) ([]Target, error) { return parseAll(words, Targets()) }

// ParseProfiles reads profiles as people type them on a command line, in any case.
func ParseProfiles(words []string) ([]Profile, error) { return parseAll(words, Profiles()) }

func parseAll[T ~string](words []string, known []T) (parsed []T, err error) {
	for _, word := range words {
		i := slices.IndexFunc(known, func(k T) bool { return strings.EqualFold(string(k), strings.TrimSpace(word)) })
		if i < 0 {
			return nil, fmt.Errorf("%q is not one of %v", word, known)
		}
		parsed = append(parsed, known[i])
	}
	return parsed, nil
}

// CheckDuration applies the rule on a Run's duration where there is no API server to do it.
func CheckDuration(d time.Duration) error {
	if d < time.Second || d > 4*time.Hour || d%time.Second != 0 {
		return fmt.Errorf("%s is not whole seconds from 1s to 4h", d)
	}
	return nil
}
