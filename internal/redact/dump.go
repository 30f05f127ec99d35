package redact

import (
	"regexp"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/redact/internal/scrub"
)

var (
	// dumpHeader is like "goroutine 7 [select, 2 minutes]:". One with a goroutine's labels does not match.
	dumpHeader = regexp.MustCompile(`^goroutine \d+ (?:gp=0x\w+ m=\w+ (?:mp=0x\w+ )?)?\[[A-Za-z .()]+(?:, \d+ minutes)?(?:, locked to thread)?\]:$`)
	// labelledHeader has the labels within its brackets, or after them.
	labelledHeader = regexp.MustCompile(`^(goroutine \d+ \[[A-Za-z .()]+?(?:, \d+ minutes)?(?:, locked to thread)?)((?: labels:|\] )\{.*\})(\]?:)$`)
	dumpCall       = regexp.MustCompile(`^(?:[^\s"]+\([0-9a-fx{},?._ ]*\)|created by [^\s"]+(?: in goroutine \d+)?)$`)
	dumpSource     = regexp.MustCompile(`^\t[^\s"]+:\d+(?: \+0x[0-9a-f]+)?(?: fp=0x\w+ sp=0x\w+ pc=0x\w+)?$`)
	// homeFolder is the only part of a source file's path that tells who built the program.
	homeFolder = regexp.MustCompile(`^\t?/(?:home|Users)/[^/]+`)
)

// cleanDump treats a line as a log's unless it is plainly a part of a stack.
//
//nolint:unparam // Every cleaner has this signature.
func cleanDump(s *scrub.Scrubber, _ *artifact.Kind, content []byte) ([]byte, error) {
	// Most lines are repeated many times over, and matching is most of the work.
	const mostRemembered = 10_000
	cleaned := map[string]string{}
	return rewriteLines(content, func(line string) string {
		if known, is := cleaned[line]; is {
			return known
		}
		rewritten, ofStack := cleanStackLine(s, line)
		if !ofStack {
			return s.Line(line)
		}
		if len(cleaned) < mostRemembered {
			cleaned[line] = rewritten
		}
		return rewritten
	}), nil
}

func cleanStackLine(s *scrub.Scrubber, line string) (_ string, ofStack bool) {
	switch {
	case line == "" || dumpHeader.MatchString(line):
		return line, true
	case dumpSource.MatchString(line):
		return cleanSourcePath(s, line), true
	case dumpCall.MatchString(line):
		s.NoteFunction(strings.TrimPrefix(line, "created by "))
		if !strings.HasSuffix(line, ")") {
			return line, true
		}
		arguments := strings.LastIndexByte(line, '(')
		return line[:arguments] + scrambleArguments(s, line[arguments:]), true
	}
	if parts := labelledHeader.FindStringSubmatch(line); parts != nil {
		return parts[1] + s.Strict(parts[2]) + parts[3], true
	}
	return "", false
}

func scrambleArguments(s *scrub.Scrubber, arguments string) string {
	parts := strings.Split(arguments, "0x")
	for i, part := range parts[1:] {
		rest := strings.TrimLeft(part, "0123456789abcdef")
		parts[i+1] = s.Argument(part[:len(part)-len(rest)]) + rest
	}
	return strings.Join(parts, "0x")
}

func cleanSourcePath(s *scrub.Scrubber, file string) string {
	return homeFolder.ReplaceAllStringFunc(file, s.Strict)
}
