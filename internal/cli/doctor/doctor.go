// Package doctor finds out why an installation does not work. It walks the chain of
// what a Run needs, one file to a link, and stops at the first that is broken.
// docs/troubleshooting.md follows the same chain.
package doctor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/kube"
)

// Options say what to examine, and how patiently.
type Options struct {
	Connect func(context.Context) (*kube.Cluster, error)
	// Kubectl spells the commands of a fix.
	Kubectl Kubectl
	// RunNamespace is where the caller's Runs live. Empty means the operator's namespace.
	RunNamespace string
	// Nodes are those to try a Run on. Nil means no Run.
	Nodes *v1alpha2.NodeSelection
	// Timeout bounds each link, and NodesTimeout the Run.
	Timeout, NodesTimeout time.Duration

	// OnLink gets each link that was reached, in order, and OnRun the Run while it lasts.
	OnLink func(*Link)
	OnRun  func(*v1alpha2.NodeObservabilityRun)
	// OnNote gets word of the Run's making and removal, even after an interruption.
	OnNote func(string)
}

// exam is one walk along the chain.
type exam struct {
	Options
	links map[Name]*Link

	// These are set by the first link.
	cluster *kube.Cluster
	groups  sets.Set[string]
}

// step checks a link. An error says that it could not, or not all of it.
type step struct {
	name  Name
	check func(*exam, context.Context, *Link) error
	// suspect marks the links whose faults can show in an earlier one.
	suspect bool
}

var chain = []step{
	{name: Cluster, check: (*exam).checkCluster},
	{name: OLM, check: (*exam).checkOLM},
	{name: CRDs, check: (*exam).checkCRDs, suspect: true},
	{name: Manager, check: (*exam).checkManager, suspect: true},
	{name: RBAC, check: (*exam).checkRBAC, suspect: true},
	{name: Admission, check: (*exam).checkAdmission},
	{name: Settings, check: (*exam).checkSettings},
	{name: Bucket, check: (*exam).checkBucket},
	{name: Teammates, check: (*exam).checkTeammates},
	{name: Triggers, check: (*exam).checkTriggers},
	{name: Leftovers, check: (*exam).checkLeftovers, suspect: true},
	{name: Nodes, check: (*exam).checkNodes},
}

// Examine walks the chain. It fails only if ctx ends, and has then cleaned up.
func Examine(ctx context.Context, options Options) (*Report, error) {
	e := &exam{Options: options, links: map[Name]*Link{}}
	report := &Report{}
	var trail []*Link
	for i, s := range chain {
		link := &Link{Name: s.name, Status: NotReached}
		if trail == nil {
			if link = e.examine(ctx, s); link.Status == Broken {
				trail = e.trace(ctx, link, chain[i+1:])
				report.BrokenAt = trail[len(trail)-1].Name
			}
		} else if slices.Contains(trail, e.links[s.name]) {
			link = e.links[s.name]
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if report.Links = append(report.Links, link); link.Status.gravity() > report.Status.gravity() {
			report.Status = link.Status
		}
		if link.Status != NotReached {
			e.OnLink(link)
		}
	}
	return report, nil
}

// examine checks a link, once.
func (e *exam) examine(ctx context.Context, s step) *Link {
	if link := e.links[s.name]; link != nil {
		return link
	}
	limit := e.Timeout
	if s.name == Nodes {
		limit = e.NodesTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	link := &Link{Name: s.name}
	if err := s.check(e, ctx, link); err != nil {
		link.couldNotCheck(err)
	}
	link.seal()
	e.links[s.name] = link
	return link
}

// trace follows a broken link to its cause among the later ones. It returns the links
// on the way, of which only the last keeps its fix.
func (e *exam) trace(ctx context.Context, link *Link, later []step) []*Link {
	i := slices.IndexFunc(link.Findings, func(f *Finding) bool { return f.Status == Broken })
	symptom := link.Findings[i]
	for i, s := range later {
		if !symptom.symptom || !s.suspect {
			continue
		}
		suspect := e.examine(ctx, s)
		if !slices.ContainsFunc(suspect.Findings, func(f *Finding) bool { return f.Status == Broken && slices.Contains(f.explains, link.Name) }) {
			continue
		}
		link.CausedBy = s.name
		symptom.fix("The likely cause is under " + string(s.name) + ", below.")
		trail := e.trace(ctx, suspect, later[i+1:])
		findings := trail[len(trail)-1].Findings
		if last := findings[len(findings)-1]; len(last.Commands) > 0 {
			last.Commands = append(last.Commands, symptom.afterwards...)
		}
		return append([]*Link{link}, trail...)
	}
	return []*Link{link}
}

// settle repeats a look until what it sees is not about to change, or most of the
// link's time is up. So doctor can be run right after an installation or a fix.
func (e *exam) settle(ctx context.Context, look func() (settled bool, _ error)) error {
	deadline, _ := ctx.Deadline()
	until := deadline.Add(-e.Timeout / 4)
	for {
		if settled, err := look(); settled || err != nil || time.Now().After(until) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(e.Timeout/8, 500*time.Millisecond)):
		}
	}
}

func (e *exam) runNamespace() string { return cmp.Or(e.RunNamespace, e.cluster.Namespace) }
