package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// The reader of a report on loose files has a profile or two from a bug report, and often no
// cluster. Most rules cannot apply, so such a report shows what each file holds, and only counts those rules.

// textFiles is how many loose files a terminal gets.
const textFiles = 8

// verdictOnLoose never clears a node, and says that a cause was found without a look at the rest of it.
func verdictOnLoose(r *diagnosis.Report) string {
	files := "these files"
	if len(r.Files) == 1 {
		files = "this file"
	}
	switch {
	case len(r.Causes) > 0:
		return fmt.Sprintf("%s That is by %s alone: a deeper cause, such as a pod, a process or a disk, would not show.", causesFound(r.Causes), files)
	case len(r.Findings) > 0:
		return symptomsOnly(r.Findings) + " Pods and processes were not checked."
	case !slices.ContainsFunc(r.NotChecked, func(u diagnosis.Unchecked) bool { return !u.Lacking }) && len(r.Checked) == 0:
		return fmt.Sprintf("No verdict: no rule applies to %s.", files)
	}
	switch calls := longestFirst(r.OpenCalls); {
	case len(calls) > 0 && calls[0].Minutes > 0:
		return fmt.Sprintf("No verdict: a call of %s has waited %s in %s, and why cannot be told from %s.", calls[0].Method, analysis.Count(calls[0].Minutes, "minute"), calls[0].Daemon, files)
	case len(calls) > 0 && calls[0].Unmoved > 0:
		return fmt.Sprintf("No verdict: %s is in a call of %s in every dump. That may be a hang, but nothing says how far apart the dumps are.", calls[0].Daemon, calls[0].Method)
	case slices.ContainsFunc(r.Files, func(f bundle.LooseFile) bool { return f.Partial }):
		return "No verdict: no rule finds a fault in what is there, but a part of a dump is missing, and a fault may be in that."
	}
	return fmt.Sprintf("No verdict: no rule finds a fault in %s. That is too little to call a node healthy.", files)
}

func longestFirst(calls []analysis.OpenCall) []analysis.OpenCall {
	return slices.SortedStableFunc(slices.Values(calls), func(a, b analysis.OpenCall) int {
		return cmp.Or(cmp.Compare(b.Minutes, a.Minutes), cmp.Compare(b.Unmoved, a.Unmoved))
	})
}

// looseTable is a table that both the text and the page have.
type looseTable struct {
	ID, Title string
	Columns   []string
	Rows      excerpt[[]string]
}

func filesTable(r *diagnosis.Report, most int) looseTable {
	var rows [][]string
	for _, f := range r.Files {
		taken := "-"
		if !f.Taken.IsZero() {
			taken = stamp(f.Taken)
		}
		rows = append(rows, []string{f.Node, describeLooseFile(f), taken, f.File})
	}
	return looseTable{"files", "Files", []string{"Node", "Holds", "Taken", "File"}, first(most, rows)}
}

func describeLooseFile(f bundle.LooseFile) string {
	text := strings.TrimSpace(string(f.Daemon) + " " + strings.ReplaceAll(strings.ToLower(f.Kind), "cpu", "CPU"))
	if f.Seconds > 0 {
		text += " of " + analysis.Seconds.Format(f.Seconds)
	}
	if f.ByName {
		text += " (the daemon is by the file's name)"
	}
	return text
}

func callsTable(r *diagnosis.Report, most int) looseTable {
	var rows [][]string
	for _, c := range longestFirst(r.OpenCalls) {
		wait := cmp.Or(describeWait(analysis.Group{WaitMinutes: c.Minutes, Unmoved: c.Unmoved}), "-")
		rows = append(rows, []string{c.Node, string(c.Daemon), c.Method, strconv.Itoa(c.Count), wait, analysis.ShortName(c.Function)})
	}
	return looseTable{"calls", "CRI calls under way", []string{"Node", "In", "Call", "Count", "Waited", "Function"}, first(most, rows)}
}

// looseChecks says in a few lines what the rules covered.
func looseChecks(r *diagnosis.Report) (lines []string) {
	inPart, lacking := map[string]bool{}, map[string]bool{}
	for _, u := range r.NotChecked {
		switch {
		case !u.Lacking:
			inPart[string(u.Rule)] = true
		case !slices.Contains(r.Checked, u.Rule):
			lacking[string(u.Rule)] = true
		}
	}
	maps.DeleteFunc(lacking, func(rule string, _ bool) bool { return inPart[rule] })
	label := "Checked: "
	if len(r.Nodes) > 1 {
		label = "Checked on the nodes that have the files: "
	}
	if checked := slices.DeleteFunc(namesOf(r.Checked), func(rule string) bool { return inPart[rule] }); len(checked) > 0 {
		lines = append(lines, label+strings.Join(checked, ", "))
	}
	if len(inPart) > 0 {
		lines = append(lines, "Checked in part: "+strings.Join(slices.Sorted(maps.Keys(inPart)), ", "))
	}
	unseen := "pods, processes, disks, the kernel and logs"
	if !slices.ContainsFunc(r.Files, func(f bundle.LooseFile) bool { return f.Daemon == artifact.Containerd || f.Daemon == artifact.CRIO }) {
		unseen = "the runtime, " + unseen
	}
	if !slices.ContainsFunc(r.Files, func(f bundle.LooseFile) bool { return f.Daemon == artifact.Kubelet }) {
		unseen = "the kubelet, " + unseen
	}
	return append(lines,
		fmt.Sprintf("Not checked: %s. -o json lists the %s that lack their evidence.", unseen, analysis.Count(len(lacking), "rule")),
		"On a cluster with the operator, this collects all of it: kubectl nodeobs diagnose NODE")
}

