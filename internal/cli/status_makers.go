package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/cron"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

const (
	// recentRuns is how many Runs the status of a Schedule or Trigger shows.
	recentRuns = 5
	// slotLayout has the weekday, by which a mistake in a cron expression shows.
	slotLayout = "Mon 2006-01-02 15:04:05 MST"
)

// printMaker prints the status of a Schedule or Trigger, its latest Runs, and the commands that work on it now.
func printMaker(ctx context.Context, p *plugin, maker object) error {
	if p.format != "" {
		return p.encode(presentable(maker.Object, maker.kind.gvk))
	}
	facts := [][]string{{maker.kind.title + ":", maker.GetNamespace() + "/" + maker.GetName()}}
	q := retrieve.Query{Namespace: maker.GetNamespace()}
	var hasRun bool
	switch typed := maker.Object.(type) {
	case *v1alpha2.NodeObservabilitySchedule:
		facts, q.Schedule, hasRun = append(facts, scheduleFacts(p.hints, typed)...), typed.Name, typed.Status.LastResult != nil
	case *v1alpha2.NodeObservabilityTrigger:
		facts, q.Trigger, hasRun = append(facts, triggerFacts(p.hints, typed)...), typed.Name, typed.Status.Fired > 0
	}
	table(p.out, facts)
	runs, err := retrieve.Live(ctx, p.cluster, q)
	if err != nil {
		return err
	}

	fmt.Fprintln(p.out)
	switch {
	case len(runs) > 0:
		rows := [][]string{{"RUN", "STATUS", "AGE", "CAUSE"}}
		for _, run := range runs[max(len(runs)-recentRuns, 0):] {
			rows = append(rows, []string{run.Name, summaryOf(run.Live), age(run.Created), causeCell(run.Live.Status.Causes)})
		}
		table(p.out, rows)
	case hasRun:
		fmt.Fprintln(p.out, "Its Runs have been deleted, and their files are kept.")
	default:
		fmt.Fprintln(p.out, "It has made no Run yet.")
	}
	fmt.Fprintln(p.out)
	for _, line := range adviceOn(ctx, p, maker, runs, hasRun) {
		fmt.Fprintln(p.out, line)
	}
	return nil
}

// adviceOn suggests a command on files only where there are some.
func adviceOn(ctx context.Context, p *plugin, maker object, runs []retrieve.Found, hasRun bool) (lines []string) {
	add := func(purpose, command string) { lines = append(lines, purpose+": "+command) }
	h, namespace := p.hints, maker.GetNamespace()
	if withFiles := slices.DeleteFunc(slices.Clone(runs), func(run retrieve.Found) bool { return !run.HasFiles() }); len(withFiles) > 0 {
		latest := withFiles[len(withFiles)-1].Name
		add("For the latest files", h.forRun("get", namespace, latest))
		if maker.kind == scheduleObjects {
			add("For what its runs found", maker.runsCommand(h, "report", "--since", sinceFor(withFiles[len(withFiles)-1].Created)))
		} else {
			add("For the latest evidence", h.forRun("report", namespace, latest))
		}
	} else if len(runs) > 0 {
		add("For the latest Run", h.forRun("status", namespace, runs[len(runs)-1].Name))
	}
	if len(runs) > recentRuns {
		add(fmt.Sprintf("For all %d Runs", len(runs)), maker.runsCommand(h, "list"))
	}
	if hasRun && len(runs) == 0 {
		if settings, err := p.cluster.Settings(ctx); err == nil && settings.Storage.S3 != nil {
			add("For its runs in the bucket", maker.runsCommand(h, "list", "--from-bucket"))
		} else {
			add("To search the nodes for its files", maker.runsCommand(h, "get", "--from-nodes", "--latest"))
		}
	}
	if maker.kind == scheduleObjects {
		add("To start a Run now", h.inNamespace(namespace, []string{"run", "--from-schedule", maker.GetName()}))
	}
	if isSuspended(maker) {
		add("To resume it", maker.command(h, "resume"))
	} else {
		add("To suspend it", maker.command(h, "suspend"))
	}
	return lines
}

// sinceFor is a value of --since that takes in the week before a run, as all of a Schedule's runs may be a large download.
func sinceFor(latest time.Time) string {
	const day = 24 * time.Hour
	return fmt.Sprintf("%dd", max(time.Since(latest), 0)/day+7)
}

