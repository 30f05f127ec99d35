package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/cli/doctor"
)

const (
	// gutter is the width of a link's name and status.
	gutter = len("admission  unchecked  ")
	// A line is hard to read beyond maxTextWidth, and is left to the terminal below minTextWidth.
	minTextWidth, maxTextWidth = 60, 120
	maxNamedNodes              = 5
)

// doctorText prints a row for each finding. A terminal gets colour and wrapped prose. A
// command is never wrapped, so that it can be copied.
type doctorText struct {
	// raw takes the colours, and text all the rest.
	raw, text io.Writer
	colour    bool
	// width is 0 for no wrapping.
	width int
	// spaced says that the last line was empty.
	spaced bool
}

// looks has the word for a status, and its ANSI style.
var looks = map[doctor.Status]struct{ word, style string }{
	doctor.Skipped:    {"skipped", "2"},
	doctor.OK:         {"ok", "32"},
	doctor.Warning:    {"warning", "33"},
	doctor.NotChecked: {"unchecked", "36"},
	doctor.Broken:     {"BROKEN", "1;31"},
}

func newDoctorText(p *plugin) *doctorText {
	t := &doctorText{raw: p.streams.Out, text: p.out}
	if size := terminalSize(p.streams.Out); size != nil {
		t.colour = os.Getenv("NO_COLOR") == ""
		if width, _ := size(); width >= minTextWidth {
			t.width = min(width-1, maxTextWidth)
		}
	}
	return t
}

func (t *doctorText) link(link *doctor.Link) {
	for _, f := range link.Findings {
		look := looks[f.Status]
		fmt.Fprintf(t.text, "%-11s", link.Name)
		t.styled(look.style, fmt.Sprintf("%-11s", look.word))
		paragraphs := []string{f.Message}
		if len(f.Nodes) > 1 || len(f.Nodes) == 1 && f.Reason == "" {
			paragraphs = append(paragraphs, onNodes(f.Nodes))
		}
		if f.Reason != "" {
			paragraphs[0] = string(f.Reason) + ": " + f.Message
		}
		if f.Fix != "" {
			paragraphs = append(paragraphs, f.Fix)
		}
		var lines []string
		for _, paragraph := range paragraphs {
			lines = append(lines, wrap(paragraph, t.width-gutter)...)
		}
		fmt.Fprintln(t.text, strings.Join(lines, "\n"+strings.Repeat(" ", gutter)))

		if t.spaced = len(f.Commands) > 0; t.spaced {
			fmt.Fprintln(t.text)
			for _, command := range f.Commands {
				t.styled("1", "    "+command)
				fmt.Fprintln(t.text)
			}
			fmt.Fprintln(t.text)
		}
	}
}

func onNodes(nodes []string) string {
	text := fmt.Sprintf("On %s: %s", analysis.Count(len(nodes), "node"), strings.Join(nodes[:min(len(nodes), maxNamedNodes)], ", "))
	if len(nodes) > maxNamedNodes {
		text += " and more, which -o json lists"
	}
	return text + "."
}

func (t *doctorText) verdict(report *doctor.Report) {
	names := map[doctor.Status][]string{}
	var warnings int
	for _, link := range report.Links {
		names[link.Status] = append(names[link.Status], string(link.Name))
		for _, f := range link.Findings {
			if f.Status == doctor.Warning {
				warnings++
			}
		}
	}
	var headline, rest string
	switch report.Status {
	case doctor.Broken:
		headline, rest = fmt.Sprintf("Broken at %s.", report.BrokenAt), " Mend that, and run doctor again."
		if beyond := names[doctor.NotReached]; len(beyond) > 0 {
			rest += " Not reached: " + strings.Join(beyond, ", ") + "."
		}
	case doctor.NotChecked:
		headline, rest = "Nothing was found broken,", " but not all was checked: "+strings.Join(names[doctor.NotChecked], ", ")+"."
	case doctor.Warning:
		headline = fmt.Sprintf("Nothing is broken; %s.", analysis.Count(warnings, "warning"))
	default:
		headline = "Nothing is broken."
	}
	if !t.spaced {
		fmt.Fprintln(t.text)
	}
	t.styled(looks[report.Status].style, headline)
	fmt.Fprintln(t.text, strings.TrimPrefix(strings.Join(wrap(headline+rest, t.width), "\n"), headline))
}

func (t *doctorText) styled(style, text string) {
	if t.colour {
		fmt.Fprintf(t.raw, "\x1b[%sm", style)
		defer fmt.Fprint(t.raw, "\x1b[0m")
	}
	fmt.Fprint(t.text, text)
}

// wrap breaks text between words. With no width, it makes one line.
func wrap(text string, width int) []string {
	lines := []string{""}
	for word := range strings.FieldsSeq(text) {
		switch last := &lines[len(lines)-1]; {
		case *last == "":
			*last = word
		case width > 0 && utf8.RuneCountInString(*last+" "+word) > width:
			lines = append(lines, word)
		default:
			*last += " " + word
		}
	}
	return lines
}
