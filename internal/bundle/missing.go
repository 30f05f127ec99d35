package bundle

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

// Request returns what was asked for, by the first manifest or else by run.json.
func (r *Run) Request() artifact.Request {
	for _, node := range r.Nodes {
		if node.Manifest != nil && !node.Early {
			return node.Manifest.Request
		}
	}
	var spec v1alpha2.RunSpec
	if r.record == nil || json.Unmarshal(r.record.Spec, &spec) != nil {
		return artifact.Request{}
	}
	// What an empty spec means was up to the NodeObservability, so go by the files that are there.
	var fallback v1alpha2.CollectionType
	if slices.ContainsFunc(r.Nodes, func(n *Node) bool { return n.Has(scriptOutput(string(v1alpha2.ScriptMetrics))) }) {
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

// Shortfalls returns the gaps that show without reading any file but run.json and the manifests.
func (r *Run) Shortfalls() []Gap {
	gaps := append([]Gap{}, r.Gaps...)
	if r.record != nil {
		gaps = append(gaps, gapsOf(artifact.NodeRecord{Errors: r.record.Errors})...)
		if len(r.record.Nodes)+len(r.record.Errors) == 0 {
			gaps = append(gaps, Gap{Reason: NodeMissing, Message: "run.json names no nodes, so those that left no files are unknown."})
		}
	}
	for _, node := range r.Nodes {
		gaps = append(gaps, slices.Concat(gapsOf(node.Result), node.stopped(), node.notCollected())...)
	}
	for _, node := range r.AbsentNodes() {
		gaps = append(gaps, gapsOf(node)...)
	}
	return append(gaps, r.LostNodes()...)
}

func gapsOf(node artifact.NodeRecord) (gaps []Gap) {
	for _, p := range slices.Concat(node.Errors, node.Warnings) {
		gaps = append(gaps, Gap{Node: node.Name, Reason: p.Reason, Message: p.Message})
	}
	return gaps
}

// AbsentNodes returns the nodes of the run's record that have no folder that can be read.
func (r *Run) AbsentNodes() []artifact.NodeRecord {
	if r.record == nil {
		return nil
	}
	present := map[string]bool{}
	for _, node := range r.Nodes {
		present[node.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(r.record.Nodes), func(n artifact.NodeRecord) bool { return present[n.Name] })
}

// LostNodes returns a gap for each absent node that no error in the record accounts for.
func (r *Run) LostNodes() (gaps []Gap) {
	for _, node := range r.AbsentNodes() {
		if len(node.Errors) == 0 {
			gaps = append(gaps, Gap{Node: node.Name, Reason: NodeMissing,
				Message: fmt.Sprintf("The run has this node as %s, but the folder has no readable files from it.", strings.ToLower(node.Outcome))})
		}
	}
	return gaps
}

// stopped returns a gap for an interrupted runner, whose manifest has no error for that. Even
// with every file there, its scripts and traces ended early.
func (n *Node) stopped() []Gap {
	if n.Manifest == nil || n.Manifest.Outcome != string(v1alpha2.OutcomeCancelled) {
		return nil
	}
	lasted := max(n.Manifest.Finished.Sub(n.Manifest.Started), 0).Round(time.Second)
	return []Gap{{Node: n.Name, Reason: CutShort, Message: fmt.Sprintf("The collection was stopped after %d s, before its end.", lasted/time.Second)}}
}

// notCollected names what was asked of the node and is not in its folder, unless one of its problems does.
func (n *Node) notCollected() []Gap {
	var lacking []string
	for _, target := range v1alpha2.Targets() {
		if !slices.Contains(n.Request.Targets, string(target)) {
			continue
		}
		daemon := n.DaemonOf(target)
		for _, kind := range n.Request.Profiles {
			files := artifact.ExpectedFiles(daemon, v1alpha2.Profile(kind))
			wanted := len(files)
			absent := len(slices.DeleteFunc(files, n.Has))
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
	if item := string(v1alpha2.ProfileNodeCPU); slices.Contains(n.Request.Profiles, item) && !n.Has(artifact.NodeCPUProfile.Pattern) && !n.explains("", item) {
		lacking = append(lacking, item)
	}
	for _, script := range n.Request.Scripts {
		if item := "script " + script; !n.Has(scriptOutput(script)) && !n.explains("", item) {
			lacking = append(lacking, item)
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return []Gap{{Node: n.Name, Reason: NotCollected, Message: fmt.Sprintf("Asked for and not collected: %s.", strings.Join(lacking, ", "))}}
}

// DaemonOf returns a target's daemon, which is empty for a runtime that nothing in the folder names.
func (n *Node) DaemonOf(target v1alpha2.Target) artifact.Daemon {
	if target == v1alpha2.TargetKubelet {
		return artifact.Kubelet
	}
	for _, runtime := range []artifact.Daemon{artifact.Containerd, artifact.CRIO} {
		hasFiles := slices.ContainsFunc(n.Request.Profiles, func(kind string) bool {
			return slices.ContainsFunc(artifact.ExpectedFiles(runtime, v1alpha2.Profile(kind)), n.Has)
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

func (n *Node) problems() []artifact.Problem {
	return slices.Concat(n.Result.Errors, n.Result.Warnings)
}

// explains reports whether a problem already says that it cost an item, or all of a daemon's.
func (n *Node) explains(daemon artifact.Daemon, item string) bool {
	return slices.ContainsFunc(n.problems(), func(p artifact.Problem) bool {
		return p.Daemon == daemon && (slices.Contains(p.Items, item) || daemon != "" && len(p.Items) == 0)
	})
}
