package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// profileOutliers words the outliers that package analysis found in one kind of profile.
// verb goes between the daemon and its value. perPod is what a node is allowed for each pod that it has more than the others.
func profileOutliers(kind analysis.Kind, verb string, perPod float64) OnFleet {
	return func(fleet *analysis.Fleet, nodes []*analysis.Node) (result Result) {
		var compared []*analysis.Node
		for _, p := range fleet.Profiles {
			if p.Kind != kind {
				continue
			}
			compared = append(compared, p.Compared...)
			result.add(tooFewSamples(p))
			for _, high := range p.Outliers {
				if perPod == 0 || high.Excess() > perPod*extraPods(high.Node, p.Compared) {
					result.Findings = append(result.Findings, outlierFinding(p, high, verb))
				}
			}
		}
		result.add(withoutLike(nodes, compared))
		return result
	}
}

// extraPods is how many more pods a node has than the median of the others, or 0 if that is not known.
func extraPods(node *analysis.Node, compared []*analysis.Node) float64 {
	var others []float64
	for _, other := range compared {
		if other != node && other.Pods != nil {
			others = append(others, *other.Pods)
		}
	}
	if node.Pods == nil || len(others) == 0 {
		return 0
	}
	return *node.Pods - analysis.Median(others)
}

// withoutLike lists the nodes that were compared with no other. The driver does so for a rule's only node.
func withoutLike(nodes, compared []*analysis.Node) (result Result) {
	had := map[*analysis.Node]bool{}
	for _, node := range compared {
		had[node] = true
	}
	for _, node := range nodes {
		if !had[node] && len(nodes) > 1 {
			result.Inconclusive = append(result.Inconclusive, Unchecked{Node: node.Name, Why: "no other node is known to be like it", Lacking: true})
		}
	}
	return result
}

// IdleNote is a report's note on a profile that has too few samples to divide. It has no bearing
// on the verdict, so a layout that shows no profiles leaves it out.
func IdleNote(b analysis.Breakdown) string {
	return fmt.Sprintf("%s has %s in all, too few to say where the time goes. It was close to idle, or the profile was short.", b.Source, analysis.Count(b.Samples, "sample"))
}

// tooFewSamples says what the profiles' samples were too few for, if anything.
func tooFewSamples(p *analysis.FleetProfile) (result Result) {
	if p.TooFewSamples {
		result.Notes = append(result.Notes, IdleNote(p.Breakdown))
	}
	var names []string
	for _, unsure := range p.Unsure {
		names = append(names, unsure.Node.Name)
		result.Inconclusive = append(result.Inconclusive, Unchecked{Node: unsure.Node.Name, Daemon: p.Daemon, Why: fmt.Sprintf("%s has too few samples", p.Source)})
	}
	if len(names) > 0 {
		result.note("%s looks high on %s, but there are too few samples to tell. Profile for longer.", p.Source, words.SomeOf(names))
	}
	return result
}

func outlierFinding(p *analysis.FleetProfile, high analysis.HighNode, verb string) Finding {
	f := Finding{
		Node: high.Node.Name, Daemon: p.Daemon, File: high.Node.Folder.Path(p.File()),
		Value: high.Value, Baseline: high.Median, Unit: p.Unit, Detail: OutlierDetail,
		Message: fmt.Sprintf("%s on %s %s %s, %s.", p.Daemon, high.Node.Name, verb, p.Unit.Format(high.Value), againstOthers(high.Reading, "node", p.Unit)),
	}
	own, _ := high.Node.Measure(p.Source)
	if p.Kind.TooFew(own.Samples) {
		f.Message += fmt.Sprintf(" Its %s are too few to say where the time goes. Profile for longer.", analysis.Count(own.Samples, "sample"))
	} else {
		f.Subsystem, f.Share = analysis.LargestExcess(own.Subsystems, high.Usual)
		f.Message += fmt.Sprintf(" %s of the excess is in %s.", analysis.Fraction.Format(f.Share), f.Subsystem)
	}
	if high.Detail != nil && !high.Detail.TooFewSamples {
		f.nameFunction(high.Detail.Functions, high.Excess())
	}
	f.Message += sampledSentence(own.Sampled)
	return f
}

// nameFunction adds the function that gained most, if it has a quarter of the excess or more.
func (f *Finding) nameFunction(functions []analysis.Share, excess float64) {
	if len(functions) > 0 && functions[0].Change() >= excess/4 {
		f.Function = functions[0].Name
		f.Message += fmt.Sprintf(" %s alone adds %s.", analysis.ShortName(f.Function), f.Unit.Format(functions[0].Change()))
	}
}

// againstOthers says how a reading compares with the others. noun is what each is of: a node, or a run.
func againstOthers(r analysis.Reading, noun string, unit analysis.Unit) string {
	others := fmt.Sprintf("the median of the %d other %ss", r.Others, noun)
	if r.Others == 1 {
		others = "the other " + noun
	}
	// Against a median of nearly zero, the ratio is mostly chance, so leave it out.
	if r.Value > 200*r.Median {
		return fmt.Sprintf("against %s for %s", unit.Format(r.Median), others)
	}
	return fmt.Sprintf("%.0f times %s (%s)", r.Value/r.Median, others, unit.Format(r.Median))
}
