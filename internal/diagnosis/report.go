package diagnosis

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// maxOutputs bounds the script output in a report, at 400 KiB.
const maxOutputs = 100

// Report is what one run's files say.
type Report struct {
	Run artifact.Run `json:"run"`
	// Dir is the folder that files are named relative to.
	Dir     string  `json:"dir"`
	Verdict Verdict `json:"verdict"`
	// Causes are ranked, the deepest first.
	Causes []Cause `json:"causes"`
	// Findings are in order of urgency.
	Findings []Finding `json:"findings"`
	// Notes say what could not be judged, and what holds for the whole fleet.
	Notes   []string         `json:"notes"`
	Request artifact.Request `json:"request"`
	Missing []bundle.Gap     `json:"missing"`
	// Checked names the rules that were applied to at least one node.
	Checked []FindingKind `json:"checked"`
	// NotChecked has each rule and node for which the evidence was inconclusive, or was lacking.
	NotChecked []Unchecked      `json:"notChecked"`
	Nodes      []*analysis.Node `json:"nodes"`
	// Profiles are the means over the nodes.
	Profiles   []analysis.Breakdown `json:"profiles"`
	Outliers   []analysis.Outlier   `json:"outliers,omitempty"`
	Goroutines []analysis.Groups    `json:"goroutines,omitempty"`
	Scripts    []evidence.Output    `json:"scripts,omitempty"`
	// NodeCPU is the mean of the nodes that have that profile. Its subsystems are processes.
	NodeCPU *analysis.Breakdown `json:"nodeCPU,omitempty"`
	// NodeFlames are of the first nodes that have a cause or a finding, in a run of several.
	NodeFlames []analysis.NodeFlame `json:"-"`
	// Timelines are those of the few nodes that matter most, among those that an agent served. MoreTimelines counts the others.
	Timelines     []*analysis.Timeline `json:"timelines,omitempty"`
	MoreTimelines int                  `json:"moreTimelines,omitempty"`
	// Files is set if the report is of loose files, and not of a run. It says what each was taken for.
	Files []bundle.LooseFile `json:"files,omitempty"`
	// Caveat is set if those files were told apart as different nodes' by a guess.
	Caveat string `json:"caveat,omitempty"`
	// OpenCalls is for loose dumps. Without a census, few rules can judge such calls.
	OpenCalls []analysis.OpenCall `json:"openCalls,omitempty"`
	// Archived says that the files are in an archive, so that no link can lead to them.
	Archived bool `json:"archived,omitempty"`
	// Coverage says for each rule which nodes it was applied to, and why not to the others.
	Coverage []Coverage `json:"-"`

	hasCensus bool
}

