package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/kube/triage"
	"github.com/nodeobs/node-observability-operator/internal/shell"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// armTimeout is how long watch waits for the manager to say whether a new Trigger works.
const armTimeout = 10 * time.Second

type watchOptions struct {
	name, selector, nodeLabel  string
	conditions, events, alerts []string
	lasting, cooldown          lookBack
	peers, maxRunsPerHour      int32
	dryRun                     dryRun
}

func newWatchCommand(p *plugin) *cobra.Command {
	var o watchOptions
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Have nodes diagnosed as soon as they fall sick, with nobody there",
		Long: `Create a Trigger, which diagnoses a node as soon as it shows a sign of trouble, and leave it in the cluster.
With no --condition, --event or --alert, it takes the usual signs, and every other condition that your nodes report.
It exits 0 if the Trigger works, and 2 if it was created but does not.`,
		Example: `  kubectl nodeobs watch
  kubectl nodeobs watch -l pool=gpu --dry-run
  kubectl nodeobs watch --name deadlocks --condition KernelDeadlock --for 30s
  kubectl nodeobs watch --name pleg --alert KubeletPlegDurationHigh`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("a Trigger picks nodes by their labels: give -l, such as -l kubernetes.io/hostname=NODE")
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			trigger, err := o.trigger(cmd.Flags().Changed)
			if err != nil {
				return err
			}
			return o.run(cmd.Context(), p, trigger)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.name, "name", "sick-nodes", "the Trigger's name")
	flags.StringVarP(&o.selector, "selector", "l", "", "watch only the nodes with these labels, as in a=b,c=d")
	flags.StringSliceVar(&o.conditions, "condition", nil, "fire on this node condition, as TYPE or TYPE=STATUS")
	flags.Var(&o.lasting, "for", "how long a --condition must have lasted (default at once)")
	flags.StringSliceVar(&o.events, "event", nil, "fire on an Event with this reason")
	flags.StringSliceVar(&o.alerts, "alert", nil, "fire on the alert of this name, from Alertmanager")
	flags.StringVar(&o.nodeLabel, "alert-node-label", "", "the label of an --alert that has its node's name or address (default node)")
	flags.Int32Var(&o.peers, "peers", 2, "how many healthy nodes to compare a sick one with")
	flags.Var(&o.cooldown, "cooldown", "how long not to fire for the same node again (default 1h)")
	flags.Int32Var(&o.maxRunsPerHour, "max-runs-per-hour", 10, "the most Runs to create in 60 minutes")
	flags.Var(&o.dryRun, "dry-run", "print the Trigger and create nothing; client asks no cluster, and server has the API server check it")
	flags.Lookup("dry-run").NoOptDefVal = "client"
	p.addFormatFlag(cmd)
	completeFlag(cmd, "dry-run", oneOf("none", "client", "server"))
	return cmd
}

// trigger returns what the flags ask for. It has no source if they name none.
func (o *watchOptions) trigger(given func(flag string) bool) (*v1alpha2.NodeObservabilityTrigger, error) {
	switch {
	case strings.TrimSpace(o.name) == "":
		return nil, errors.New("--name is empty: list and get find a Trigger's runs by its name")
	case o.peers < 0:
		return nil, errors.New("--peers must be 0 or more")
	case o.maxRunsPerHour < 1:
		return nil, errors.New("--max-runs-per-hour must be at least 1")
	case given("for") && len(o.conditions) == 0:
		return nil, errors.New("--for needs --condition")
	case given("alert-node-label") && len(o.alerts) == 0:
		return nil, errors.New("--alert-node-label needs --alert")
	}
	// An empty value may be a script's unset variable, and must not mean the default.
	for flag, values := range map[string][]string{"selector": {o.selector}, "condition": o.conditions, "event": o.events, "alert": o.alerts} {
		if given(flag) && (len(values) == 0 || slices.Contains(trimmed(values), "")) {
			return nil, fmt.Errorf("--%s is empty", flag)
		}
	}
	selector, err := labels.ConvertSelectorToLabelsMap(o.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector takes only labels that nodes must have, as in a=b,c=d: %w", err)
	}
	spec := v1alpha2.TriggerSpec{
		NodeSelector: selector, Peers: &o.peers, Cooldown: metav1.Duration{Duration: time.Duration(o.cooldown)}, MaxRunsPerHour: o.maxRunsPerHour,
	}
	for _, typed := range distinct(trimmed(o.conditions)) {
		condition, err := v1alpha2.ParseNodeCondition(typed)
		if err != nil {
			return nil, fmt.Errorf("--condition: %w", err)
		}
		condition.For.Duration = time.Duration(o.lasting)
		spec.When = append(spec.When, v1alpha2.TriggerSource{NodeCondition: &condition})
	}
	if len(o.events) > 0 {
		spec.When = append(spec.When, v1alpha2.TriggerSource{Event: &v1alpha2.EventSource{Reasons: distinct(trimmed(o.events))}})
	}
	if len(o.alerts) > 0 {
		spec.When = append(spec.When, v1alpha2.TriggerSource{Alert: &v1alpha2.AlertSource{Names: distinct(trimmed(o.alerts)), NodeLabel: strings.TrimSpace(o.nodeLabel)}})
	}
	return &v1alpha2.NodeObservabilityTrigger{ObjectMeta: metav1.ObjectMeta{Name: strings.TrimSpace(o.name)}, Spec: spec}, nil
}

