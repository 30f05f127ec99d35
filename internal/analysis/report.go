package analysis

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Report is what one run's files say.
type Report struct {
	Run artifact.Run `json:"run"`
	// Dir is the folder that files are named relative to.
	Dir     string  `json:"dir"`
	Verdict Verdict `json:"verdict"`
	// Findings are in order of urgency.
	Findings []Finding `json:"findings"`
	// Notes say what could not be judged, and what holds for the whole fleet.
	Notes      []string         `json:"notes"`
	Request    artifact.Request `json:"request"`
	Missing    []Gap            `json:"missing"`
	NotChecked []Unchecked      `json:"notChecked"`
	Nodes      []*Node          `json:"nodes"`
	// Profiles are the means over the nodes.
	Profiles   []Breakdown `json:"profiles"`
	Outliers   []Outlier   `json:"outliers,omitempty"`
	Goroutines []Groups    `json:"goroutines,omitempty"`
	Scripts    []Output    `json:"scripts,omitempty"`
}

// Analyze reads all of a run's files. One that it cannot use becomes a Gap, so it fails
// only when ctx ends. Its memory grows with the variety of stacks, not with their number.
func Analyze(ctx context.Context, run *Run) (*Report, error) {
	r := &Report{
		Run: run.Run, Dir: run.Dir, Request: run.request(), Missing: run.shortfalls(), NotChecked: []Unchecked{},
		Findings: []Finding{}, Notes: []string{}, Nodes: []*Node{}, Profiles: []Breakdown{},
	}
	fleet, groups, outputs := sums{}, map[artifact.Daemon]groupSet{}, 0
	desktopFiles := slices.Clone(run.desktopFiles)
	err := inOrder(ctx, run.nodes, examine, func(e examined) {
		r.addNode(e)
		desktopFiles = append(desktopFiles, e.desktopFiles...)
		fleet.add(e.profiles)
		outputs += len(e.scripts)
		for daemon, set := range e.groups {
			if groups[daemon] == nil {
				groups[daemon] = groupSet{}
			}
			groups[daemon].addNode(set)
		}
	})
	if err != nil {
		return nil, err
	}
	r.Notes = append(r.Notes, notesOn(r.NotChecked)...)
	if outputs > len(r.Scripts) {
		r.note("Of the scripts' %d output files, the first %d are quoted.", outputs, len(r.Scripts))
	}
	for _, daemon := range Daemons {
		// With one node, its own groups are all the groups.
		if groups[daemon] != nil && (len(r.Nodes) > 1 || !slices.ContainsFunc(r.Goroutines, func(g Groups) bool { return g.Daemon == daemon })) {
			r.Goroutines = append(r.Goroutines, groups[daemon].largest("", daemon))
		}
	}
	if err := r.judge(ctx, fleet); err != nil {
		return nil, err
	}
	r.addAbsentNodes(run)
	r.noteLostFiles()
	r.Notes = append(r.Notes, noteOnDesktopFiles(desktopFiles)...)
	r.Verdict = verdictOn(r.Judged(), r.Findings, r.Missing, r.NotChecked)
	return r, nil
}

// noteLostFiles keeps a verdict from seeming to cover them.
func (r *Report) noteLostFiles() {
	var lost []string
	for _, gap := range r.Missing {
		if gap.Reason == FileMissing || gap.Reason == FileUnreadable {
			lost = append(lost, gap.File)
		}
	}
	if len(lost) > 0 {
		r.note("%s could not be read, so a finding may be missing: %s.", Count(len(lost), "file"), someOf(lost))
	}
}

func (r *Report) addNode(e examined) {
	r.Nodes = append(r.Nodes, e.Node)
	r.Missing, r.NotChecked = append(r.Missing, e.gaps...), append(r.NotChecked, e.notChecked...)
	r.Findings = append(append(r.Findings, e.hangs...), e.findings()...)
	r.Scripts = append(r.Scripts, e.scripts[:min(len(e.scripts), maxOutputs-len(r.Scripts))]...)
	for _, daemon := range Daemons {
		if len(r.Goroutines) < maxDetailed && slices.ContainsFunc(e.hangs, func(f Finding) bool { return f.Daemon == daemon }) {
			r.Goroutines = append(r.Goroutines, e.groups[daemon].largest(e.Name, daemon))
		}
	}
}

// judge adds what takes the whole fleet to see.
func (r *Report) judge(ctx context.Context, fleet sums) error {
	for _, source := range sourcesOf(Kinds...) {
		if fleet[source] == nil {
			continue
		}
		breakdown := fleet[source].breakdown()
		r.Profiles = append(r.Profiles, breakdown)
		if breakdown.TooFewSamples {
			r.note("%s has %s in all, too few to say where the time goes. It was close to idle, or the profile was short.", source, Count(breakdown.Samples, "sample"))
		}
		if _, searched := outlierRules[source.Kind]; searched {
			if err := r.findOutliers(ctx, fleet[source]); err != nil {
				return err
			}
		}
	}
	r.findHighCPU()
	for _, resource := range Resources {
		r.findPressure(resource)
	}
	if len(r.Nodes) == 1 {
		r.note("There is one node, so none to compare it with. Profile a few healthy nodes in the same run.")
	}
	sortFindings(r.Findings)
	return nil
}

func (r *Report) findHighCPU() {
	told := map[string]bool{}
	for _, f := range r.Findings {
		told[f.File] = true
	}
	for _, node := range r.Nodes {
		for _, daemon := range Daemons {
			r.Findings = append(r.Findings, slices.DeleteFunc(node.highCPU(daemon), func(f Finding) bool { return told[f.File] })...)
		}
	}
}

func (r *Report) addAbsentNodes(run *Run) {
	for _, node := range run.absentNodes() {
		r.Nodes = append(r.Nodes, &Node{Name: node.Name, Outcome: node.Outcome})
	}
	slices.SortFunc(r.Nodes, func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortStableFunc(r.Missing, func(a, b Gap) int { return cmp.Compare(a.Node, b.Node) })

	var blind []string
	for _, node := range r.Nodes {
		if len(node.Daemons) == 0 {
			blind = append(blind, node.Name)
		}
	}
	if len(blind) > 0 {
		r.note("There is nothing to judge by for %d of %s: %s.", len(blind), Count(len(r.Nodes), "node"), someOf(blind))
	}
}

func (r *Report) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}
