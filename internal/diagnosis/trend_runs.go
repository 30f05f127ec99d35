package diagnosis

import (
	"context"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

const (
	// maxTrendFolders is how many nodes' folders a trend diagnoses, from the newest run back. It
	// finishes the run that passes the limit. The rules that look over time read all runs regardless.
	maxTrendFolders = 5000
	// maxPerRun is how many of a run's causes, and of its findings, a trend keeps.
	maxPerRun = 20
)

// RunResult is what one of a trend's runs says by itself. Its files have the run's folder in front.
type RunResult struct {
	Run     string    `json:"run"`
	Created time.Time `json:"created"`
	Dir     string    `json:"dir"`
	Verdict Verdict   `json:"verdict"`
	// Skipped says that the run was not diagnosed, since newer ones had used up the limit.
	Skipped bool    `json:"skipped,omitempty"`
	Causes  []Cause `json:"causes"`
	// Findings are those that no cause accounts for.
	Findings []Finding `json:"findings"`
	// More counts the causes and findings that only the run's own report lists.
	More int `json:"more,omitempty"`
	// Census says that every node had a census of its pods or processes.
	Census bool `json:"census"`
}

// RecurringCause is a cause as the latest run that has it gives it.
type RecurringCause struct {
	Cause
	LastRun string `json:"lastRun"`
	// Runs counts those that have it.
	Runs int `json:"runs"`
}

// addRuns diagnoses the runs, which are oldest first. It holds only one report at a time.
func (t *Trend) addRuns(ctx context.Context, runs []*bundle.Run, rules []Rule, maxFolders int) error {
	t.ByRun = make([]RunResult, len(runs))
	gaps, unchecked := setOf(t.Missing), setOf(t.NotChecked)
	folders, skipped := 0, 0
	for i, run := range slices.Backward(runs) {
		t.ByRun[i] = RunResult{Run: run.Name, Created: run.Created, Dir: run.Dir, Verdict: NoVerdict, Causes: []Cause{}, Findings: []Finding{}}
		if folders >= maxFolders {
			t.ByRun[i].Skipped = true
			skipped++
			continue
		}
		r, err := Diagnose(ctx, run, rules)
		if err != nil {
			return err
		}
		folders += len(run.Nodes)
		t.ByRun[i].fill(r, run)
		t.Missing = appendNew(t.Missing, run.Located(r.Missing), gaps)
		t.NotChecked = appendNew(t.NotChecked, slices.DeleteFunc(r.NotChecked, func(u Unchecked) bool { return u.Lacking }), unchecked)
	}
	if skipped > 0 {
		t.note("Only the newest %d of %d runs were searched for their own causes and findings, as that stops after %d nodes' folders. Choose fewer with --since or --node.",
			len(runs)-skipped, len(runs), maxFolders)
	}
	t.Causes = recurringCauses(t.ByRun)
	return nil
}

func (result *RunResult) fill(r *Report, run *bundle.Run) {
	result.Verdict, result.Census = r.Verdict, len(r.Nodes) > 0 && len(r.WithoutCensus()) == 0
	for _, c := range r.Causes[:min(len(r.Causes), maxPerRun)] {
		c.Evidence = slices.Clone(c.Evidence)
		for i, e := range c.Evidence {
			if e.File != "" {
				c.Evidence[i].File = run.Locate(e.File)
			}
		}
		result.Causes = append(result.Causes, c)
	}
	_, others := r.SplitFindings()
	for _, f := range others[:min(len(others), maxPerRun)] {
		// The details are parts of the run's report, which is not kept.
		f.File, f.Detail, f.stuck = run.Locate(f.File), NoDetail, nil
		result.Findings = append(result.Findings, f)
	}
	result.More = len(r.Causes) - len(result.Causes) + len(others) - len(result.Findings)
}

// recurringCauses lists each cause once, with those of the newest run first.
func recurringCauses(runs []RunResult) []RecurringCause {
	type identity struct {
		kind    FindingKind
		node    string
		culprit v1alpha2.Culprit
	}
	causes, indexOf := []RecurringCause{}, map[identity]int{}
	for _, run := range slices.Backward(runs) {
		counted := map[identity]bool{}
		for _, c := range run.Causes {
			id := identity{c.Kind, c.Node, c.Culprit}
			// Between runs, a process gets a new PID and a workload's pod a new name.
			if id.culprit.PID = 0; c.Culprit.Kind == v1alpha2.CulpritPod && c.Culprit.Owner != "" {
				id.culprit.Name = ""
			}
			if _, seen := indexOf[id]; !seen {
				indexOf[id], causes = len(causes), append(causes, RecurringCause{Cause: c, LastRun: run.Run})
			}
			if !counted[id] {
				counted[id] = true
				causes[indexOf[id]].Runs++
			}
		}
	}
	return causes
}

func setOf[T comparable](items []T) map[T]bool {
	set := map[T]bool{}
	for _, item := range items {
		set[item] = true
	}
	return set
}

// appendNew appends the items that are not yet in a set, and adds them to it.
func appendNew[T comparable](list, items []T, seen map[T]bool) []T {
	for _, item := range items {
		if !seen[item] {
			list, seen[item] = append(list, item), true
		}
	}
	return list
}