func scheduleFacts(h hints, s *v1alpha2.NodeObservabilitySchedule) [][]string {
	zone, err := cron.Zone(s.Spec.TimeZone)
	if err != nil {
		zone = time.UTC // The status names the mistake.
	}
	template := &s.Spec.RunTemplate.Spec
	facts := [][]string{
		statusFact(h, readiness(s, s.Status.Conditions, s.Spec.Suspend)),
		{"When:", s.Spec.Schedule + ", in " + s.Spec.TimeZone},
		{"Nodes:", describeSelection(template.Nodes)},
	}
	switch {
	case s.Spec.KeepSample && len(s.Status.SampledNodes) > 0:
		facts = append(facts, []string{"Sample:", "kept: " + words.SomeOf(s.Status.SampledNodes)})
	case s.Spec.KeepSample:
		facts = append(facts, []string{"Sample:", "kept, and not drawn yet"})
	case template.Nodes.Sample > 0:
		facts = append(facts, []string{"Sample:", "drawn afresh for each Run; spec.keepSample would keep it"})
	}
	facts = append(facts, []string{"Collects:", describeCollection(template)})
	if slot := nextSlot(s); slot != nil {
		facts = append(facts, []string{"Next:", slot.In(zone).Format(slotLayout) + ", " + fromNow(slot.Time)})
	}
	if result := s.Status.LastResult; result != nil {
		facts = append(facts, []string{"Last result:", fmt.Sprintf("%s, of %s, %s ago", result.Outcome, result.Run, age(result.FinishedTimestamp.Time))})
	}
	if slot := s.Status.LastMissedTime; slot != nil {
		facts = append(facts, []string{"Last missed:", slot.In(zone).Format(slotLayout)})
	}
	return facts
}

func triggerFacts(h hints, t *v1alpha2.NodeObservabilityTrigger) [][]string {
	facts := [][]string{statusFact(h, readiness(t, t.Status.Conditions, t.Spec.Suspend))}
	label := "Fires on:"
	for i := range t.Spec.When {
		facts, label = append(facts, []string{label, describeSource(&t.Spec.When[i])}), ""
	}
	nodes := "any"
	if len(t.Spec.NodeSelector) > 0 {
		nodes = "those with " + labels.Set(t.Spec.NodeSelector).String()
	}
	if peers := t.Spec.Peers; peers != nil {
		nodes += ", each beside " + analysis.Count(int(*peers), "peer")
	}
	fired := analysis.Count(t.Status.Fired, "time")
	if at := t.Status.LastFiredTime; at != nil {
		fired += ", last " + age(at.Time) + " ago"
	}
	return append(facts,
		[]string{"Nodes:", nodes},
		[]string{"Collects:", describeCollection(&t.NewRun("").Spec)},
		[]string{"Limits:", fmt.Sprintf("once in %s for each node, and %s an hour", words.Duration(t.Spec.Cooldown.Duration), analysis.Count(int(t.Spec.MaxRunsPerHour), "Run"))},
		[]string{"Fired:", fired},
		[]string{"Suppressed:", analysis.Count(t.Status.Suppressed, "time")},
	)
}

func statusFact(h hints, ready metav1.Condition) []string {
	return []string{"Status:", ready.Reason + ". " + h.WithFlags(ready.Message)}
}

// describeSelection is like "5 of those with pool=gpu".
func describeSelection(nodes v1alpha2.NodeSelection) string {
	var limits []string
	if len(nodes.Names) > 0 {
		limits = append(limits, words.SomeOf(nodes.Names))
	}
	if selector := nodes.Selector; selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) > 0 {
		limits = append(limits, "those with "+metav1.FormatLabelSelector(selector))
	}
	text := "all"
	if len(limits) > 0 {
		text = strings.Join(limits, ", but only ")
	}
	if nodes.Sample > 0 {
		return fmt.Sprintf("%d of %s", nodes.Sample, text)
	}
	return text
}

// describeCollection is like "CPU, Heap of Kubelet, over 30s". What a spec leaves unset depends on the NodeObservability.
func describeCollection(spec *v1alpha2.RunSpec) string {
	var parts []string
	if len(spec.Profiles)+len(spec.Targets) > 0 || len(spec.Scripts) == 0 {
		profiles := "the default profiles"
		if len(spec.Profiles) > 0 {
			profiles = joined(spec.Profiles)
		}
		if len(spec.Targets) > 0 {
			profiles += " of " + joined(spec.Targets)
		}
		parts = append(parts, profiles)
	}
	if len(spec.Scripts) > 0 {
		parts = append(parts, "the scripts "+joined(spec.Scripts))
	}
	return strings.Join(parts, ", and ") + ", over " + words.Duration(spec.Duration.Duration)
}

func joined[T ~string](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return strings.Join(texts, ", ")
}
