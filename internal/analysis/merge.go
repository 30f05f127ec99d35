package analysis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

const (
	// NodeLabel is the label that names a sample's node in a merged profile.
	NodeLabel = "node"
	// mergeBatch is how many profiles are merged at a time, so that few copies of the symbols are in memory.
	mergeBatch = 64
)

// Merge joins the nodes' profiles of one Source. The gaps are the files that it skipped or that
// were cut short, and the nodes that were lost or never collected this profile.
func Merge(ctx context.Context, run *Run, source Source) (*profile.Profile, []Gap, error) {
	type result struct {
		profile *profile.Profile
		reader  *reader
	}
	var (
		batch, merged []*profile.Profile
		first         *profile.Profile
		gaps          = slices.Concat(run.gaps, run.lostNodes(), run.lacking(source))
		errs          []error
	)
	flush := func() {
		p, err := profile.Merge(batch)
		batch, merged, errs = nil, append(merged, p), append(errs, err)
	}
	err := inOrder(ctx, run.nodes, func(node *nodeFolder) result {
		r := &reader{nodeFolder: node}
		return result{r.labelled(source), r}
	}, func(r result) {
		if first == nil {
			first = r.profile
		}
		if r.profile != nil && !sameTypes(first, r.profile) {
			r.reader.skip(source.file(), errors.New("its types of sample are not those of the other nodes' profiles"))
		} else if r.profile != nil {
			batch = append(batch, r.profile)
		}
		if gaps = append(gaps, r.reader.gaps...); len(batch) == mergeBatch {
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
		return nil, gaps, fmt.Errorf("the run %s has no %s profile that can be read; it has %s", run.Name, source, run.describeSourcesBut(source))
	}
	p, err := profile.Merge(merged)
	return p, gaps, err
}

// lacking returns one gap for the nodes that did not collect a profile, but for those with another runtime.
func (r *Run) lacking(source Source) []Gap {
	var names []string
	for _, node := range r.nodes {
		runtime := node.daemonOf(v1alpha2.TargetRuntime)
		if !node.has(source.file()) && (source.Daemon == artifact.Kubelet || runtime == "" || runtime == source.Daemon) {
			names = append(names, node.name)
		}
	}
	for _, node := range r.absentNodes() {
		if len(node.Errors) > 0 { // The others are lost nodes.
			names = append(names, node.Name)
		}
	}
	if len(names) == 0 || !slices.Contains(r.Sources(), source) {
		return nil
	}
	return []Gap{{Reason: NotCollected, Message: fmt.Sprintf("There is no %s profile from %s.", source, someOf(names))}}
}

func (r *reader) labelled(source Source) (p *profile.Profile) {
	if !r.load(source.file(), maxProfileSize, func(data []byte) (err error) {
		p, err = parseProfile(data, source.Kind)
		return err
	}) {
		return nil
	}
	r.checkLength(source, time.Duration(p.DurationNanos))
	p.SetLabel(NodeLabel, []string{r.name})
	return p
}

func sameTypes(a, b *profile.Profile) bool {
	same := func(a, b *profile.ValueType) bool { return a.Type == b.Type && a.Unit == b.Unit }
	return same(a.PeriodType, b.PeriodType) && slices.EqualFunc(a.SampleType, b.SampleType, same)
}

// Sources returns the profiles that at least one node collected. A file that was lost
// since then counts, so that no other profile silently takes its place as the default.
func (r *Run) Sources() []Source {
	return slices.DeleteFunc(sourcesOf(Kinds...), func(source Source) bool {
		return !slices.ContainsFunc(r.nodes, func(n *nodeFolder) bool {
			_, listed := n.listed(source.file())
			return listed || exists(r.locate(n.path(source.file())))
		})
	})
}

func (r *Run) describeSourcesBut(unread Source) string {
	var names []string
	for _, source := range r.Sources() {
		if source != unread {
			names = append(names, source.String())
		}
	}
	return someOf(names)
}