// Diagnose reads all of a run's files, and applies those of the rules that look at one run.
// A file that it cannot use becomes a gap, so it fails only when ctx ends.
func Diagnose(ctx context.Context, run *bundle.Run, rules []Rule) (*Report, error) {
	type checkedNode struct {
		*analysis.Examination
		outcomes []outcome
	}
	r := &Report{
		Run: run.Run, Dir: run.Dir, Request: run.Request(), Missing: run.Shortfalls(), Archived: run.Archived,
		Notes: []string{}, Nodes: []*analysis.Node{}, Profiles: []analysis.Breakdown{},
	}
	d, fleet := newDriver(rules, false), &analysis.Fleet{}
	outputs, desktopFiles, incomplete := 0, slices.Clone(run.DesktopFiles), map[string]string{}
	minutesBefore := timelines{trigger: run.Trigger}
	err := analysis.InOrder(ctx, run.Nodes, func(folder *bundle.Node) checkedNode {
		e := analysis.Examine(folder)
		return checkedNode{e, d.checkNode(e)}
	}, func(node checkedNode) {
		// This marks the node's stuck goroutines, so it comes before the fleet adds them up.
		r.addNode(node.Examination, d.addNode(node.Node, node.outcomes))
		fleet.Add(node.Examination)
		minutesBefore.add(node.Timeline, node.outcomes)
		outputs, desktopFiles = outputs+len(node.Scripts), append(desktopFiles, node.DesktopFiles...)
		if node.Samples != nil && len(node.Samples.Lacks) > 0 {
			incomplete[node.Name] = excerpt.Of(strings.Join(node.Samples.Lacks, "; "), maxQuote)
		}
	})
	if err == nil {
		err = fleet.Compare(ctx)
	}
	if err != nil {
		return nil, err
	}
	r.addFleet(fleet)
	minutesBefore.addTo(r)

	if run.Loose != nil {
		r.Files, r.Caveat, r.Notes = run.Loose.Files, run.Loose.Caveat, append(r.Notes, notesOnLoose(run.Loose)...)
	} else {
		r.Notes = append(r.Notes, notesOn(d.Inconclusive)...)
	}
	if outputs > len(r.Scripts) {
		r.note("Of the scripts' %d output files, the first %d are quoted.", outputs, len(r.Scripts))
	}
	d.checkFleet(fleet)
	r.Notes = append(r.Notes, d.Notes...)
	if len(fleet.Nodes) == 1 && !r.IsLoose() {
		r.note("There is one node, so none to compare it with. Profile a few healthy nodes in the same run.")
	}

	for _, node := range run.AbsentNodes() {
		r.Nodes = append(r.Nodes, &analysis.Node{Name: node.Name, Outcome: node.Outcome})
		d.addAbsentNode(node.Name)
	}
	slices.SortFunc(r.Nodes, func(a, b *analysis.Node) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortStableFunc(r.Missing, func(a, b bundle.Gap) int { return cmp.Compare(a.Node, b.Node) })
	r.Notes = append(r.Notes, r.noteOnEmptyNodes()...)
	r.noteLostFiles()
	r.Notes = append(r.Notes, bundle.NoteOnDesktopFiles(desktopFiles)...)

	r.Findings, r.Checked, r.NotChecked, r.Coverage = d.rankedFindings(), d.checked(), d.notChecked(), d.coverage()
	r.Causes = rankCauses(d.Causes, r.Findings, d.position)
	if fired := run.Trigger.Node; fired != "" {
		r.putFirst(func(node string) bool { return node == fired })
	}
	r.Verdict = verdictOn(r.Judged() && !r.IsLoose(), r.Findings, r.Missing, d.Inconclusive)
	if len(r.Causes) > 0 {
		r.Verdict = CauseFound
	}
	r.noteIncompleteSamples(incomplete)
	if len(r.Nodes) > 1 {
		if r.NodeFlames, err = analysis.FlamesOf(ctx, r.namedNodes()); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// namedNodes returns the nodes that the causes have their evidence from, and then those with a finding.
func (r *Report) namedNodes() (nodes []*analysis.Node) {
	unnamed := map[string]*analysis.Node{}
	for _, node := range r.Nodes {
		unnamed[node.Name] = node
	}
	add := func(name string) {
		if node := unnamed[name]; node != nil {
			nodes, unnamed[name] = append(nodes, node), nil
		}
	}
	for _, c := range r.Causes {
		add(c.Node)
	}
	for _, f := range r.Findings {
		add(f.Node)
	}
	return nodes
}

// noteIncompleteSamples takes what each node's NodeCPU lacks. A Run that names that profile has a warning for it instead.
func (r *Report) noteIncompleteSamples(lacks map[string]string) {
	if nodes := slices.Sorted(maps.Keys(lacks)); len(nodes) > 0 && !slices.Contains(r.Request.Profiles, string(v1alpha2.ProfileNodeCPU)) {
		r.note("The node's CPU profile is incomplete on %s. On %s, %s.", words.SomeOf(nodes), nodes[0], lacks[nodes[0]])
	}
}

// Judged reports whether any node left a profile, a dump or a census. Host facts and metrics are
// in every folder, even that of a run that failed, and alone they clear no node.
func (r *Report) Judged() bool { return len(r.Profiles)+len(r.Goroutines) > 0 || r.hasCensus }

// addNode also marks the goroutines that the node's findings count, and keeps their daemons' groups to show.
func (r *Report) addNode(e *analysis.Examination, findings []Finding) {
	r.Nodes, r.Missing = append(r.Nodes, e.Node), append(r.Missing, e.Gaps...)
	r.Scripts = append(r.Scripts, e.Scripts[:min(len(e.Scripts), maxOutputs-len(r.Scripts))]...)
	r.hasCensus = r.hasCensus || e.Census.Seconds() > 0
	if e.Folder.IsLoose() {
		r.OpenCalls = append(r.OpenCalls, e.OpenCalls()...)
	}
	hasStuck := map[artifact.Daemon]bool{}
	for _, f := range findings {
		for _, group := range f.stuck {
			group.Stuck, hasStuck[f.Daemon] = true, true
		}
	}
	for _, daemon := range analysis.Daemons {
		if hasStuck[daemon] && len(r.Goroutines) < analysis.MaxDetailed {
			r.Goroutines = append(r.Goroutines, e.Dumps[daemon].Groups.Largest(e.Name, daemon))
		}
	}
}

func (r *Report) addFleet(fleet *analysis.Fleet) {
	for _, p := range fleet.Profiles {
		r.Profiles = append(r.Profiles, p.Breakdown)
	}
	r.Outliers, r.NodeCPU = fleet.Details(), fleet.NodeCPU
	for _, daemon := range analysis.Daemons {
		// The groups of a run's only node are also the fleet's, and need not be shown twice.
		shown := len(fleet.Nodes) == 1 && slices.ContainsFunc(r.Goroutines, func(g analysis.Groups) bool { return g.Daemon == daemon })
		if groups, ok := fleet.Goroutines(daemon); ok && !shown {
			r.Goroutines = append(r.Goroutines, groups)
		}
	}
}

// noteOnEmptyNodes names the nodes that gave no numbers of any daemon, but for some. It returns one note or none.
func (r *Report) noteOnEmptyNodes(except ...string) []string {
	var empty []string
	for _, node := range r.Nodes {
		if len(node.Daemons)+len(node.TopProcesses) == 0 && !slices.Contains(except, node.Name) {
			empty = append(empty, node.Name)
		}
	}
	if len(empty) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("There is nothing to judge by for %d of %s: %s.", len(empty), analysis.Count(len(r.Nodes), "node"), words.SomeOf(empty))}
}

// noteLostFiles names the files that could not be read, so that the verdict does not seem to cover them.
func (r *Report) noteLostFiles() {
	var lost []string
	for _, gap := range r.Missing {
		if gap.Reason == bundle.FileMissing || gap.Reason == bundle.FileUnreadable {
			lost = append(lost, gap.File)
		}
	}
	if len(lost) > 0 {
		r.note("%s could not be read, so a finding may be missing: %s.", analysis.Count(len(lost), "file"), words.SomeOf(lost))
	}
}

func (r *Report) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}
