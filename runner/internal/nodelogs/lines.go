//go:build linux

// Package nodelogs reads the recent messages of a node's kernel, and its daemons' recent warnings and errors.
package nodelogs

import (
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// recent keeps the newest lines of the last [census.LogAge].
type recent struct {
	now   time.Time
	lines []census.Line
}

func (r *recent) wants(at time.Time) bool { return r.now.Sub(at) <= census.LogAge }

func (r *recent) add(at time.Time, text string) {
	if len(r.lines) == 2*census.MaxLines {
		r.lines = append(r.lines[:0], r.lines[census.MaxLines:]...)
	}
	r.lines = append(r.lines, census.Line{Time: at.UTC(), Text: text})
}

// result passes each line that is kept through clean, and cuts it to length.
func (r *recent) result(clean func(string) string) []census.Line {
	lines := append([]census.Line{}, r.lines[max(0, len(r.lines)-census.MaxLines):]...)
	for i := range lines {
		lines[i].Text = shorten(clean(lines[i].Text))
	}
	return lines
}

// shorten cuts the middle out of a long line, since the kubelet names the pod at the end.
func shorten(text string) string {
	const tail, gap = 300, " ... "
	if text = strings.ToValidUTF8(text, "?"); len(text) <= census.MaxLineLength {
		return text
	}
	return strings.ToValidUTF8(text[:census.MaxLineLength-tail-len(gap)]+gap+text[len(text)-tail:], "")
}
