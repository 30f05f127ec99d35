package analysis

import (
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// A daemon's CPU profile is its own, or was sampled through the kernel. A sampled one lacks
// inlined functions, and sees time that Go's profiler misses. So the two compare only roughly, and only by subsystem.

const (
	// For the same work, the two sorts of profile can differ by mixedCores, or by mixedShare of the total and what the daemon's own has missed.
	mixedShare, mixedCores = 0.15, 0.05
)

// isSampled also knows a profile whose manifest is lost.
func isSampled(node *bundle.Node, p *evidence.Profile, source Source) bool {
	return source.Kind == CPU && (node.Sampled(source.Daemon) || slices.Contains(p.Comments, artifact.SampledComment))
}

// noteUnseen records on each CPU profile that is a daemon's own how much more /proc shows.
func (n *Node) noteUnseen(profiles []*measured) {
	for _, m := range profiles {
		if d := n.Daemons[m.Daemon]; m.Kind == CPU && !m.Sampled && d != nil && d.UserCores != nil {
			m.unseen = max(*d.UserCores+*d.SystemCores-m.Value, 0)
		}
	}
}

// measureToCompare reads the profiles, and /proc for what they have missed. It returns the first reading of that.
func measureToCompare(r *bundle.Reader, sources []Source) ([]*measured, artifact.HostFacts) {
	profiles, before := measureEach(r, sources), evidence.ReadFacts(r, artifact.Before)
	node := &Node{Daemons: map[artifact.Daemon]*Daemon{}}
	node.addFacts(before, evidence.ReadFacts(r, artifact.After))
	node.noteUnseen(profiles)
	return profiles, before
}

// bySubsystem is a flame graph of one level, for two sides whose functions do not compare.
func bySubsystem(c Comparison) *Frame {
	root := &Frame{Name: "all", Value: c.Value, Base: c.Base.Value}
	for _, s := range c.Subsystems {
		root.Children = append(root.Children, &Frame{Name: s.Name, Value: s.Value, Base: s.Base})
	}
	return root
}
