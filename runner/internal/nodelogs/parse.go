//go:build linux

// Package nodelogs reads the recent messages of a node's kernel, and its daemons' recent warnings and errors.
package nodelogs

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// maxMessage is how much of one message is read.
const maxMessage = 64 << 10

// troubles picks the warnings, the errors and each start out of a daemon's lines, which it is given oldest first.
type troubles struct {
	census.Recent
	// zone is the node's, in which klog writes its times.
	zone *time.Location
	// open says that the last line was kept, so that one which continues it is too.
	open bool
	// continued has the lines that have continued it so far.
	continued []byte
}

// addLine takes a line, and a function that returns its time. Most lines are passed over without that.
func (t *troubles) addLine(line []byte, timeOf func() time.Time) {
	// klog writes a value that has several lines as key=<, lines that begin with a tab, and " >" with the other keys.
	if bytes.HasPrefix(line, []byte("\t")) || bytes.HasPrefix(line, []byte(" >")) {
		if t.open && (len(t.continued) < maxMessage || line[0] == ' ' && len(t.continued) < 2*maxMessage) {
			t.continued = append(append(t.continued, ' '), bytes.TrimSpace(line)...)
		}
		return
	}
	if t.endMessage(); isTrouble(line) || census.MarksStart(line) {
		if at := timeOf(); t.Wants(at) {
			t.Add(at, string(line))
			t.open = true
		}
	}
}

func (t *troubles) endMessage() {
	if len(t.continued) > 0 {
		t.Continue(string(t.continued))
	}
	t.open, t.continued = false, t.continued[:0]
}

func (t *troubles) end() []census.Line {
	t.endMessage()
	return t.Result(withoutWorkloadText)
}

var (
	troubleLevels = []string{"warn", "error", "fatal", "panic"}
	// lastWords begin the lines that a Go program writes as it gives up, which have neither level nor time.
	lastWords = []string{"panic: ", "fatal error: ", "Error: ", "containerd: "}
)

// isTrouble knows klog's text and JSON, logrus's text and JSON, and a crash.
func isTrouble(line []byte) bool {
	beginsWithAny := func(text []byte, words []string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return len(text) >= len(word) && string(text[:len(word)]) == word })
	}
	switch {
	case isKlog(line):
		return line[0] != 'I'
	case bytes.HasPrefix(line, []byte(`time="`)) || bytes.HasPrefix(line, []byte("level=")):
		_, level, _ := bytes.Cut(line, []byte("level="))
		return beginsWithAny(level, troubleLevels)
	case bytes.HasPrefix(line, []byte(`{"ts":`)):
		return !bytes.Contains(line, []byte(`,"v":`)) // Only what klog writes as information has a verbosity.
	case bytes.HasPrefix(line, []byte("{")):
		_, level, _ := bytes.Cut(line, []byte(`"level":"`))
		return beginsWithAny(level, troubleLevels)
	}
	return beginsWithAny(line, lastWords)
}

// klogTime follows the letter of a line's level.
const klogTime = "0102 15:04:05.000000"

func isKlog(line []byte) bool {
	return len(line) > len(klogTime) && strings.IndexByte("IWEF", line[0]) >= 0 && line[5] == ' ' && line[8] == ':' && line[14] == '.'
}

// timeIn returns the time that a line states, or zero.
func (t *troubles) timeIn(line []byte) time.Time {
	if isKlog(line) {
		return withYear(klogTime, line[1:1+len(klogTime)], t.zone, t.Now)
	}
	if rest, ok := bytes.CutPrefix(line, []byte(`time="`)); ok {
		stated, _, _ := bytes.Cut(rest, []byte(`"`))
		at, _ := time.Parse(time.RFC3339Nano, strings.Replace(string(stated), " ", "T", 1)) // CRI-O has a blank there.
		return t.plausible(at)
	}
	var fields struct {
		Time time.Time `json:"time"`
		// Milliseconds is klog's.
		Milliseconds float64 `json:"ts"`
	}
	if json.Unmarshal(line, &fields) == nil && fields.Milliseconds > 0 {
		return t.plausible(time.UnixMicro(int64(fields.Milliseconds * 1000)))
	}
	return t.plausible(fields.Time)
}

