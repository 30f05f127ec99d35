//go:build linux

package nodecpu

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"io"
	"strings"
	"unicode"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/runner/internal/podlogs"
)

// The numbers of the fields in pprof's profile.proto.
const (
	profileSampleType, profileSample, profileMapping, profileLocation, profileFunction, profileString = 1, 2, 3, 4, 5, 6
	profileTime, profileDuration, profilePeriodType, profilePeriod, profileComment                    = 9, 10, 11, 12, 13

	sampleLocations, sampleValues, sampleLabel  = 1, 2, 3
	labelKey, labelValue                        = 1, 2
	valueType, valueUnit                        = 1, 2
	mappingID, mappingFile, mappingHasFunctions = 1, 5, 7
	locationID, locationMapping, locationLine   = 1, 2, 4
	lineFunction                                = 1
	functionID, functionName                    = 1, 2
)

// message is an encoded protocol buffer.
type message []byte

func (m message) number(field protowire.Number, value int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
}

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

// profileWriter writes a profile piece by piece. Building a profile.Profile first would
// take a large node's runner from under 64 MiB to over 90.
type profileWriter struct {
	// out keeps its first error for Flush.
	out *bufio.Writer
	// strings, mappings and locations have the numbers of those that have been written.
	strings, mappings map[string]int64
	locations         map[frameID]int64
	scratch           message
}

// writeProfile writes a pprof file with the types of a Go CPU profile. It has names only, so pprof needs no binary.
func writeProfile(to io.Writer, r *recorder, t *tally, comments []string) error {
	packer, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // It fails only for an unknown level.
	w := &profileWriter{out: bufio.NewWriter(packer), strings: map[string]int64{}, mappings: map[string]int64{}, locations: map[frameID]int64{}}
	w.text("") // The table of strings must begin so.
	period := r.sampler.Period.Nanoseconds()
	w.write(profileSampleType, w.valueType("samples", "count"))
	w.write(profileSampleType, w.valueType("cpu", "nanoseconds"))
	w.write(profilePeriodType, w.valueType("cpu", "nanoseconds"))
	header := message{}.number(profilePeriod, period).number(profileTime, t.began.UnixNano()).number(profileDuration, r.read.Sub(t.began).Nanoseconds())
	for _, comment := range comments {
		header = header.number(profileComment, w.text(comment))
	}
	_, _ = w.out.Write(header)
	// pprof takes the first mapping for the profile's title.
	if t.daemon == "" {
		w.mapping(artifact.KernelMapping)
	} else {
		w.mapping(string(t.daemon))
	}

	labels := make([]message, len(t.counts.owners))
	for i, who := range t.counts.owners {
		labels[i] = w.labels(who, r.pods.names[who.podUID])
	}
	var sample, stack message
	for key, count := range t.counts.all() {
		stack = stack[:0]
		for id := range key.frames() {
			stack = protowire.AppendVarint(stack, uint64(w.location(id, r.namer.frames.all[id])))
		}
		sample = append(sample[:0], labels[key.owner()]...).bytes(sampleLocations, stack).number(sampleValues, count).number(sampleValues, count*period)
		w.write(profileSample, sample)
	}
	return cmp.Or(w.out.Flush(), packer.Close())
}

func (w *profileWriter) write(field protowire.Number, value []byte) {
	w.scratch = w.scratch[:0].bytes(field, value)
	_, _ = w.out.Write(w.scratch)
}

func (w *profileWriter) text(text string) int64 {
	if _, written := w.strings[text]; !written {
		w.strings[text] = int64(len(w.strings))
		w.write(profileString, []byte(printable(text)))
	}
	return w.strings[text]
}

func (w *profileWriter) valueType(name, unit string) message {
	return message{}.number(valueType, w.text(name)).number(valueUnit, w.text(unit))
}

func (w *profileWriter) mapping(file string) int64 {
	if w.mappings[file] == 0 {
		id := int64(len(w.mappings) + 1)
		w.mappings[file] = id
		w.write(profileMapping, message{}.number(mappingID, id).number(mappingFile, w.text(file)).number(mappingHasFunctions, 1))
	}
	return w.mappings[file]
}

// location gives each frame one location and one function, with the same number.
func (w *profileWriter) location(of frameID, f frame) int64 {
	if w.locations[of] == 0 {
		id := int64(len(w.locations) + 1)
		w.locations[of] = id
		w.write(profileFunction, message{}.number(functionID, id).number(functionName, w.text(f.name)))
		w.write(profileLocation, message{}.number(locationID, id).number(locationMapping, w.mapping(cmp.Or(f.file, "[none]"))).
			bytes(locationLine, message{}.number(lineFunction, id)))
	}
	return w.locations[of]
}

// labels has a pod's UID stand in for a name that was not found.
func (w *profileWriter) labels(who owner, pod podlogs.Pod) (labels message) {
	for _, label := range []struct{ key, value string }{
		{artifact.ProcessLabel, who.process}, {artifact.DaemonLabel, string(who.daemon)},
		{artifact.PodLabel, cmp.Or(pod.Name, who.podUID)}, {artifact.NamespaceLabel, pod.Namespace},
	} {
		if label.value != "" {
			labels = labels.bytes(sampleLabel, message{}.number(labelKey, w.text(label.key)).number(labelValue, w.text(label.value)))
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
