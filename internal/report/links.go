package report

import (
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// reference is where a page sends the reader for the evidence of something.
type reference struct {
	File string
	// URL opens the file on the machine that made the page.
	URL string
	// Anchor is the ID of the part of the page that shows the file, if one does. Label says what that is.
	Anchor, Label string
}

// linkedFinding is a finding, and where its evidence is.
type linkedFinding struct {
	diagnosis.Finding
	Reference reference
}

// linkedCause is a cause, and where each piece of its evidence is.
type linkedCause struct {
	diagnosis.Cause
	Where string
	Facts []linkedFact
}

type linkedFact struct {
	Says      string
	Reference reference
}

// fileIn refers to a file by its full path, since the page can be saved anywhere.
func fileIn(dir, file string) reference {
	if file == "" {
		return reference{}
	}
	if dir == "" {
		// The page lies in the run's folder and travels with it, so it must not name a place on this machine.
		return reference{File: file, URL: (&url.URL{Path: "." + path.Join("/", file)}).EscapedPath()}
	}
	full, err := filepath.Abs(filepath.Join(dir, filepath.FromSlash(file)))
	if err != nil {
		return reference{File: file}
	}
	// With exactly one slash in front, no name can make the link lead to a host or run a script.
	return reference{File: file, URL: (&url.URL{Path: path.Join("/", filepath.ToSlash(full))}).EscapedPath()}
}

// fileOfRun gives no URL for a file in an archive.
func (p *page) fileOfRun(file string) reference {
	if p.Report.Archived {
		return reference{File: file}
	}
	return fileIn(p.Report.Dir, file)
}

func linkFindings(all []diagnosis.Finding, refer func(diagnosis.Finding) reference) excerpt[linkedFinding] {
	findings := first(pageRows, all)
	result := excerpt[linkedFinding]{More: findings.More}
	for _, f := range findings.Items {
		result.Items = append(result.Items, linkedFinding{f, refer(f)})
	}
	return result
}

func linkCause(c diagnosis.Cause, refer func(file string) reference) linkedCause {
	linked := linkedCause{Cause: c, Where: describeWhere(c)}
	for _, e := range c.Evidence {
		linked.Facts = append(linked.Facts, linkedFact{e.Says, refer(e.File)})
	}
	return linked
}

// referToFinding is for a page of one run.
func (p *page) referToFinding(f diagnosis.Finding) reference {
	ref := p.fileOfRun(f.File)
	switch f.Detail {
	case diagnosis.OutlierDetail:
		ref.Anchor = p.outlierAnchor(f.Node, func(o analysis.Outlier) bool { return o.Daemon == f.Daemon && o.Unit == f.Unit })
	case diagnosis.GoroutinesDetail:
		ref.Anchor = p.goroutinesAnchor(f.Node, f.Daemon)
	}
	if path.Base(f.File) == analysis.NodeCPU.File() {
		ref.Anchor = p.nodeFlameAnchor(f.Node)
	}
	ref.Label = "Show the stacks"
	return ref
}

// referToEvidence links to a part of the page only if that shows the cause's own node, or
// its own culprit. A mean over the fleet, or a table of other pods, would prove nothing.
func (p *page) referToEvidence(c diagnosis.Cause, file string) reference {
	ref := p.fileOfRun(file)
	row := slices.IndexFunc(p.Rows, func(r row) bool { return r.Name == c.Node && r.Folder != nil })
	if row < 0 {
		return ref
	}
	inFolder := p.Rows[row].Folder.FileAt(file)
	kind, key := artifact.Identify(inFolder)
	switch kind {
	case artifact.CensusPods, artifact.CensusWorkloads, artifact.CensusTables, artifact.CensusFileSystems:
		ref.Anchor, ref.Label = p.culpritAnchor(c, podsID, processesID)
	case artifact.CensusProcesses:
		ref.Anchor, ref.Label = p.culpritAnchor(c, processesID, podsID)
	case artifact.Facts, artifact.KubeletMetrics:
		ref.Anchor, ref.Label = fmt.Sprintf("node-%d", row), "Show the node"
	case artifact.NodeCPUProfile:
		ref.Anchor, ref.Label = p.nodeFlameAnchor(c.Node), "Show the flame graph"
	case artifact.History:
		ref.Anchor, ref.Label = p.timelineAnchor(c.Node), "Show the timeline"
	case artifact.Stacks:
		ref.Anchor, ref.Label = p.goroutinesAnchor(c.Node, key.Daemon), "Show the stacks"
	default:
		ref.Anchor, ref.Label = p.flameAnchor(c.Node, inFolder), "Show the flame graph"
	}
	return ref
}

// culpritAnchor finds a cause's culprit in the first of some tables that has it.
func (p *page) culpritAnchor(c diagnosis.Cause, tableIDs ...string) (anchor, label string) {
	for _, id := range tableIDs {
		for _, table := range p.Usage {
			if i := slices.IndexFunc(table.Rows, func(r usageRow) bool { return r.blamedBy(c) }); i >= 0 && table.ID == id {
				return fmt.Sprintf("%s-%d", id, i), "Show the " + table.Columns[1]
			}
		}
	}
	return "", ""
}

func (p *page) goroutinesAnchor(node string, daemon artifact.Daemon) string {
	i := slices.IndexFunc(p.Report.Goroutines, func(g analysis.Groups) bool {
		return g.Daemon == daemon && (g.Node == node || len(p.Rows) == 1)
	})
	if i < 0 {
		return ""
	}
	return fmt.Sprintf("goroutines-%d", i)
}

func (p *page) outlierAnchor(node string, wanted func(analysis.Outlier) bool) string {
	i := slices.IndexFunc(p.Report.Outliers, func(o analysis.Outlier) bool { return o.Node == node && wanted(o) })
	if i < 0 {
		return ""
	}
	return outlierID(i)
}

func (p *page) nodeFlameAnchor(node string) string {
	if i := slices.IndexFunc(p.Report.NodeFlames, func(f analysis.NodeFlame) bool { return f.Node == node && f.Value > 0 }); i >= 0 {
		return nodeFlameID(i)
	}
	if b := p.Report.NodeCPU; len(p.Rows) == 1 && b != nil && b.Value > 0 {
		return sourceID(b.Source)
	}
	return ""
}

func (p *page) flameAnchor(node, file string) string {
	if id := p.outlierAnchor(node, func(o analysis.Outlier) bool { return o.File() == file }); id != "" {
		return id
	}
	for _, b := range p.Report.Profiles {
		if len(p.Rows) == 1 && b.File() == file && b.Value > 0 {
			return sourceID(b.Source)
		}
	}
	return ""
}