// clockSlack is how far ahead of this process's clock a line may be.
const clockSlack = time.Minute

func (t *troubles) plausible(at time.Time) time.Time {
	if at.After(t.Now.Add(clockSlack)) {
		return time.Time{}
	}
	return at
}

// withYear reads a time that has no year as the latest one that is not in the future. It returns zero for any other text.
func withYear(layout string, text []byte, zone *time.Location, now time.Time) time.Time {
	at, err := time.ParseInLocation(layout, string(text), time.UTC)
	if err != nil {
		return time.Time{}
	}
	for year := now.Year() + 1; ; year-- {
		if dated := time.Date(year, at.Month(), at.Day(), at.Hour(), at.Minute(), at.Second(), at.Nanosecond(), zone); !dated.After(now.Add(clockSlack)) {
			return dated
		}
	}
}

// parseFile reads a log that a daemon wrote itself. A line with no time gets that of the last one that had any.
func parseFile(r io.Reader, zone *time.Location, now time.Time) ([]census.Line, error) {
	t := troubles{Recent: census.Recent{Now: now}, zone: zone}
	var timed []byte
	timeOf := func() time.Time { return t.timeIn(timed) }
	for lines := bufio.NewReaderSize(r, maxMessage); ; {
		line, more, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			return t.end(), nil
		} else if err != nil {
			return nil, err
		}
		if isKlog(line) || bytes.HasPrefix(line, []byte(`time="`)) || bytes.HasPrefix(line, []byte(`{"`)) {
			timed = append(timed[:0], line...)
		}
		t.addLine(line, timeOf)
		for more {
			_, more, _ = lines.ReadLine() // The next call returns the error again.
		}
	}
}

// parseJournal reads journalctl's format short-precise, in UTC and with the newest line first.
func parseJournal(journal []byte, now time.Time) []census.Line {
	const layout = "Jan 02 15:04:05.000000"
	t := troubles{Recent: census.Recent{Now: now}}
	for _, line := range slices.Backward(bytes.Split(journal, []byte("\n"))) {
		origin, message, found := bytes.Cut(line, []byte(": "))
		if !found || len(origin) < len(layout) {
			continue
		}
		timeOf := func() time.Time { return withYear(layout, origin[:len(layout)], time.UTC, now) }
		switch {
		case bytes.HasSuffix(origin, []byte(" systemd[1]")):
			// How a daemon ended is told only by systemd.
			if t.endMessage(); unitFailure.Match(message) && t.Wants(timeOf()) {
				t.Add(timeOf(), string(message))
			}
		case bytes.HasPrefix(message, []byte("        ")): // journalctl prints a tab so.
			t.addLine(append([]byte("\t"), message...), timeOf)
		default:
			t.addLine(message, timeOf)
		}
	}
	return t.end()
}

var unitFailure = regexp.MustCompile(`Main process exited|Failed|Killing process|Watchdog timeout|OOM killer`)

// workloadText finds where the daemons quote a container's spec, with its environment, or a command that was run in it.
// Each is cut up to the last end that it could have, or else to the end of the line.
var workloadText = []struct{ begins, ends string }{
	{"&Container{", "} start failed in pod"},
	{"&EphemeralContainer{", "} start failed in pod"},
	{"&Probe{", "} "},
	{`"probe":{`, "}"},
	{"cmd=[", "]"},
	{`"cmd":[`, "]"},
	{"execCommand=[", "]"},
	{`"execCommand":[`, "]"},
	{"with command [", "]"},
	{"exec hook ([", "])"},
	{"Exec lifecycle hook ([", "])"},
	{`command \"`, `\" timed out`},
	{`command "`, `" timed out`},
	// This is a hook that failed. What it printed follows its exit code, and is cut with it.
	{"command '", `" pod="`},
}

func withoutWorkloadText(text string) string {
	for _, quote := range workloadText {
		if before, rest, found := strings.Cut(text, quote.begins); found {
			text = before + quote.begins + "..."
			if end := strings.LastIndex(rest, quote.ends); end >= 0 {
				text += rest[end:]
			}
		}
	}
	return text
}
