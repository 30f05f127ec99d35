package bundle

import (
	"io/fs"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// EarlyLook is the reason of the Gap for a node of which there is only an early look.
const EarlyLook = "EarlyLook"

// addEarlyLooks stands a node's early look in for its own folder, where it has none.
func (r *Run) addEarlyLooks() {
	entries, _ := fs.ReadDir(r.files, artifact.EarlyFolder("", "")) // Most runs have none.
	for _, entry := range entries {
		if !entry.IsDir() || hidden(entry.Name()) || desktopFile(entry.Name()) {
			continue
		}
		look := openNode(r.files, artifact.EarlyFolder("", entry.Name()), entry.Name())
		look.Early = true
		own := slices.IndexFunc(r.Nodes, func(n *Node) bool { return n.Name == look.Name })
		switch {
		case own < 0:
			r.addNode(look)
		case r.Nodes[own].Manifest == nil && look.Manifest != nil && !sawMore(r.Nodes[own], look):
			// Its runner was killed, or the download was cut short.
			if hasLogs(r.Nodes[own]) {
				look.Unfinished = r.Nodes[own]
			} else {
				// The gap that says so would call the files used.
				r.Gaps = slices.DeleteFunc(r.Gaps, func(g Gap) bool { return g.Node == look.Name })
			}
			r.Nodes[own] = look
		}
	}
	if len(entries) > 0 {
		slices.SortStableFunc(r.Nodes, byName)
	}
}

func hasLogs(n *Node) bool {
	return !n.Early && (n.Has(artifact.CensusLogs.Pattern) || n.Has(artifact.KernelLogFile))
}

// sawMore reports whether an unfinished folder is the better evidence. A runner that was killed as its window
// ended has the kubelet's dumps too, and the node's own logs, which often say why.
func sawMore(own, look *Node) bool {
	lastDump := artifact.StacksFile(artifact.Kubelet, artifact.DumpsPerDaemon)
	return own.Has(artifact.CensusLogs.Pattern) && (own.Has(lastDump) || !look.Has(lastDump))
}

// joinEarly gives an early look its result. It disproves nothing that run.json says of the
// node's own collection, and at best it is a part of what was asked for.
func (n *Node) joinEarly(entry artifact.NodeRecord) {
	n.Result = protocol.JoinNode(artifact.NodeRecord{Name: n.Name}, n.Manifest)
	if n.Manifest != nil {
		n.Request = n.Manifest.Request
	}
	if n.Result.Outcome != string(v1alpha2.OutcomeFailed) {
		n.Result.Outcome = string(v1alpha2.OutcomePartial)
	}
	message := "Its own files are not here, so this is only what its kubelet and the API server could tell."
	if n.Unfinished != nil {
		message = "Its own files stop short, so this is only its logs, and what its kubelet and the API server could tell."
	}
	n.Result.Errors = slices.Concat([]artifact.Problem{{Reason: EarlyLook, Message: message}}, entry.Errors, n.Result.Errors)
}