func trimmed(typed []string) (values []string) {
	for _, value := range typed {
		values = append(values, strings.TrimSpace(value))
	}
	return values
}

func (o *watchOptions) run(ctx context.Context, p *plugin, trigger *v1alpha2.NodeObservabilityTrigger) error {
	var advice triage.WatchAdvice
	if o.dryRun == "client" {
		advice.Sources = triage.UsualSources()
	} else {
		cluster, err := p.connect(ctx)
		if err != nil {
			return err
		}
		advice = triage.AdviseWatch(ctx, cluster, trigger.Spec.NodeSelector)
	}
	if len(trigger.Spec.When) == 0 {
		trigger.Spec.When = advice.Sources
		if o.dryRun == "client" {
			p.notef("No cluster was asked. With --dry-run=server this also has your nodes' other conditions, and says what the cluster lacks.")
		}
	}
	printed, err := create(ctx, p, trigger, triggerKind, o.dryRun)
	if err != nil {
		return err
	}
	if !printed {
		fmt.Fprintf(p.out, "Created the Trigger %s in %s. It diagnoses a node on:\n", trigger.Name, trigger.Namespace)
		for i := range trigger.Spec.When {
			fmt.Fprintln(p.out, " ", describeSource(&trigger.Spec.When[i]))
		}
		fmt.Fprintf(p.out, "It does so once in %s for each node, and at most %d times an hour.\n", words.Duration(trigger.Spec.Cooldown.Duration), trigger.Spec.MaxRunsPerHour)
		if slices.ContainsFunc(trigger.Spec.When, func(source v1alpha2.TriggerSource) bool { return source.Event != nil }) {
			fmt.Fprintln(p.out, "Events have limits of their own, of the same size.")
		}
	}
	for _, note := range advice.Notes {
		p.notef("%s", note)
	}
	if o.dryRun != "" {
		return nil
	}
	reportReadiness(ctx, p, trigger)
	p.progressf("To see what it has caught: %s %s", p.hints.list(), shell.Command("--trigger", trigger.Name))
	p.progressf("To stop it: %s", object{trigger, triggerObjects}.command(p.hints, "delete"))
	return ctx.Err()
}

// reportReadiness warns of a Trigger that does not work, as nobody will be looking when it is needed.
func reportReadiness(ctx context.Context, p *plugin, trigger *v1alpha2.NodeObservabilityTrigger) {
	var ready *metav1.Condition
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, armTimeout, true, func(ctx context.Context) (bool, error) {
		err := p.cluster.Get(ctx, client.ObjectKeyFromObject(trigger), trigger)
		ready = meta.FindStatusCondition(trigger.Status.Conditions, v1alpha2.ConditionReady)
		return ready != nil, err
	})
	switch {
	case ctx.Err() != nil:
	case wait.Interrupted(err):
		p.fallShort("%s", p.hints.WithFlags("no manager has looked at the Trigger yet, so it does not fire. See why: kubectl nodeobs doctor"))
	case err != nil:
		p.fallShort("it is not known whether the Trigger works: %v", err)
	case ready.Status != metav1.ConditionTrue:
		p.fallShort("the Trigger is not ready (%s). %s", ready.Reason, p.hints.WithFlags(ready.Message))
	case ready.Message != v1alpha2.TriggerArmed:
		p.notef("%s", p.hints.WithFlags(ready.Message))
	}
}

func describeSource(s *v1alpha2.TriggerSource) string {
	lasting := func(d metav1.Duration) string {
		if d.Duration == 0 {
			return ""
		}
		return " for " + words.Duration(d.Duration)
	}
	switch s.Kind() {
	case v1alpha2.SourceEvent:
		text := "the Event " + strings.Join(s.Event.Reasons, " or ")
		if s.Event.Count > 1 {
			text += fmt.Sprintf(", %d times within %s", s.Event.Count, words.Duration(s.Event.Within.Duration))
		}
		return text
	case v1alpha2.SourceAlert:
		return "the alert " + strings.Join(s.Alert.Names, " or ")
	case v1alpha2.SourceUsage:
		var limits []string
		if s.Usage.CPU != nil {
			limits = append(limits, s.Usage.CPU.String()+" CPU")
		}
		if s.Usage.Memory != nil {
			limits = append(limits, s.Usage.Memory.String()+" of memory")
		}
		return fmt.Sprintf("the %s using %s%s", strings.ToLower(string(s.Usage.Target)), strings.Join(limits, " or "), lasting(s.Usage.For))
	}
	c := s.NodeCondition
	status := string(c.Status)
	if status == "" && c.Type == "Ready" {
		status = "not True"
	} else if status == "" {
		status = "True"
	}
	return fmt.Sprintf("%s being %s%s", c.Type, status, lasting(c.For))
}
