package analysis

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

const (
	// NodeLabel is the label that names a sample's node in a merged profile.
	NodeLabel = evidence.NodeLabel
	// mergeBatch is how many profiles are merged at a time, so that few copies of the symbols are in memory.
	mergeBatch = 64
)

// Merge joins the nodes' profiles of one Source. The gaps are the files that it skipped or that
// were cut short, and the nodes that were lost or never collected this profile.
func Merge(ctx context.Context, run *bundle.Run, source Source) (*profile.Profile, []bundle.Gap, error) {
	type result struct {
		profile *profile.Profile
		reader  *bundle.Reader
	}
	var (
		batch, merged []*profile.Profile
		first         *profile.Profile
		gaps          = slices.Concat(run.Gaps, run.LostNodes(), lacking(run, source), unmerged(run, source))
		errs          []error
	)
	flush := func() {
		p, err := profile.Merge(batch)
		batch, merged, errs = nil, append(merged, p), append(errs, err)
	}
	err := InOrder(ctx, run.Nodes, func(node *bundle.Node) result {
		r := node.NewReader()
		return result{readLabelled(r, source), r}
	}, func(r result) {
		if first == nil {
			first = r.profile
		}
		if r.profile != nil && !sameTypes(first, r.profile) {
			r.reader.Skip(source.File(), errors.New("its types of sample are not those of the other nodes' profiles"))
		} else if r.profile != nil {
			batch = append(batch, r.profile)
		}
		if gaps = append(gaps, r.reader.Gaps...); len(batch) == mergeBatch {
			flush()
		}
	})
	if len(batch) > 0 {
		flush()
	}
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, gaps, err
	}
	if len(merged) == 0 {
		return nil, gaps, fmt.Errorf("the run %s has no %s profile that can be read; it has %s", run.Name, source, describeSourcesBut(run, source))
	}
	p, err := profile.Merge(merged)
	return p, gaps, err
}

// lacking returns one gap for the nodes that did not collect a profile, but for those with another runtime.
func lacking(r *bundle.Run, source Source) []bundle.Gap {
	var names []string
	for _, node := range r.Nodes {
		runtime := node.DaemonOf(v1alpha2.TargetRuntime)
		if !node.Has(source.File()) && (source == NodeCPU || source.Daemon == artifact.Kubelet || runtime == "" || runtime == source.Daemon) {
			names = append(names, node.Name)
		}
	}
	for _, node := range r.AbsentNodes() {
		if len(node.Errors) > 0 { // The others are lost nodes.
			names = append(names, node.Name)
		}
	}
	if len(names) == 0 || !slices.Contains(Sources(r), source) {
		return nil
	}
	return []bundle.Gap{{Reason: bundle.NotCollected, Message: fmt.Sprintf("There is no %s profile from %s.", source, words.SomeOf(names))}}
}

// readLabelled returns a node's profile with the node's name on every sample, or nil.
func readLabelled(r *bundle.Reader, source Source) *profile.Profile {
	p := readProfile(r, source)
	if p == nil {
		return nil
	}
	// A loose file can be the result of an earlier merge.
	if !r.IsLoose() || evidence.NodesIn(p.Profile) == 0 {
		p.SetLabel(NodeLabel, []string{r.Name})
	}
	return p.Profile
}

func sameTypes(a, b *profile.Profile) bool {
	same := func(a, b *profile.ValueType) bool { return a.Type == b.Type && a.Unit == b.Unit }
	return same(a.PeriodType, b.PeriodType) && slices.EqualFunc(a.SampleType, b.SampleType, same)
}

// Sources returns the profiles that at least one node collected. A file that was lost
// since then counts, so that no other profile silently takes its place as the default.
func Sources(r *bundle.Run) []Source {
	return slices.DeleteFunc(allSources(), func(source Source) bool {
		return !slices.ContainsFunc(r.Nodes, func(n *bundle.Node) bool {
			_, listed := n.Listed(source.File())
			return listed || n.Exists(source.File())
		})
	})
}

func describeSourcesBut(r *bundle.Run, unread Source) string {
	var names []string
	for _, source := range Sources(r) {
		if source != unread {
			names = append(names, source.String())
		}
	}
	return words.SomeOf(names)
}
