package v1alpha2

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Targets returns every Target.
func Targets() []Target { return []Target{TargetKubelet, TargetRuntime} }

// Profiles returns every Profile.
func Profiles() []Profile {
	return []Profile{ProfileCPU, ProfileHeap, ProfileGoroutine, ProfileAllocs, ProfileBlock, ProfileMutex, ProfileTrace, ProfileStacks, ProfileCensus, ProfileNodeCPU}
}

// Executors returns every Executor.
func Executors() []Executor {
	return []Executor{ExecutorAuto, ExecutorJob, ExecutorAgent, ExecutorRelay}
}

var presets = map[string][]Profile{
	"cpu":    {ProfileCPU},
	"memory": {ProfileHeap, ProfileAllocs, ProfileGoroutine},
	"hang":   {ProfileStacks, ProfileGoroutine},
}

// Presets returns the names of the sets of profiles that suit a symptom.
func Presets() []string { return slices.Sorted(maps.Keys(presets)) }

// ParsePreset returns the profiles of a preset, named in any case.
func ParsePreset(word string) ([]Profile, error) {
	name, err := parse(word, Presets())
	return slices.Clone(presets[name]), err
}

// ParseExecutor reads an executor as people type it on a command line, in any case.
func ParseExecutor(word string) (Executor, error) { return parse(word, Executors()) }

// ParseTargets reads targets as people type them on a command line, in any case.
func ParseTargets(words []string) ([]Target, error) { return parseAll(words, Targets()) }

// ParseProfiles reads profiles as people type them on a command line, in any case.
func ParseProfiles(words []string) ([]Profile, error) { return parseAll(words, Profiles()) }

// ParseNodeCondition reads TYPE or TYPE=STATUS, with the status in any case.
func ParseNodeCondition(word string) (source NodeConditionSource, err error) {
	kind, status, hasStatus := strings.Cut(word, "=")
	if source.Type = strings.TrimSpace(kind); source.Type == "" {
		return source, fmt.Errorf("%q has no type, such as Ready", word)
	}
	if hasStatus {
		source.Status, err = parse(status, []metav1.ConditionStatus{metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown})
	}
	return source, err
}

func parseAll[T ~string](words []string, known []T) (parsed []T, _ error) {
	for _, word := range words {
		value, err := parse(word, known)
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, value)
	}
	return parsed, nil
}

func parse[T ~string](word string, known []T) (T, error) {
	i := slices.IndexFunc(known, func(k T) bool { return strings.EqualFold(string(k), strings.TrimSpace(word)) })
	if i < 0 {
		return "", fmt.Errorf("%q is not one of %v", word, known)
	}
	return known[i], nil
}

// CheckDuration applies the rule on a Run's duration where there is no API server to do it.
func CheckDuration(d time.Duration) error {
	if d < time.Second || d > 4*time.Hour || d%time.Second != 0 {
		return fmt.Errorf("%s is not whole seconds from 1s to 4h", d)
	}
	return nil
}
