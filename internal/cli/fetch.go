package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/cli/download"
)

// runResult is what came of fetching a run. Its outcomes count both what was
// collected and what arrived here.
type runResult struct {
	Run     artifact.Run     `json:"run"`
	Outcome v1alpha2.Outcome `json:"outcome"`
	Dir     string           `json:"dir,omitempty"`
	Errors  []string         `json:"errors,omitempty"`
	Nodes   []nodeResult     `json:"nodes"`
	// Findings are set by run.
	Findings []analysis.Finding `json:"findings,omitzero"`

	// files are all that was verified or written, relative to the directory.
	files []string
}

type nodeResult struct {
	Name    string           `json:"name"`
	Outcome v1alpha2.Outcome `json:"outcome"`
	// Source is bucket, node or, with --direct, kubelet.
	Source   string          `json:"source,omitempty"`
	Files    []artifact.File `json:"files,omitempty"`
	Errors   []string        `json:"errors,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
	CPU      []cpuSummary    `json:"cpu,omitempty"`
}

// fetch downloads one run, and goes on past the nodes that fail.
func (p *plugin) fetch(ctx context.Context, dir *download.Dir, run found, o *fetchOptions) (*runResult, error) {
	l, err := p.locate(ctx, run, o)
	if err != nil {
		return nil, err
	}
	if l.storeProblem != nil {
		p.notef("Warning: %v", l.storeProblem)
	}
	names := slices.Sorted(maps.Keys(l.places))
	result := &runResult{Run: l.Run, Dir: dir.Path(l.Folder()), Nodes: make([]nodeResult, len(names))}
	got := make([]download.Result, len(names))
	inParallel(len(names), func(i int) {
		if place := l.places[names[i]]; ctx.Err() == nil {
			got[i] = dir.Node(ctx, l.Folder(), names[i], p.sources(l, place)...)
			result.Nodes[i] = judge(l, place, got[i])
			p.tell(&result.Nodes[i], got[i])
		}
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	var outcomes []v1alpha2.Outcome
	for i, node := range result.Nodes {
		outcomes = append(outcomes, node.Outcome)
		folder := artifact.NodeFolder(l.Folder(), node.Name)
		for _, file := range node.Files {
			result.files = append(result.files, folder+"/"+file.Path)
		}
		if got[i].Whole {
			result.files = append(result.files, folder+"/"+artifact.ManifestFile)
		}
	}
	if l.record != nil {
		if result.Errors = sentences(l.record.Errors); len(result.Errors) > 0 && len(o.nodes) == 0 {
			outcomes = append(outcomes, v1alpha2.OutcomeFailed)
		}
	} else if l.store != nil {
		p.notef("Warning: the bucket has no run.json to read, so nodes that left no files go unseen.")
	}
	if result.Outcome = overall(outcomes); l.record != nil && l.record.Outcome == string(v1alpha2.OutcomeCancelled) && len(o.nodes) == 0 {
		result.Outcome = v1alpha2.OutcomeCancelled
	}
	for _, problem := range result.Errors {
		p.notef("%s", problem)
	}

	name := l.Folder() + "/" + artifact.RecordFile
	result.files = append(result.files, name)
	record := l.record
	if record == nil {
		if dir.Has(name) {
			return result, nil // An earlier download may have had the real one.
		}
		record = pieceTogether(result, got)
	}
	return result, saveRecord(dir, l.Folder(), record)
}

func saveRecord(dir *download.Dir, folder string, record *artifact.Record) error {
	var text bytes.Buffer
	if err := record.Encode(&text); err != nil {
		return err
	}
	return dir.WriteFile(folder+"/"+artifact.RecordFile, text.Bytes())
}

func (p *plugin) sources(l *location, place *place) (sources []download.Source) {
	if place.inBucket {
		sources = append(sources, download.FromBucket(l.store.Bucket))
	}
	if place.onNode {
		sources = append(sources, download.FromNode(p.reader(l.plan, cmp.Or(place.record.StoredOn, place.record.Name))))
	}
	return sources
}

// judge joins how a node's collection went with how its download did.
func judge(l *location, place *place, got download.Result) nodeResult {
	record := place.record
	if collected := v1alpha2.Outcome(record.Outcome); got.Manifest != nil && (collected == "" || !collected.Final()) {
		record = recordOf(got.Manifest)
	}
	node := nodeResult{
		Name: place.record.Name, Outcome: v1alpha2.OutcomeFailed, Source: got.Source, Files: got.Files,
		Errors: sentences(record.Errors), Warnings: sentences(record.Warnings),
	}
	collected := v1alpha2.Outcome(record.Outcome)
	switch {
	case got.Whole && collected == v1alpha2.OutcomeSucceeded:
		node.Outcome = v1alpha2.OutcomeSucceeded
	case slices.ContainsFunc(got.Files, isEvidence):
		node.Outcome = v1alpha2.OutcomePartial
	}

	for _, problem := range got.Problems {
		if place.inBucket && strings.Contains(problem, "s3://") {
			problem += " (with " + l.store.credentials + ")"
		}
		if problem = "Not fetched " + problem; got.Whole {
			node.Warnings = append(node.Warnings, problem)
		} else {
			node.Errors = append(node.Errors, problem)
		}
	}
	switch {
	case place.inBucket || place.onNode:
	case collected == "":
		node.Errors = append(node.Errors, "The run has no files for this node.")
	case !collected.Final() && l.live != nil:
		node.Errors = append(node.Errors, fmt.Sprintf("It is still %s. Run this again when it has finished.", collected))
	case !collected.Final() || place.worthReading():
		only := " --node " + node.Name
		if cmp.Or(place.record.StoredOn, node.Name) != node.Name {
			only = "" // Its files are on its relay.
		}
		node.Errors = append(node.Errors, fmt.Sprintf(
			"The bucket has none of its files, which may be on the node: kubectl nodeobs get %s --from-nodes%s", l.Folder(), only))
	}
	return node
}

// isEvidence tells what was asked for from what every folder has.
func isEvidence(file artifact.File) bool {
	return file.Path != artifact.LogFile && !strings.HasPrefix(file.Path, "host/")
}

// overall is Succeeded if all are, and Partial if any gave something.
func overall(outcomes []v1alpha2.Outcome) v1alpha2.Outcome {
	switch distinct := slices.Compact(slices.Sorted(slices.Values(outcomes))); {
	case len(distinct) == 1:
		return distinct[0]
	case slices.Contains(distinct, v1alpha2.OutcomeSucceeded) || slices.Contains(distinct, v1alpha2.OutcomePartial):
		return v1alpha2.OutcomePartial
	default:
		return v1alpha2.OutcomeFailed
	}
}

// tell prints a node's lines in one write, so that no other node's come between.
func (p *plugin) tell(node *nodeResult, got download.Result) {
	line := "no files"
	if len(node.Files) > 0 {
		var size int64
		for _, file := range node.Files {
			size += file.Size
		}
		line = fmt.Sprintf("%s, %s, verified, from the %s", analysis.Count(len(node.Files), "file"), humanize.IBytes(uint64(size)), node.Source)
		if skipped := len(node.Files) - got.Fetched; skipped > 0 {
			line += fmt.Sprintf(" (%d already here)", skipped)
		}
	}
	lines := []string{oneLine(node.Name) + ": " + line}
	lines = append(lines, node.Errors...)
	for _, warning := range node.Warnings {
		lines = append(lines, "Warning: "+warning)
	}
	p.notef("%s", strings.Join(lines, "\n  "))
}

func sentences(problems []artifact.Problem) (lines []string) {
	for _, problem := range problems {
		lines = append(lines, oneLine(problem.Reason+": "+problem.Message))
	}
	return lines
}

func recordOf(m *artifact.Manifest) artifact.NodeRecord {
	record := artifact.NodeRecord{Name: m.Node, Outcome: m.Outcome, Errors: m.Errors, Warnings: m.Warnings}
	if m.Relay != nil && m.Relay.Cause != nil {
		record.Errors = append([]artifact.Problem{*m.Relay.Cause}, m.Errors...)
	}
	return record
}

// pieceTogether makes a run.json from manifests, for a run that has lost its own.
func pieceTogether(result *runResult, got []download.Result) *artifact.Record {
	record := &artifact.Record{FormatVersion: artifact.FormatVersion, Run: result.Run, Outcome: string(result.Outcome)}
	for i, node := range result.Nodes {
		entry := artifact.NodeRecord{Outcome: string(node.Outcome)}
		if m := got[i].Manifest; m != nil {
			if entry = recordOf(m); m.Run.Folder() == result.Run.Folder() {
				record.Run, record.ClusterID = m.Run, cmp.Or(record.ClusterID, m.ClusterID)
			}
		}
		entry.Name, entry.Uploaded = node.Name, got[i].Whole && node.Source == "bucket"
		record.Nodes = append(record.Nodes, entry)
	}
	return record
}