// looseProfiles are all of a report's profiles, as any of them may be all that there is.
func looseProfiles(r *diagnosis.Report) []analysis.Breakdown {
	others := slices.DeleteFunc(slices.Clone(r.Profiles), func(b analysis.Breakdown) bool { return b.Kind == analysis.CPU })
	return append(cpuProfilesOf(r), others...)
}

// loosePart is what a page on loose files has beyond one on a run.
type loosePart struct {
	Tables []looseTable
	Checks []string
}

func (p *page) fitToLoose(r *diagnosis.Report) {
	p.Title, p.Subtitle = r.Run.Name, analysis.Count(len(r.Files), "file")+" of "+analysis.Count(len(r.Nodes), "node")
	p.Checked, p.Lacks, p.CPU = "", excerpt[lack]{}, looseProfiles(r)
	p.Loose = &loosePart{Tables: []looseTable{filesTable(r, pageRows)}, Checks: looseChecks(r)}
	if r.Caveat != "" {
		p.Notes = slices.Insert(p.Notes, 0, r.Caveat)
	}
	if len(r.OpenCalls) > 0 {
		p.Loose.Tables = append(p.Loose.Tables, callsTable(r, pageRows))
	}
}

func (t *text) looseReport(r *diagnosis.Report) {
	t.line(0, "%s", verdictOnLoose(r))
	if r.Caveat != "" {
		t.line(0, "%s", r.Caveat)
	}
	t.causes(r.Causes)
	explained, others := r.SplitFindings()
	t.findings(findingsHeading(r.Causes), others)
	t.findings(explainedHeading, explained)
	t.looseTable(callsTable(r, textRows))

	files := filesTable(r, textFiles)
	if t.looseTable(files); r.Dir != "." && r.Dir != "" {
		t.line(1, "Paths are within %s", r.Dir)
	}
	t.notRead(r.Missing)
	if len(r.Nodes) > 1 {
		t.nodes(r)
	}
	for _, table := range usageTables(r, textUsage) {
		t.usage(table)
	}
	for _, b := range looseProfiles(r) {
		t.breakdown(b)
	}
	for _, o := range r.Outliers {
		t.outlier(o)
	}
	for _, groups := range r.Goroutines {
		if t.stuck(groups); groups.Node == "" || len(r.Nodes) == 1 {
			t.largestGroups(groups, len(r.Nodes))
		}
	}

	t.heading("CHECKS")
	for _, line := range looseChecks(r) {
		t.line(1, "%s", line)
	}
	for _, note := range r.Notes {
		t.line(1, "Note: %s", note)
	}
	t.heading("For flame graphs, add -o html > report.html, or give the same files to kubectl nodeobs pprof.")
}

// notRead leaves out the gaps' reasons, which add nothing to their words.
func (t *text) notRead(all []bundle.Gap) {
	if len(all) == 0 {
		return
	}
	t.heading("NOT READ, OR ONLY IN PART")
	gaps := first(textRows, gapsInTurn(all))
	for _, gap := range gaps.Items {
		t.line(1, "%s: %s", gap.File, gap.Message)
	}
	t.more(gaps.More)
}

func (t *text) looseTable(table looseTable) {
	if len(table.Rows.Items) == 0 {
		return
	}
	var columns []string
	for _, name := range table.Columns {
		columns = append(columns, strings.ToUpper(name))
	}
	t.heading("%s", strings.ToUpper(table.Title))
	t.table(append([][]string{columns}, table.Rows.Items...))
	t.more(table.Rows.More)
}

// breakdown divides a profile by subsystem and by function. Goroutines have their groups in place of functions.
func (t *text) breakdown(b analysis.Breakdown) {
	t.heading("%s: %s", strings.ToUpper(b.String()), describeMean(b))
	if b.TooFewSamples || b.Value == 0 {
		return
	}
	var rows [][]string
	add := func(heading string, shares []analysis.Share, name func(string) string) {
		rows = append(rows, []string{strings.ToUpper(string(b.Unit)), "SHARE", heading})
		for _, s := range first(textShares, shares).Items {
			if share := s.Value / b.Value; share >= 0.01 {
				rows = append(rows, []string{strings.TrimSuffix(strings.TrimSuffix(b.Unit.Format(s.Value), " goroutine"), " "+string(b.Unit)), analysis.Fraction.Format(share), name(s.Name)})
			}
		}
	}
	add(divisionOf(b.Source), b.Subsystems, func(name string) string { return name })
	if b.Kind != analysis.Goroutine && b.Source != analysis.NodeCPU {
		add("FUNCTION, WITH THE STANDARD LIBRARY THAT IT CALLS", b.Sites(), analysis.ShortName)
	}
	t.table(rows)
}

func (t *text) largestGroups(groups analysis.Groups, nodes int) {
	title := fmt.Sprintf("LARGEST GROUPS OF %s GOROUTINES", strings.ToUpper(string(groups.Daemon)))
	if nodes > 1 {
		title += ", ON ALL NODES TOGETHER"
	}
	rows := [][]string{{"COUNT", "SUBSYSTEM", "FUNCTION", "STATE"}}
	largest := slices.SortedStableFunc(slices.Values(groups.Groups), func(a, b analysis.Group) int { return b.Count - a.Count })
	for _, g := range first(textShares, largest).Items {
		rows = append(rows, []string{strconv.Itoa(g.Count), string(g.Subsystem), analysis.ShortName(g.Site), describeWait(g)})
	}
	if !slices.ContainsFunc(largest, func(g analysis.Group) bool { return g.State != "" }) {
		rows[0][3] = "" // A profile has no states.
	}
	t.heading("%s", title)
	t.table(rows)
}
