package redact

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/redact/internal/scrub"
)

// Summary is what [Pack] did. Parts of it have real names, and are only for the user's terminal.
type Summary struct {
	Archive string
	// Key is empty if nothing was redacted. EarlierKey is where the key of a replaced archive now is.
	Key, EarlierKey string
	Nodes, Files    int

	// Verdict is that of the report in the archive.
	Verdict diagnosis.Verdict
	// CausesDiffer says that the original gives other causes.
	CausesDiffer bool

	// LeftOut counts the files that cannot be vouched for. If they were asked for, Searched counts those
	// that are text and were cleaned like a log, and Untouched the others.
	LeftOut, Searched, Untouched FileCounts
	// FreeText counts the files that have other programs' messages.
	FreeText FileCounts
	// Gaps are the first few of GapCount files that are missing, damaged or no part of the run.
	// Damaged says that the run had need of one of those.
	Gaps     []bundle.Gap
	GapCount int
	Damaged  bool

	tally scrub.Tally
}

// FileCounts has a number of files for the name of each kind.
type FileCounts map[string]int

func (f *FileCounts) add(kind *artifact.Kind) {
	if *f == nil {
		*f = FileCounts{}
	}
	if kind == nil {
		(*f)["file of an unknown kind"]++
	} else {
		(*f)[kind.Name]++
	}
}

// String is like "execution trace (2), script's output (1)".
func (f FileCounts) String() string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, fmt.Sprintf("%s (%d)", kind, f[kind]))
	}
	return strings.Join(parts, ", ")
}

var freeTextKinds = []*artifact.Kind{artifact.Journal, artifact.DaemonLog, artifact.KernelLog, artifact.CensusLogs, artifact.CensusCluster}

func (s *Summary) noteCopy(kind *artifact.Kind, vouched bool, content []byte) {
	switch {
	case !vouched && isText(content):
		s.Searched.add(kind)
	case !vouched:
		s.Untouched.add(kind)
	case slices.Contains(freeTextKinds, kind):
		s.FreeText.add(kind)
	}
}

func (s *Summary) addGap(gap bundle.Gap) {
	const most = 10
	if s.GapCount++; len(s.Gaps) < most {
		s.Gaps = append(s.Gaps, gap)
	}
	s.Damaged = s.Damaged || gap.LimitsVerdict()
}

// Changes is like "2 nodes, 14 pods, 9 IP addresses".
func (s *Summary) Changes() string {
	var parts []string
	for _, class := range scrub.Classes {
		switch count, noun := s.tally.Replaced[class], string(class); {
		case count == 0:
		case class == scrub.Other:
			parts = append(parts, analysis.Count(count, "other name"))
		case count > 1 && strings.HasSuffix(noun, "s"):
			parts = append(parts, fmt.Sprintf("%d %ses", count, noun))
		default:
			parts = append(parts, analysis.Count(count, noun))
		}
	}
	return strings.Join(parts, ", ")
}

// Secrets counts the places from which a secret, or what could hold one, was removed.
func (s *Summary) Secrets() int { return s.tally.Secrets }

// CommonWords are names of the cluster's that are also ordinary words, and so still stand in some messages or paths.
func (s *Summary) CommonWords() []string { return s.tally.CommonWords }

// InFunctions are names of the cluster's that the packages of a profile's or a dump's functions have too.
func (s *Summary) InFunctions() []string { return s.tally.InCode }

// note is the content of [NoteFile]. It has only counts and the catalogue's words.
func (s *Summary) note() string {
	lines := []string{"This is a run of the Node Observability Operator. Open " + ReportFile + ", or run: kubectl nodeobs report FOLDER", ""}
	if s.Key == "" {
		lines = append(lines, "It is not redacted.")
	} else {
		lines = append(lines,
			"Names, addresses and IDs are stand-ins. The sender has the key, so ask by stand-in.",
			"Replaced: "+s.Changes()+".",
			scrub.Removed+" marks where a secret may have been. Large arguments in goroutine dumps are scrambled, and equal ones are still equal.")
	}
	if len(s.LeftOut) > 0 {
		lines = append(lines, fmt.Sprintf("Left out, as they may hold anything: %s.", s.LeftOut))
	}
	if s.GapCount > 0 {
		lines = append(lines, fmt.Sprintf("Missing, damaged or no part of the run: %s.", analysis.Count(s.GapCount, "file")))
	}
	if s.CausesDiffer {
		lines = append(lines, "The original files give other causes than these. Ask the sender for them.")
	}
	return strings.Join(lines, "\n") + "\n"
}
