package redact

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
	"github.com/nodeobs/node-observability-operator/internal/redact/internal/scrub"
)

// buildID is a GNU build ID, by which the reader finds the program's symbols.
var buildID = regexp.MustCompile(`^[0-9a-f]{16,64}$`)

// cleanProfile encodes the profile anew, which also drops each string that nothing refers to.
func cleanProfile(s *scrub.Scrubber, kind *artifact.Kind, content []byte) ([]byte, error) {
	p, err := evidence.ParseProfileOfKind(content, kind)
	if err != nil {
		return nil, err
	}
	p.DropFrames, p.KeepFrames, p.DocURL = "", "", ""
	for i, comment := range p.Comments {
		if comment != artifact.SampledComment {
			p.Comments[i] = s.Prose(comment)
		}
	}
	for _, mapping := range p.Mapping {
		if mapping.File = s.Executable(mapping.File); !buildID.MatchString(mapping.BuildID) {
			mapping.BuildID = s.Strict(mapping.BuildID)
		}
	}
	for _, function := range p.Function {
		s.NoteFunction(function.Name)
		function.Name, function.SystemName = cleanFrameName(s, function.Name), cleanFrameName(s, function.SystemName)
		function.Filename = cleanSourcePath(s, function.Filename)
	}
	labels := labelCleaner{s, map[[2]string]string{}}
	for _, sample := range p.Sample {
		for key, values := range sample.Label {
			for i, value := range values {
				values[i] = labels.value(key, value)
			}
		}
		for _, units := range sample.NumUnit {
			for i, unit := range units {
				units[i] = labels.value("", unit)
			}
		}
		sample.Label, sample.NumLabel, sample.NumUnit = withCleanKeys(labels, sample.Label), withCleanKeys(labels, sample.NumLabel), withCleanKeys(labels, sample.NumUnit)
	}
	var packed bytes.Buffer
	err = p.Write(&packed)
	return packed.Bytes(), err
}

// cleanFrameName keeps a function's name. A frame like "[unnamed PROGRAM]" stands in for one that has none.
func cleanFrameName(s *scrub.Scrubber, name string) string {
	if program, unnamed := strings.CutPrefix(name, "[unnamed "); unnamed {
		return "[unnamed " + s.Name(scrub.Program, strings.TrimSuffix(program, "]")) + "]"
	}
	return name
}

// labelCleaner remembers its results, as thousands of samples have the same few labels.
type labelCleaner struct {
	scrubber *scrub.Scrubber
	cleaned  map[[2]string]string
}

func (l labelCleaner) value(key, value string) string {
	cleaned, known := l.cleaned[[2]string{key, value}]
	if known {
		return cleaned
	}
	if key == artifact.ProcessLabel || key == artifact.DaemonLabel {
		cleaned = l.scrubber.Name(scrub.Program, value)
	} else {
		cleaned = l.scrubber.Label(key, value)
	}
	l.cleaned[[2]string{key, value}] = cleaned
	return cleaned
}

func withCleanKeys[V string | int64](l labelCleaner, labels map[string][]V) map[string][]V {
	if len(labels) == 0 {
		return nil
	}
	cleaned := make(map[string][]V, len(labels))
	for key, values := range labels {
		cleaned[l.value("", key)] = values
	}
	return cleaned
}
