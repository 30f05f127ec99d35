package analysis

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

var trendKinds = []Kind{CPU, Heap, Goroutine}

func trendSources() []Source { return append(sourcesOf(trendKinds...), NodeCPU) }

// Trend is the numbers of several runs over time.
type Trend struct {
	// Runs are in order of time.
	Runs    []*bundle.Run
	Missing []bundle.Gap
	Series  []Series
}

// Series is one Source's values, oldest first.
type Series struct {
	Source
	Unit   Unit    `json:"unit"`
	Points []Point `json:"points"`
}

// Point is one run's value.
type Point struct {
	Time  time.Time `json:"time"`
	Run   string    `json:"run"`
	Nodes int       `json:"nodes"`
	Mean  float64   `json:"mean"`
	// Sampled counts the nodes whose profile is from the kernel's samples, and not the daemon's own.
	Sampled int `json:"sampled,omitempty"`
	// Max is the value of MaxNode, the highest node.
	Max     float64 `json:"max"`
	MaxNode string  `json:"maxNode"`
}

// visit is one node's folder in the run with an index.
type visit struct {
	index  int
	run    *bundle.Run
	folder *bundle.Node
}

// observed is what a visit's files say.
type observed struct {
	visit
	profiles []*measured
	// started holds the daemons' start times in seconds, where known.
	started map[artifact.Daemon]float64
	gaps    []bundle.Gap
}

// Follow finds what changes over runs. It also passes each node's own history to onNode, in
// the order of their names, since a mean would hide one node's leak.
func Follow(ctx context.Context, runs []*bundle.Run, onNode func(*History)) (*Trend, error) {
	runs = slices.SortedStableFunc(slices.Values(runs), func(a, b *bundle.Run) int { return a.Created.Compare(b.Created) })
	t := &Trend{Series: []Series{}}
	runs, t.Missing = withoutCopies(runs)
	t.Runs = runs
	visits := map[string][]visit{}
	for i, run := range runs {
		t.Missing = append(t.Missing, run.Located(run.Shortfalls())...)
		for _, node := range run.Nodes {
			visits[node.Name] = append(visits[node.Name], visit{i, run, node})
		}
	}

	points := map[Source][]Point{}
	for _, node := range slices.Sorted(maps.Keys(visits)) {
		lifetimes := map[Source]*lifetimeList{}
		err := InOrder(ctx, visits[node], observe, func(o observed) {
			t.Missing = append(t.Missing, o.run.Located(o.gaps)...)
			for _, m := range o.profiles {
				if points[m.Source] == nil {
					points[m.Source] = make([]Point, len(runs))
				}
				points[m.Source][o.index].add(o.run, node, m.Measure)
				if m.Source == NodeCPU {
					continue // It rises and falls with the node's pods, which is no fault.
				}
				if lifetimes[m.Source] == nil {
					lifetimes[m.Source] = &lifetimeList{}
				}
				lifetimes[m.Source].add(o, m)
			}
		})
		if err != nil {
			return nil, err
		}
		onNode(historyOf(node, lifetimes))
	}

	for _, source := range trendSources() {
		if points[source] != nil {
			measured := slices.DeleteFunc(points[source], func(p Point) bool { return p.Nodes == 0 })
			t.Series = append(t.Series, Series{Source: source, Unit: source.Kind.Unit(), Points: measured})
		}
	}
	return t, nil
}

// withoutCopies keeps a run that was copied to a second folder from counting twice.
func withoutCopies(runs []*bundle.Run) (distinct []*bundle.Run, copies []bundle.Gap) {
	copies, dirs := []bundle.Gap{}, map[string]string{}
	for _, run := range runs {
		if dir, seen := dirs[run.Folder()]; seen && run.UID != "" {
			copies = append(copies, bundle.Gap{File: run.Locate(""), Reason: bundle.FileForeign, Message: "Skipped: it is the same run as " + dir + "."})
			continue
		}
		distinct, dirs[run.Folder()] = append(distinct, run), run.Dir
	}
	return distinct, copies
}

func observe(v visit) observed {
	r := v.folder.NewReader()
	profiles, before := measureToCompare(r, trendSources())
	o := observed{visit: v, profiles: profiles, started: map[artifact.Daemon]float64{}}
	for daemon, process := range before.Daemons {
		o.started[daemon] = float64(process.Started.Unix())
	}
	if _, known := o.started[artifact.Kubelet]; !known {
		if started := evidence.ReadMetrics(r, artifact.Before).Get(evidence.MetricStart); started != nil {
			o.started[artifact.Kubelet] = *started
		}
	}
	o.gaps = r.Gaps
	return o
}

func (p *Point) add(run *bundle.Run, node string, m Measure) {
	p.Time, p.Run = run.Created, run.Name
	if p.Nodes++; m.Sampled {
		p.Sampled++
	}
	p.Mean += (m.Value - p.Mean) / float64(p.Nodes)
	if p.Nodes == 1 || m.Value > p.Max {
		p.Max, p.MaxNode = m.Value, node
	}
}
