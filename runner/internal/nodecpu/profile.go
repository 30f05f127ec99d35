//go:build linux

package nodecpu

import (
	"cmp"
	"strings"
	"time"
	"unicode"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/runner/internal/podlogs"
)

// toProfile gives the counts the types of a Go CPU profile. It has names only, so pprof needs no binary.
func toProfile(counts *counts, frames []frame, pods map[string]podlogs.Pod, period time.Duration) *profile.Profile {
	p := &profile.Profile{
		SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}, {Type: "cpu", Unit: "nanoseconds"}},
		PeriodType: &profile.ValueType{Type: "cpu", Unit: "nanoseconds"},
		Period:     period.Nanoseconds(),
	}
	mappings := map[string]*profile.Mapping{}
	mappingOf := func(file string) *profile.Mapping {
		if mappings[file] == nil {
			mappings[file] = &profile.Mapping{ID: uint64(len(p.Mapping) + 1), File: printable(file), HasFunctions: true}
			p.Mapping = append(p.Mapping, mappings[file])
		}
		return mappings[file]
	}
	mappingOf(artifact.KernelMapping) // pprof takes the first for the profile's title.

	locations := make([]*profile.Location, len(frames))
	locationOf := func(id frameID) *profile.Location {
		if locations[id] == nil {
			next := uint64(len(p.Location) + 1)
			function := &profile.Function{ID: next, Name: printable(frames[id].name)}
			locations[id] = &profile.Location{ID: next, Mapping: mappingOf(cmp.Or(frames[id].file, "[none]")), Line: []profile.Line{{Function: function}}}
			p.Function, p.Location = append(p.Function, function), append(p.Location, locations[id])
		}
		return locations[id]
	}

	labels := make([]map[string][]string, len(counts.owners))
	for i, who := range counts.owners {
		labels[i] = labelsOf(who, pods[who.podUID])
	}
	for key, count := range counts.all() {
		sample := &profile.Sample{Value: []int64{count, count * p.Period}, Label: labels[key.owner()], Location: make([]*profile.Location, 0, key.depth())}
		for id := range key.frames() {
			sample.Location = append(sample.Location, locationOf(id))
		}
		p.Sample = append(p.Sample, sample)
	}
	return p
}

// labelsOf has a pod's UID stand in for a name that was not found.
func labelsOf(who owner, pod podlogs.Pod) map[string][]string {
	labels := map[string][]string{}
	for label, value := range map[string]string{
		artifact.ProcessLabel: who.process, artifact.DaemonLabel: string(who.daemon),
		artifact.PodLabel: cmp.Or(pod.Name, who.podUID), artifact.NamespaceLabel: pod.Namespace,
	} {
		if value != "" {
			labels[label] = []string{printable(value)}
		}
	}
	return labels
}

// printable is for names that a process chooses, which pprof prints to a terminal as they are.
func printable(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, name)
}
