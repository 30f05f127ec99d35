package analysis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// Diff compares the average node of one side with that of a base.
type Diff struct {
	// Base and Subject name the sides.
	Base    string `json:"base"`
	Subject string `json:"subject"`
	// Differs says that some profile differs by enough to matter.
	Differs     bool         `json:"differs"`
	BaseSide    Side         `json:"baseSide"`
	SubjectSide Side         `json:"subjectSide"`
	Comparisons []Comparison `json:"comparisons"`
	// Notes name the profiles that only one side has, or only some of its nodes, or only a part of.
	Notes   []string     `json:"notes"`
	Missing []bundle.Gap `json:"missing"`
}

// Side is what one side of a Diff was made from.
type Side struct {
	Run artifact.Run `json:"run"`
	// Nodes are those that left files.
	Nodes []NodeVersions `json:"nodes"`
}

// NodeVersions is what a node ran, by its manifest.
type NodeVersions struct {
	Name     string            `json:"name"`
	Versions artifact.Versions `json:"versions,omitzero"`
}

func sideOf(run *bundle.Run) Side {
	side := Side{Run: run.Run, Nodes: make([]NodeVersions, len(run.Nodes))}
	for i, node := range run.Nodes {
		if side.Nodes[i].Name = node.Name; node.Manifest != nil {
			side.Nodes[i].Versions = node.Manifest.Versions
		}
	}
	return side
}

// DiffRuns compares a run with a base, which is usually the earlier one.
func DiffRuns(ctx context.Context, base, subject *bundle.Run) (*Diff, error) {
	d := &Diff{Base: base.Name, Subject: subject.Name}
	if d.Base == d.Subject {
		d.Base, d.Subject = base.Dir, subject.Dir
	}
	return d.fill(ctx, base, subject)
}

// DiffNodes compares some nodes of a run with its others.
func DiffNodes(ctx context.Context, run *bundle.Run, nodes ...string) (*Diff, error) {
	subject, err := run.Only(nodes...)
	if err != nil {
		return nil, err
	}
	base := run.Filter(func(node string) bool { return !slices.Contains(nodes, node) })
	if len(base.Nodes) == 0 {
		return nil, fmt.Errorf("the run %s has no other node to compare with: name a second run", run.Name)
	}
	d := &Diff{Base: Count(len(base.Nodes)+len(base.AbsentNodes()), "other node"), Subject: subject.NodeNames()}
	return d.fill(ctx, base, subject)
}

func (d *Diff) fill(ctx context.Context, baseRun, subjectRun *bundle.Run) (*Diff, error) {
	d.Notes, d.Missing = []string{}, []bundle.Gap{}
	d.BaseSide, d.SubjectSide = sideOf(baseRun), sideOf(subjectRun)
	base, err := d.sumUp(ctx, baseRun)
	if err != nil {
		return nil, err
	}
	subject, err := d.sumUp(ctx, subjectRun)
	if err != nil {
		return nil, err
	}
	// Two sides of one run both have the gaps of the run as a whole.
	told := map[bundle.Gap]bool{}
	d.Missing = slices.DeleteFunc(d.Missing, func(gap bundle.Gap) bool {
		again := told[gap]
		told[gap] = true
		return again
	})
	var inPart []string
	for _, source := range allSources() {
		switch both := base[source] != nil && subject[source] != nil; {
		case both && (base[source].partial || subject[source].partial):
			inPart = append(inPart, d.whyNotCompared(base[source], subject[source]))
		case both:
			d.Comparisons = append(d.Comparisons, subject[source].compare(base[source]))
			d.noteCoverage(base[source], baseRun, d.Base)
			d.noteCoverage(subject[source], subjectRun, d.Subject)
		case base[source] != nil:
			d.Notes = append(d.Notes, fmt.Sprintf("There is no %s profile from %s to compare.", source, d.Subject))
		case subject[source] != nil:
			d.Notes = append(d.Notes, fmt.Sprintf("There is no %s profile from %s to compare with.", source, d.Base))
		}
	}
	d.Notes = append(d.Notes, inPart...)
	if len(d.Comparisons) == 0 && len(inPart) > 0 {
		return nil, fmt.Errorf("%s and %s have nothing that can be compared:\n  %s", d.Base, d.Subject, strings.Join(d.Notes, "\n  "))
	}
	if len(d.Comparisons) == 0 {
		return nil, fmt.Errorf("%s and %s have no kind of profile of the same daemon in common:\n  %s: %s\n  %s: %s",
			d.Base, d.Subject, d.Base, describeSums(base), d.Subject, describeSums(subject))
	}
	d.Differs = slices.ContainsFunc(d.Comparisons, Comparison.Differs)
	return d, nil
}

// whyNotCompared is for two sums of which at least one is partial.
func (d *Diff) whyNotCompared(base, subject *sum) string {
	who := d.Subject + " has"
	if base.partial && subject.partial {
		who = "each side has"
	} else if base.partial {
		who = d.Base + " has"
	}
	return fmt.Sprintf("The %s profiles are not compared: %s only a part of a dump, so a difference may be just what is missing. `kubectl nodeobs report` shows what is there.", base.Source, who)
}

// describeSums lists the profiles that a side has.
func describeSums(side sums) string {
	var names []string
	for _, source := range allSources() {
		if side[source] != nil {
			names = append(names, source.String())
		}
	}
	return cmp.Or(strings.Join(names, ", "), "no profile that can be read; `kubectl nodeobs report` says why")
}

// noteCoverage keeps the mean of some of a side's nodes from passing for that of all.
func (d *Diff) noteCoverage(s *sum, run *bundle.Run, side string) {
	if all := len(run.Nodes) + len(run.AbsentNodes()); s.nodes < all {
		d.Notes = append(d.Notes, fmt.Sprintf("For %s, %s is from only %d of %s.", side, s.Source, s.nodes, Count(all, "node")))
	}
}

func (d *Diff) sumUp(ctx context.Context, run *bundle.Run) (sums, error) {
	type result struct {
		profiles []*measured
		gaps     []bundle.Gap
	}
	total := sums{}
	d.Missing = append(d.Missing, run.Located(run.Shortfalls())...)
	return total, InOrder(ctx, run.Nodes, func(node *bundle.Node) result {
		r := node.NewReader()
		profiles, _ := measureToCompare(r, allSources())
		return result{profiles, r.Gaps}
	}, func(r result) {
		total.add(r.profiles)
		d.Missing = append(d.Missing, run.Located(r.gaps)...)
	})
}
