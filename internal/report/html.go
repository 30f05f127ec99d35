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
	"sync"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// pageRows is how many findings, or gaps, a page lists. JSON has the rest.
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
		"plain":          plain,
		"plainLines":     plainLines,
		"short":          analysis.ShortName,
		"stamp":          stamp,
		"signed":         signed,
		"subjectOf":      subjectOf,
		"describeMean":   describeMean,
		"describeChange": describeChange,
		"describeGroups": describeGroups,
		"describeWait":   describeWait,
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
	Findings        excerpt[linked]
	IfNone          string
	Healthy         bool
	Notes           []string
	Gaps            excerpt[bundle.Gap]
	Flames          *flames

	Report   *diagnosis.Report
	Request  string
	Sections []section
	Rows     []row

	Diff   *analysis.Diff
	Charts []chart
}

// linked is a finding, and the ID of the part of the page that shows its evidence, if one does.
type linked struct {
	diagnosis.Finding
	Anchor string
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
	return page{
		Title: "Run " + r.Run.Name, Subtitle: describeRun(r),
		Findings: link(r.Findings, func(f diagnosis.Finding) string { return anchorOf(r, f) }), Notes: r.Notes,
		IfNone: verdictOn(r), Healthy: r.Verdict == diagnosis.Healthy,
		Gaps: first(pageRows, gapsInTurn(r.Missing)), Flames: flamesOfReport(r),
		Report: r, Request: describeRequest(r), Sections: sectionsOf(r.Nodes), Rows: rowsOf(r),
	}
}

func diffPage(d *analysis.Diff) page {
	return page{
		Title: fmt.Sprintf("From %s to %s", d.Base, d.Subject), Subtitle: "The average node of each side, in units that do not depend on a profile's length",
		Notes: d.Notes, Gaps: first(pageRows, gapsInTurn(d.Missing)), Flames: flamesOfDiff(d), Diff: d,
	}
}

func trendPage(t *diagnosis.Trend) page {
	p := page{
		Title: "Schedule " + t.Schedule, Subtitle: describeTrend(t),
		Findings: link(t.Findings, func(diagnosis.Finding) string { return "" }), Notes: t.Notes,
		IfNone: verdictOnTrend(t), Healthy: t.Verdict == diagnosis.Healthy,
		Gaps: first(pageRows, gapsInTurn(t.Missing)), Flames: newFlames(),
	}
	for _, series := range t.Series {
		p.Charts = append(p.Charts, chartOf(series))
	}
	return p
}

func link(all []diagnosis.Finding, anchor func(diagnosis.Finding) string) excerpt[linked] {
	findings := first(pageRows, all)
	result := excerpt[linked]{More: findings.More}
	for _, f := range findings.Items {
		result.Items = append(result.Items, linked{f, anchor(f)})
	}
	return result
}

func anchorOf(r *diagnosis.Report, f diagnosis.Finding) string {
	switch f.Detail {
	case diagnosis.OutlierDetail:
		if i := slices.IndexFunc(r.Outliers, func(o analysis.Outlier) bool { return o.Node == f.Node && o.Daemon == f.Daemon && o.Unit == f.Unit }); i >= 0 {
			return outlierID(i)
		}
	case diagnosis.GoroutinesDetail:
		if i := slices.IndexFunc(r.Goroutines, func(g analysis.Groups) bool { return g.Node == f.Node && g.Daemon == f.Daemon }); i >= 0 {
			return fmt.Sprintf("goroutines-%d", i)
		}
	}
	return ""
}
