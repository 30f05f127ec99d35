package report

import (
	"bufio"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// pageRows is how many items a list in a page has, such as that of the findings. JSON has the rest.
const pageRows = 200

var (
	//go:embed page/*.html
	templateFiles embed.FS
	//go:embed page/page.css
	style string
	//go:embed page/page.js
	script string
)

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"plain":           plain,
		"plainLines":      plainLines,
		"short":           analysis.ShortName,
		"stamp":           stamp,
		"signed":          signed,
		"subjectOf":       subjectOf,
		"describeMean":    describeMean,
		"describeChange":  describeChange,
		"describeSeries":  describeSeries,
		"describeGroups":  describeGroups,
		"describeWait":    describeWait,
		"describeCulprit": describeCulprit,
		"describeLack":    describeLack,
		"describeNodes":   describeNodes,
		"verdictOfRun":    verdictOfRun,
		"titleOf":         titleOf,
		"someOf":          words.SomeOf,
		"percent": func(part, total float64) string {
			return fmt.Sprintf("%.1f%%", 100*fractionOf(math.Abs(part), math.Abs(total)))
		},
		"sortKey": func(value *float64) string { return fmt.Sprintf("%.5g", *value) },
		"leading": func(shares []analysis.Share) []analysis.Share { return first(textShares, shares).Items },
	}).ParseFS(templateFiles, "page/*.html"))
})

// page is what the templates show. Each kind of result fills its own part.
type page struct {
	Title, Subtitle string
	Verdict, Tone   string
	Causes          excerpt[linkedCause]
	// Explained are the findings that a cause accounts for, and Findings the others.
	Explained, Findings excerpt[linkedFinding]
	Notes               []string
	Gaps                excerpt[bundle.Gap]
	Flames              *flames

	Report           *diagnosis.Report
	Request, Checked string
	Lacks            excerpt[lack]
	Sections         []section
	Rows             []row
	Timelines        []drawing
	NodesLegend      string
	Versions         excerpt[versionGroup]
	Usage            []usageTable
	CPU              []analysis.Breakdown
	Loose            *loosePart

	Diff  *analysis.Diff
	Sides []sideRow

	Runs   excerpt[diagnosis.RunResult]
	Charts []chart
}

// Style is the page's style sheet.
func (page) Style() template.CSS { return template.CSS(style) }

// Script is the page's script.
func (page) Script() template.JS { return template.JS(script) }

// Policy lets the page load nothing, and run no script but its own.
func (page) Policy() string {
	sum := sha256.Sum256([]byte(script))
	return fmt.Sprintf("default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-%s'", base64.StdEncoding.EncodeToString(sum[:]))
}

// HTML writes a result as one page that loads nothing else.
func HTML[R Result](w io.Writer, result R) error {
	var name string
	var p page
	switch result := any(result).(type) {
	case *diagnosis.Report:
		name, p = "report.html", reportPage(result)
	case *analysis.Diff:
		name, p = "diff.html", diffPage(result)
	case *diagnosis.Trend:
		name, p = "trend.html", trendPage(result)
	}
	buffered := bufio.NewWriter(w)
	if err := templates().ExecuteTemplate(buffered, name, p); err != nil {
		return err
	}
	return buffered.Flush()
}

func reportPage(r *diagnosis.Report) page {
	p := page{
		Title: "Run " + r.Run.Name, Subtitle: describeRun(r), Verdict: verdictOn(r), Tone: toneOf(r.Verdict), Notes: notesBesideVerdict(r),
		Gaps: first(pageRows, gapsInTurn(r.Missing)), Flames: flamesOfReport(r),
		Report: r, Request: describeRequest(r), Checked: strings.Join(namesOf(r.Checked), ", "), Lacks: first(pageRows, lacksOf(r.NotChecked)),
		Sections: withOneRuntime(sectionsOf(r.Nodes)), Rows: rowsOf(r), Versions: first(pageRows, versionsOf(r.Nodes)), Usage: usageTables(r, pageRows),
		CPU: cpuProfilesOf(r),
	}
	if slices.ContainsFunc(p.Sections, func(s section) bool { return s.hasSampled(p.Rows) }) {
		p.NodesLegend = sampledLegend
	}
	if r.IsLoose() {
		p.fitToLoose(r)
	}
	p.Timelines = drawingsOf(r)
	causes := first(pageRows, r.Causes)
	p.Causes.More = causes.More
	for _, c := range causes.Items {
		p.Causes.Items = append(p.Causes.Items, linkCause(c, func(file string) reference { return p.referToEvidence(c, file) }))
	}
	explained, others := r.SplitFindings()
	p.Explained, p.Findings = linkFindings(explained, p.referToFinding), linkFindings(others, p.referToFinding)
	return p
}

func diffPage(d *analysis.Diff) page {
	return page{
		Title: fmt.Sprintf("From %s to %s", d.Base, d.Subject), Subtitle: "The average node of each side, in units that do not depend on a profile's length",
		Verdict: verdictOnDiff(d), Tone: neutralTone, Notes: d.Notes, Gaps: first(pageRows, gapsInTurn(d.Missing)), Flames: flamesOfDiff(d),
		Diff: d, Sides: sideRows(d),
	}
}

func trendPage(t *diagnosis.Trend) page {
	// A trend's files have their runs' folders in front.
	refer := func(file string) reference { return fileIn("", file) }
	referToFinding := func(f diagnosis.Finding) reference { return refer(f.File) }
	explained, others := splitOverTime(t)
	p := page{
		Title: "Schedule " + t.Schedule, Subtitle: describeTrend(t), Verdict: verdictOnTrend(t), Tone: toneOf(t.Verdict), Notes: t.Notes,
		Explained: linkFindings(explained, referToFinding), Findings: linkFindings(slices.Concat(others, findingsOfRuns(t)), referToFinding),
		Gaps: first(pageRows, gapsInTurn(t.Missing)), Flames: newFlames(), Runs: runsToShow(t.ByRun, pageRows),
	}
	causes := first(pageRows, t.Causes)
	p.Causes.More = causes.More
	for _, c := range causes.Items {
		linked := linkCause(c.Cause, refer)
		linked.Where += ", " + describeRecurrence(c.Runs, c.LastRun)
		p.Causes.Items = append(p.Causes.Items, linked)
	}
	for _, series := range t.Series {
		p.Charts = append(p.Charts, chartOf(series))
	}
	return p
}

// neutralTone is for a verdict that is neither good nor bad.
const neutralTone = "unknown"

// toneOf returns the class that colours a verdict.
func toneOf(v diagnosis.Verdict) string {
	switch v {
	case diagnosis.Healthy:
		return "healthy"
	case diagnosis.NoVerdict:
		return neutralTone
	}
	return "unwell"
}
