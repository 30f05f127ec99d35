package cli

import (
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
)

// runResult is what run and get print of a run with -o.
type runResult struct {
	Run     artifact.Run     `json:"run"`
	Outcome v1alpha2.Outcome `json:"outcome"`
	Dir     string           `json:"dir,omitempty"`
	Errors  []string         `json:"errors,omitempty"`
	Nodes   []nodeResult     `json:"nodes"`
	// Only run sets these, as a report has them.
	Verdict    diagnosis.Verdict       `json:"verdict,omitzero"`
	Causes     []diagnosis.Cause       `json:"causes,omitzero"`
	Findings   []diagnosis.Finding     `json:"findings,omitzero"`
	Missing    []bundle.Gap            `json:"missing,omitzero"`
	Checked    []diagnosis.FindingKind `json:"checked,omitzero"`
	NotChecked []diagnosis.Unchecked   `json:"notChecked,omitzero"`
	Scripts    []evidence.Output       `json:"scripts,omitempty"`
}

type nodeResult struct {
	retrieve.NodeResult
	CPU []cpuSummary `json:"cpu,omitempty"`
}

func newRunResult(fetched *retrieve.Result) *runResult {
	result := &runResult{Run: fetched.Run, Outcome: fetched.Outcome, Dir: fetched.Dir, Errors: fetched.Errors, Nodes: []nodeResult{}}
	for _, node := range fetched.Nodes {
		result.Nodes = append(result.Nodes, nodeResult{NodeResult: node})
	}
	return result
}

func (r *runResult) addVerdict(examined *diagnosis.Report) {
	r.Verdict, r.Causes, r.Findings = examined.Verdict, examined.Causes, examined.Findings
	r.Missing, r.Checked, r.NotChecked = examined.Missing, examined.Checked, examined.NotChecked
	r.Scripts = examined.Scripts
}

// has reports whether any node has a file here whose path fits.
func (r *runResult) has(fits func(path string) bool) bool {
	return slices.ContainsFunc(r.Nodes, func(node nodeResult) bool {
		return slices.ContainsFunc(node.Files, func(file artifact.File) bool { return fits(file.Path) })
	})
}
