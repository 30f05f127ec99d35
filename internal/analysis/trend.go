package analysis

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

var trendKinds = []Kind{CPU, Heap, Goroutine}

// Trend is a schedule's runs over time.
type Trend struct {
	Schedule string         `json:"schedule"`
	Runs     []artifact.Run `json:"runs"`
	Verdict  Verdict        `json:"verdict"`
	// Findings name what keeps growing.
	Findings   []Finding   `json:"findings"`
	Notes      []string    `json:"notes"`
	Missing    []Gap       `json:"missing"`
	NotChecked []Unchecked `json:"notChecked"`
	Series     []Series    `json:"series"`

	judged bool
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
	// Max is the value of MaxNode, the highest node.
	Max     float64 `json:"max"`
	MaxNode string  `json:"maxNode"`
}

// visit is one node's folder in the run with an index.
type visit struct {
	index  int
	run    *Run
	folder *nodeFolder
}

// observed is what a visit's files say.
type observed struct {
	visit
	profiles []*measured
	// started holds the daemons' start times in seconds, where known.
	started map[artifact.Daemon]float64
	gaps    []Gap
}

// Follow finds what changes over runs. It goes node by node, since a mean would hide one node's leak.
func Follow(ctx context.Context, schedule string, runs []*Run) (*Trend, error) {
	runs = slices.SortedStableFunc(slices.Values(runs), func(a, b *Run) int { return a.Created.Compare(b.Created) })
	t := &Trend{Schedule: schedule, Findings: []Finding{}, Notes: []string{}, NotChecked: []Unchecked{}, Series: []Series{}}
	runs, t.Missing = withoutCopies(runs)
	visits := map[string][]visit{}
	for i, run := range runs {
		t.Runs, t.Missing = append(t.Runs, run.Run), append(t.Missing, run.located(run.shortfalls())...)
		for _, node := range run.nodes {
			visits[node.name] = append(visits[node.name], visit{i, run, node})
		}
	}

	points := map[Source][]Point{}
	for _, node := range slices.Sorted(maps.Keys(visits)) {
		histories := map[Source]*history{}
		err := inOrder(ctx, visits[node], observe, func(o observed) {
			t.Missing = append(t.Missing, o.run.located(o.gaps)...)
			for _, m := range o.profiles {
				if points[m.Source] == nil {
					points[m.Source] = make([]Point, len(runs))
				}
				if histories[m.Source] == nil {
					histories[m.Source] = &history{}
				}
				points[m.Source][o.index].add(o.run, node, m.Value)
				histories[m.Source].add(o, m)
			}
		})
		if err != nil {
			return nil, err
		}
		t.judgeNode(node, histories)
	}

	for _, source := range sourcesOf(trendKinds...) {
		if points[source] != nil {
			measured := slices.DeleteFunc(points[source], func(p Point) bool { return p.Nodes == 0 })
			t.Series = append(t.Series, Series{Source: source, Unit: source.Kind.Unit(), Points: measured})
		}
	}
	if t.judged {
		t.Notes = append(t.Notes, notesOn(t.NotChecked)...)
	} else {
		t.Notes = append(t.Notes, fmt.Sprintf("There are too few runs to tell growth from chance: it takes %d of the same node with no restart between them.", minPoints))
	}
	sortFindings(t.Findings)
	t.Verdict = verdictOn(t.judged, t.Findings, t.Missing, t.NotChecked)
	return t, nil
}

// withoutCopies keeps a run that was copied to a second folder from counting twice.
func withoutCopies(runs []*Run) (distinct []*Run, copies []Gap) {
	copies, dirs := []Gap{}, map[string]string{}
	for _, run := range runs {
		if dir, seen := dirs[run.Folder()]; seen && run.UID != "" {
			copies = append(copies, Gap{File: run.locate(""), Reason: FileForeign, Message: "Skipped: it is the same run as " + dir + "."})
			continue
		}
		distinct, dirs[run.Folder()] = append(distinct, run), run.Dir
	}
	return distinct, copies
}

func (t *Trend) judgeNode(node string, histories map[Source]*history) {
	var tooFew []string
	for _, source := range sourcesOf(trendKinds...) {
		if life := histories[source].longEnough(); life != nil {
			t.Findings, t.judged = append(t.Findings, life.growth(node, source)...), true
		} else if histories[source] != nil {
			tooFew = append(tooFew, source.String())
		}
	}
	if len(tooFew) > 0 {
		t.NotChecked = append(t.NotChecked, Unchecked{Growing, node, fmt.Sprintf(
			"fewer than %d runs with no restart between them have %s", minPoints, strings.Join(tooFew, ", "))})
	}
}

func observe(v visit) observed {
	r := &reader{nodeFolder: v.folder}
	o := observed{visit: v, profiles: r.measureAll(trendKinds...), started: map[artifact.Daemon]float64{}}
	for daemon, process := range r.readFacts(artifact.Before).Daemons {
		o.started[daemon] = float64(process.Started.Unix())
	}
	if _, known := o.started[artifact.Kubelet]; !known {
		o.started[artifact.Kubelet] = r.readMetrics(artifact.Before)[metricStart]
	}
	o.gaps = r.gaps
	return o
}

func (p *Point) add(run *Run, node string, value float64) {
	p.Time, p.Run = run.Created, run.Name
	p.Nodes++
	p.Mean += (value - p.Mean) / float64(p.Nodes)
	if p.Nodes == 1 || value > p.Max {
		p.Max, p.MaxNode = value, node
	}
}
