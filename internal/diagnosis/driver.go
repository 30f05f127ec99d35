package diagnosis

import (
	"cmp"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
)

// driver applies a list of rules, and gathers what they say.
type driver struct {
	rules []*appliedRule
	// position is each rule's index in rules.
	position map[FindingKind]int
	Result
}

// appliedRule is a rule, and the nodes that it has met so far.
type appliedRule struct {
	Rule
	// whyUnmet has a reason for each of Needs, which all the nodes that lack it share.
	whyUnmet []string
	coverage Coverage
	// eligible are the nodes that meet an OnFleet's needs. It is applied once all are known.
	eligible []*analysis.Node
}

// outcome is what came of one rule on one node.
type outcome struct {
	// whySkipped names the first evidence that the node does not have. If it is set, Result is empty.
	whySkipped string
	Result
}

// newDriver takes the rules that look over time, or else those that look at one run.
func newDriver(rules []Rule, overTime bool) *driver {
	d := &driver{position: map[FindingKind]int{}, Result: Result{Findings: []Finding{}, Inconclusive: []Unchecked{}}}
	for _, rule := range rules {
		if _, is := rule.Check.(OverTime); is == overTime {
			d.position[rule.Name] = len(d.rules)
			d.rules = append(d.rules, newAppliedRule(rule))
		}
	}
	return d
}

// checkNode returns an outcome for each rule. It changes nothing, so several nodes can be checked at once.
func (d *driver) checkNode(e *analysis.Examination) []outcome {
	outcomes := make([]outcome, len(d.rules))
	for i, rule := range d.rules {
		outcomes[i].whySkipped = rule.firstUnmet(func(need Need) bool { return need.InNode(e) })
		if check, ok := rule.Check.(OnNode); ok && outcomes[i].whySkipped == "" {
			outcomes[i].Result = rule.label(withDoubts(rule.Rule, e, withOnsets(rule.Rule, e, check(e))), e.Name)
		}
	}
	return outcomes
}

// addNode records what checkNode returned, and returns the node's findings.
func (d *driver) addNode(node *analysis.Node, outcomes []outcome) []Finding {
	var all Result
	for i, rule := range d.rules {
		if _, compares := rule.Check.(OnFleet); compares && outcomes[i].whySkipped == "" {
			rule.eligible = append(rule.eligible, node)
			continue
		}
		rule.record(node.Name, outcomes[i])
		all.add(outcomes[i].Result)
	}
	// List them daemon by daemon, and then those about the node as a whole.
	daemons := append(slices.Clone(analysis.Daemons), "")
	slices.SortStableFunc(all.Inconclusive, func(a, b Unchecked) int {
		return cmp.Or(cmp.Compare(slices.Index(daemons, a.Daemon), slices.Index(daemons, b.Daemon)), cmp.Compare(a.Rule, b.Rule))
	})
	all.Causes = deepestOnNode(all.Causes, func(kind FindingKind) Rule { return d.rules[d.position[kind]].Rule })
	d.add(all)
	return all.Findings
}

// addAbsentNode records a node that left no files.
func (d *driver) addAbsentNode(node string) {
	for _, rule := range d.rules {
		rule.coverage.skip(node, "it left no files")
	}
}

// checkFleet applies the rules that compare nodes.
func (d *driver) checkFleet(fleet *analysis.Fleet) {
	for _, rule := range d.rules {
		check, ok := rule.Check.(OnFleet)
		if !ok || len(rule.eligible) == 0 {
			continue
		}
		result := rule.label(check(fleet, rule.eligible), "")
		d.add(result)
		var names []string
		for _, node := range rule.eligible {
			names = append(names, node.Name)
		}
		if len(names) == 1 {
			rule.coverage.skip(names[0], "there is no other node to compare it with")
		} else {
			rule.coverage.record(names, result.Inconclusive)
		}
	}
}

// checkHistory applies the rules that follow a node over time.
func (d *driver) checkHistory(h *analysis.History) {
	for _, rule := range d.rules {
		o := outcome{whySkipped: rule.firstUnmet(func(need Need) bool { return need.InHistory(h) })}
		if check, ok := rule.Check.(OverTime); ok && o.whySkipped == "" {
			o.Result = rule.label(check(h), h.Node)
		}
		rule.record(h.Node, o)
		d.add(o.Result)
	}
}

// rankedFindings returns the findings that no other explains, in the order of the rules.
func (d *driver) rankedFindings() []Finding {
	type subject struct {
		kind FindingKind
		file string
	}
	position, explained := d.position, map[subject]bool{}
	for _, f := range d.Findings {
		for _, kind := range d.rules[position[f.Kind]].Explains {
			explained[subject{kind, f.File}] = true
		}
	}
	findings := slices.DeleteFunc(slices.Clone(d.Findings), func(f Finding) bool { return explained[subject{f.Kind, f.File}] })
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(position[a.Kind], position[b.Kind]), largestExcessFirst(a, b))
	})
	return findings
}

func (d *driver) coverage() (all []Coverage) {
	for _, rule := range d.rules {
		all = append(all, rule.coverage)
	}
	return all
}

// checked names the rules that were applied to some node.
func (d *driver) checked() []FindingKind {
	kinds := []FindingKind{}
	for _, rule := range d.rules {
		if len(rule.coverage.Checked) > 0 {
			kinds = append(kinds, rule.Name)
		}
	}
	return kinds
}

// notChecked returns what was inconclusive, and then what lacked its evidence.
func (d *driver) notChecked() []Unchecked {
	// A fleet with no census has an entry for most rules on every node, so growing by appends would be costly.
	most := 0
	for _, rule := range d.rules {
		most += len(rule.coverage.NotChecked)
	}
	all := slices.DeleteFunc(slices.Clone(d.Inconclusive), func(u Unchecked) bool { return u.Lacking })
	all = slices.Grow(all, most)
	for _, rule := range d.rules {
		for _, u := range rule.coverage.NotChecked {
			if u.Lacking {
				all = append(all, u)
			}
		}
	}
	return all
}

func newAppliedRule(rule Rule) *appliedRule {
	applied := &appliedRule{Rule: rule, coverage: Coverage{Rule: rule.Name}}
	for _, need := range rule.Needs {
		applied.whyUnmet = append(applied.whyUnmet, "it lacks "+need.What)
	}
	return applied
}

// firstUnmet gives the reason for the first need that is not met, or "" if all are.
func (r *appliedRule) firstUnmet(met func(Need) bool) string {
	for i, need := range r.Needs {
		if !met(need) {
			return r.whyUnmet[i]
		}
	}
	return ""
}

// label puts the rule's name on all that it returned, and the node's where there is none.
func (r *appliedRule) label(result Result, node string) Result {
	for i, f := range result.Findings {
		result.Findings[i].Kind, result.Findings[i].Node = r.Name, cmp.Or(f.Node, node)
	}
	for i := range result.Causes {
		result.Causes[i].Kind, result.Causes[i].Node = r.Name, node
	}
	for i, u := range result.Inconclusive {
		result.Inconclusive[i].Rule, result.Inconclusive[i].Node = r.Name, cmp.Or(u.Node, node)
	}
	return result
}

func (r *appliedRule) record(node string, o outcome) {
	if o.whySkipped != "" {
		r.coverage.skip(node, o.whySkipped)
	} else {
		r.coverage.record([]string{node}, o.Inconclusive)
	}
}
