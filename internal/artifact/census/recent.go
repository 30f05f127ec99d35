package census

import (
	"strings"
	"time"
)

// Recent keeps the newest lines of the [LogAge] before Now. It is given them oldest first.
type Recent struct {
	Now   time.Time
	lines []Line
}

// Wants reports whether a line of this time is young enough to be added.
func (r *Recent) Wants(at time.Time) bool { return r.Now.Sub(at) <= LogAge }

// Add adds a line.
func (r *Recent) Add(at time.Time, text string) {
	if len(r.lines) == 2*MaxLines {
		r.lines = append(r.lines[:0], r.lines[MaxLines:]...)
	}
	r.lines = append(r.lines, Line{Time: at.UTC(), Text: text})
}

// Continue adds text to the last line.
func (r *Recent) Continue(text string) { r.lines[len(r.lines)-1].Text += text }

// Result passes each line that is kept through clean, and cuts it to length.
func (r *Recent) Result(clean func(string) string) []Line {
	lines := append([]Line{}, r.lines[max(0, len(r.lines)-MaxLines):]...)
	for i := range lines {
		lines[i].Text = Shorten(clean(lines[i].Text))
	}
	return lines
}

// Shorten cuts the middle out of a line that is over [MaxLineLength], since the kubelet names the pod at the end.
func Shorten(text string) string {
	const tail, gap = 300, " ... "
	if text = strings.ToValidUTF8(text, "?"); len(text) <= MaxLineLength {
		return text
	}
	return strings.ToValidUTF8(text[:MaxLineLength-tail-len(gap)]+gap+text[len(text)-tail:], "")
}
