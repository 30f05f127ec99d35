package analysis

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// lengthTolerance is how much shorter than was asked for a whole profile may be.
const lengthTolerance = 500 * time.Millisecond

// Gap is something that was asked for and is not in a result.
type Gap struct {
	Node string `json:"node,omitempty"`
	File string `json:"file,omitempty"`
	// Reason is the operator's, or one of the constants below.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// The reasons for a Gap that arise after the collection.
const (
	FileMissing    = "FileMissing"
	FileUnreadable = "FileUnreadable"
	FileForeign    = "FileForeign"
	NodeMissing    = "NodeMissing"
)

// The reasons for a Gap that come from comparing the files with what was asked for.
const (
	NotCollected = "NotCollected"
	CutShort     = "CutShort"
)

// FromRequest reports whether only a comparison with what was asked for shows the gap.
// No status and no download tells of such a one.
func (g Gap) FromRequest() bool { return g.Reason == NotCollected || g.Reason == CutShort }

// request returns what was asked for, by the first manifest or else by run.json.
func (r *Run) request() artifact.Request {
	for _, node := range r.nodes {
		if node.manifest != nil {
			return node.manifest.Request
		}
	}
	var spec v1alpha2.RunSpec
	if r.record == nil || json.Unmarshal(r.record.Spec, &spec) != nil {
		return artifact.Request{}
	}
	// What an empty spec means was up to the NodeObservability, and only the files tell of that.
	var fallback v1alpha2.CollectionType
	if slices.ContainsFunc(r.nodes, func(n *nodeFolder) bool { return n.has(scriptOutput(string(v1alpha2.ScriptMetrics))) }) {
		fallback = v1alpha2.TypeScripting
	}
	// A Run takes at most 16 of each, and a longer list is no Run's.
	const most = 16
	if max(len(spec.Targets), len(spec.Profiles), len(spec.Scripts)) > most {
		return artifact.Request{}
	}
	c := spec.Collection(fallback)
	if spec.Executor == v1alpha2.ExecutorRelay {
		c.Targets = []v1alpha2.Target{v1alpha2.TargetKubelet}
	}
	return artifact.Request{DurationSeconds: int(c.Duration.Seconds()), Targets: asStrings(c.Targets), Profiles: asStrings(c.Profiles), Scripts: asStrings(c.Scripts)}
}

func asStrings[T ~string](items []T) (plain []string) {
	for _, item := range items {
		plain = append(plain, string(item))
	}
	return plain
}

func (n *nodeFolder) duration() time.Duration {
	return time.Duration(n.request.DurationSeconds) * time.Second
}

// shortfalls returns the gaps that show without reading any file but run.json and the manifests.
func (r *Run) shortfalls() []Gap {
	gaps := append([]Gap{}, r.gaps...)
	if r.record != nil {
		gaps = append(gaps, gapsOf(artifact.NodeRecord{Errors: r.record.Errors})...)
		if len(r.record.Nodes)+len(r.record.Errors) == 0 {
			gaps = append(gaps, Gap{Reason: NodeMissing, Message: "run.json names no nodes, so those that left no files are unknown."})
		}
	}
	for _, node := range r.nodes {
		gaps = append(gaps, slices.Concat(gapsOf(node.result), node.stopped(), node.notCollected())...)
	}
	for _, node := range r.absentNodes() {
		gaps = append(gaps, gapsOf(node)...)
	}
	return append(gaps, r.lostNodes()...)
}

func gapsOf(node artifact.NodeRecord) (gaps []Gap) {
	for _, p := range slices.Concat(node.Errors, node.Warnings) {
		gaps = append(gaps, Gap{Node: node.Name, Reason: p.Reason, Message: p.Message})
	}
	return gaps
}

// absentNodes returns the nodes of the run's record that have no folder that can be read.
func (r *Run) absentNodes() []artifact.NodeRecord {
	if r.record == nil {
		return nil
	}
	present := map[string]bool{}
	for _, node := range r.nodes {
		present[node.name] = true
	}
	return slices.DeleteFunc(slices.Clone(r.record.Nodes), func(n artifact.NodeRecord) bool { return present[n.Name] })
}

// lostNodes returns a gap for each absent node that no error in the record accounts for.
func (r *Run) lostNodes() (gaps []Gap) {
	for _, node := range r.absentNodes() {
		if len(node.Errors) == 0 {
			gaps = append(gaps, Gap{Node: node.Name, Reason: NodeMissing,
				Message: fmt.Sprintf("The run has this node as %s, but the folder has no readable files from it.", strings.ToLower(node.Outcome))})
		}
	}
	return gaps
}

// stopped tells of an interrupted runner, whose manifest has no error for that. Even
// with every file there, its scripts and traces ended early.
func (n *nodeFolder) stopped() []Gap {
	if n.manifest == nil || n.manifest.Outcome != string(v1alpha2.OutcomeCancelled) {
		return nil
	}
	lasted := max(n.manifest.Finished.Sub(n.manifest.Started), 0).Round(time.Second)
	return []Gap{{Node: n.name, Reason: CutShort, Message: fmt.Sprintf("The collection was stopped after %d s, before its end.", lasted/time.Second)}}
}

// checkLength names a timed profile that is shorter than was asked for.
func (r *reader) checkLength(source Source, length time.Duration) {
	if measures[source.Kind].rate && length < r.duration()-lengthTolerance {
		r.gaps = append(r.gaps, Gap{Node: r.name, File: r.path(source.file()), Reason: CutShort, Message: fmt.Sprintf(
			"The %s profile was cut short: it covers %s of the %d s that were asked for.", source, Seconds.Format(length.Seconds()), r.request.DurationSeconds)})
	}
}

// notCollected names what was asked of the node and is not in its folder, unless one of its problems does.
func (n *nodeFolder) notCollected() []Gap {
	var lacking []string
	for _, target := range v1alpha2.Targets() {
		if !slices.Contains(n.request.Targets, string(target)) {
			continue
		}
		daemon := n.daemonOf(target)
		for _, kind := range n.request.Profiles {
			files := artifact.ExpectedFiles(daemon, v1alpha2.Profile(kind))
			wanted := len(files)
			absent := len(slices.DeleteFunc(files, n.has))
			if absent == 0 || n.explains(daemon, kind) {
				continue
			}
			name := fmt.Sprintf("%s %s", cmp.Or(string(daemon), "runtime"), kind)
			if absent < wanted {
				name += fmt.Sprintf(" (%d of %d dumps)", absent, wanted)
			}
			lacking = append(lacking, name)
		}
	}
	for _, script := range n.request.Scripts {
		if item := "script " + script; !n.has(scriptOutput(script)) && !n.explains("", item) {
			lacking = append(lacking, item)
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return []Gap{{Node: n.name, Reason: NotCollected, Message: fmt.Sprintf("Asked for and not collected: %s.", strings.Join(lacking, ", "))}}
}

// daemonOf returns a target's daemon, which is empty for a runtime that nothing in the folder names.
func (n *nodeFolder) daemonOf(target v1alpha2.Target) artifact.Daemon {
	if target == v1alpha2.TargetKubelet {
		return artifact.Kubelet
	}
	for _, runtime := range []artifact.Daemon{artifact.Containerd, artifact.CRIO} {
		hasFiles := slices.ContainsFunc(n.request.Profiles, func(kind string) bool {
			return slices.ContainsFunc(artifact.ExpectedFiles(runtime, v1alpha2.Profile(kind)), n.has)
		})
		if hasFiles || slices.ContainsFunc(n.problems(), func(p artifact.Problem) bool { return p.Daemon == runtime }) {
			return runtime
		}
	}
	return ""
}

// scriptOutput names the one file that every script that ran has.
func scriptOutput(script string) string {
	return artifact.ScriptOutput.Path(artifact.Key{Script: script})
}

func (n *nodeFolder) problems() []artifact.Problem {
	return slices.Concat(n.result.Errors, n.result.Warnings)
}

// explains reports whether a problem already says that it cost an item, or all of a daemon's.
func (n *nodeFolder) explains(daemon artifact.Daemon, item string) bool {
	return slices.ContainsFunc(n.problems(), func(p artifact.Problem) bool {
		return p.Daemon == daemon && (slices.Contains(p.Items, item) || daemon != "" && len(p.Items) == 0)
	})
}
