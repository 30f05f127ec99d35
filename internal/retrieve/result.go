package retrieve

import (
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/retrieve/download"
)

// Result is what came of fetching a run. Its outcomes count both what was
// collected and what arrived here.
type Result struct {
	Run     artifact.Run
	Outcome v1alpha2.Outcome
	// Dir is the run's folder on this machine.
	Dir string
	// Errors are those of the run as a whole.
	Errors []string
	Nodes  []NodeResult

	// files are all that was verified or written, relative to the download's directory.
	files []string
}

// NodeResult is one node's part of a Result. The plugin prints it with -o.
type NodeResult struct {
	Name     string           `json:"name"`
	Outcome  v1alpha2.Outcome `json:"outcome"`
	Source   download.Origin  `json:"source,omitempty"`
	Files    []artifact.File  `json:"files,omitempty"`
	Errors   []string         `json:"errors,omitempty"`
	Warnings []string         `json:"warnings,omitempty"`
	// Fetched counts the Files that were not here before.
	Fetched int `json:"-"`

	// whole says that the node's manifest is here, and every file in it.
	whole bool
}

// describeProblems returns one line for each problem.
func describeProblems(hints Hints, problems []artifact.Problem) (lines []string) {
	for _, problem := range problems {
		lines = append(lines, hints.WithFlags(oneLine(problem.Reason+": "+problem.Message)))
	}
	return lines
}

// oneLine joins the lines of a text that must not pass for several.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
