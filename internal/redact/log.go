package redact

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/redact/internal/scrub"
)

// maxLineLength bounds the memory that searching a line takes, which is over ten times its length. The rest of a longer line is removed.
const maxLineLength = 64 << 10

// rewriteLines gives each line to rewrite without its end.
func rewriteLines(content []byte, rewrite func(line string) string) []byte {
	out := make([]byte, 0, len(content))
	for line := range bytes.Lines(content) {
		text := bytes.TrimRight(line, "\r\n")
		if len(text) <= maxLineLength {
			out = append(out, rewrite(string(text))...)
		} else {
			// A word that is cut in two could be half a name.
			head := string(text[:maxLineLength])
			out = append(out, rewrite(head[:strings.LastIndexByte(head, ' ')+1])+scrub.Removed...)
		}
		out = append(out, line[len(text):]...)
	}
	return out
}

func cleanLog(s *scrub.Scrubber, kind *artifact.Kind, content []byte) ([]byte, error) {
	if kind == artifact.Journal || kind == artifact.DaemonLog {
		content = s.WithoutContinuations(content)
	}
	return rewriteLines(content, s.Line), nil
}

// cleanUnvouched does what it can for text. Anything else would be spoilt by a change, and stays as it is.
func cleanUnvouched(s *scrub.Scrubber, kind *artifact.Kind, content []byte) ([]byte, error) {
	if !isText(content) {
		return content, nil
	}
	return cleanLog(s, kind, content)
}

func isText(content []byte) bool { return bytes.IndexByte(content, 0) < 0 && utf8.Valid(content) }
