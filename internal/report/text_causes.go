package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// healthyLines is the most that the short form of a healthy report takes.
const healthyLines = 5

// Findings writes the short form of a report: the verdict, the causes, the findings that
// no cause accounts for, what was not checked, and the gaps that a download does not tell of.
func Findings(w io.Writer, r *diagnosis.Report) error {
	var t text
	t.line(0, "%s", verdictOn(r))
	t.causes(r.Causes)
	_, others := r.SplitFindings()
	t.findings(findingsHeading(r.Causes), others)

	remarks := remarksOn(r)
	if len(remarks) > 0 && len(r.Causes)+len(others) > 0 {
		t.WriteByte('\n')
	}
	for _, remark := range remarks {
		t.line(0, "%s", remark)
	}
	t.missing(joinAlike(slices.DeleteFunc(slices.Clone(r.Missing), toldByDownload)))
	return t.send(w)
}

// toldByDownload reports whether the plugin has printed a gap's message by the time of the verdict.
// A download checks that a file is the one that the node wrote, but does not parse it.
func toldByDownload(g bundle.Gap) bool { return !g.FromRequest() && g.Reason != bundle.FileUnreadable }

// remarksOn returns the lines that end the short form.
func remarksOn(r *diagnosis.Report) (lines []string) {
	healthy := r.Verdict == diagnosis.Healthy
	if len(r.Causes)+len(r.Findings) == 0 && r.Judged() {
		lines = append(lines, describeChecked(r))
	}
	lines = append(lines, summarizeGaps(slices.DeleteFunc(slices.Clone(r.Missing), func(g bundle.Gap) bool { return !toldByDownload(g) || !g.LimitsVerdict() }))...)
	lines = append(lines, summarizeLacks(lacksOf(r.NotChecked), len(r.Nodes))...)
	for _, note := range notesBesideVerdict(r) {
		lines = append(lines, "Note: "+note)
	}
	if room := healthyLines - 1; healthy && len(lines) > room {
		lines[room-1] += fmt.Sprintf(" The full report has %s.", analysis.Count(len(lines)-room, "more note"))
		return lines[:room]
	}
	return lines
}

// notesBesideVerdict leaves out that a daemon was idle, which is no news. Its CPU's own section says so.
func notesBesideVerdict(r *diagnosis.Report) []string {
	return slices.DeleteFunc(slices.Clone(r.Notes), func(note string) bool {
		return slices.ContainsFunc(r.Profiles, func(b analysis.Breakdown) bool { return note == diagnosis.IdleNote(b) })
	})
}

// Causes writes the causes in a Run's status as [Findings] would, but for the evidence, which
// a status lacks. It writes nothing if there are none, since a status alone clears no node.
func Causes(w io.Writer, fromStatus []v1alpha2.Cause) error {
	if len(fromStatus) == 0 {
		return nil
	}
	causes := diagnosis.CausesInStatus(fromStatus)
	var t text
	t.line(0, "%s", causesFound(causes))
	t.causes(causes)
	return t.send(w)
}

func (t *text) causes(all []diagnosis.Cause) {
	causes := first(textCauses, all)
	for i, c := range causes.Items {
		t.heading("%d. %s on %s", i+1, c.Kind, describeWhere(c))
		t.cause(c)
	}
	t.more(causes.More)
}

// cause leaves each sentence on one line, so that a command in it can be copied.
func (t *text) cause(c diagnosis.Cause) {
	field := func(label, value string) {
		if value != "" {
			t.line(0, "   %-10s%s", label, value)
		}
	}
	field("Culprit", describeCulprit(c.Culprit))
	field("Problem", c.Message)
	label := "Evidence"
	for i, e := range c.Evidence {
		field(label, "- "+e.Says)
		label = ""
		// Facts in a row that come from one file name it once, after the last.
		if e.File != "" && (i+1 == len(c.Evidence) || c.Evidence[i+1].File != e.File) {
			field("", "  "+e.File)
		}
	}
	field("Remedy", c.Remedy)
}

func (t *text) findings(heading string, all []diagnosis.Finding) {
	if len(all) == 0 {
		return
	}
	t.heading("%s", heading)
	findings := first(textRows, all)
	for i, f := range findings.Items {
		t.line(1, "%d. %s", i+1, f.Message)
		if f.Detail == diagnosis.StackDetail {
			t.stack(f.Stack)
		}
		t.line(2, " %s", f.File)
	}
	t.more(findings.More)
}

const explainedHeading = "FINDINGS THAT FOLLOW FROM THE CAUSES"

func findingsHeading(causes []diagnosis.Cause) string {
	if len(causes) > 0 {
		return "OTHER FINDINGS"
	}
	return "FINDINGS"
}

// describeWhere starts with the node that the cause's figures and evidence are from.
func describeWhere(c diagnosis.Cause) string {
	if len(c.OtherNodes) == 0 {
		return c.Node
	}
	return fmt.Sprintf("%s, and likewise on %s: %s", c.Node, analysis.Count(len(c.OtherNodes), "other node"), words.SomeOf(c.OtherNodes))
}

func describeCulprit(c v1alpha2.Culprit) string {
	parts := []string{strings.ToLower(string(c.Kind)) + " " + c.String()}
	if c.Container != "" {
		parts = append(parts, "container "+c.Container)
	}
	if c.PID != 0 {
		parts = append(parts, fmt.Sprintf("PID %d", c.PID))
	}
	if c.Owner != "" {
		parts = append(parts, "of "+c.Owner)
	}
	return strings.Join(parts, ", ")
}
