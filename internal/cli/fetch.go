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
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/cli/download"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// runResult is what came of fetching a run. Its outcomes count both what was
// collected and what arrived here.
type runResult struct {
	Run     artifact.Run     `json:"run"`
	Outcome v1alpha2.Outcome `json:"outcome"`
	Dir     string           `json:"dir,omitempty"`
	Errors  []string         `json:"errors,omitempty"`
	Nodes   []nodeResult     `json:"nodes"`
	// Run sets these as a report has them.
	Verdict    diagnosis.Verdict     `json:"verdict,omitzero"`
	Findings   []diagnosis.Finding   `json:"findings,omitzero"`
	Missing    []bundle.Gap          `json:"missing,omitzero"`
	NotChecked []diagnosis.Unchecked `json:"notChecked,omitzero"`

	// files are all that was verified or written, relative to the directory.
	files []string
}

// has reports whether any node has a file here whose path fits.
func (r *runResult) has(fits func(path string) bool) bool {
	return slices.ContainsFunc(r.Nodes, func(node nodeResult) bool {
		return slices.ContainsFunc(node.Files, func(file artifact.File) bool { return fits(file.Path) })
	})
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
			result.Nodes[i] = p.judge(l, place, got[i])
			p.tell(&result.Nodes[i], got[i])
		}
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	for i, node := range result.Nodes {
		folder := artifact.NodeFolder(l.Folder(), node.Name)
		for _, file := range node.Files {
			result.files = append(result.files, folder+"/"+file.Path)
		}
		if got[i].Whole {
			result.files = append(result.files, folder+"/"+artifact.ManifestFile)
		}
	}
	result.Outcome = sumUp(outcomesOf(result.Nodes))
	if l.record != nil {
		if result.Errors = p.sentences(l.record.Errors); len(o.nodes) == 0 {
			result.Outcome = withRunAsWhole(result.Outcome, l.record)
		}
	} else if l.store != nil {
		p.notef("Warning: the bucket has no run.json to read, so nodes that left no files go unseen.")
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
	if place.onNode != absent {
		reader := p.reader(l.plan, cmp.Or(place.record.StoredOn, place.record.Name))
		if place.onNode == unlikely {
			reader.StartTimeout = briefStartTimeout
		}
		sources = append(sources, download.FromNode(reader))
	}
	return sources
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

func (p *plugin) sentences(problems []artifact.Problem) (lines []string) {
	for _, problem := range problems {
		lines = append(lines, p.withFlags(oneLine(problem.Reason+": "+problem.Message)))
	}
	return lines
}
