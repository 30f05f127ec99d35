package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/kube"
)

// specFlags are the flags that make a Run's spec.
type specFlags struct {
	selector, duration, preset, executor string
	allNodes                             bool
	sample                               int32
	targets, profiles, scripts           []string

	// Making a spec sets these to what it cannot hold: the runtimes that --target named, and the files of --script.
	runtimes    []artifact.Daemon
	scriptFiles []kube.ScriptFile
}

// specFlagNames lists them for the flags that exclude them.
var specFlagNames = []string{"selector", "all-nodes", "sample", "duration", "target", "profile", "preset", "script", "executor"}

// addCommonTo adds the flags that do not say what to collect.
func (f *specFlags) addCommonTo(cmd *cobra.Command, defaultDuration string) {
	flags := cmd.Flags()
	flags.StringVarP(&f.selector, "selector", "l", "", "profile the nodes with these labels")
	flags.BoolVar(&f.allNodes, "all-nodes", false, "profile every node")
	flags.Int32Var(&f.sample, "sample", 0, "profile this many of the nodes, at random")
	flags.StringVar(&f.duration, "duration", "", "how long the timed profiles last: whole seconds, from 1s to 4h (default "+defaultDuration+")")
	flags.StringVar(&f.executor, "executor", "", "what collects: auto, job, agent or relay (default auto)")
	completeFlag(cmd, "executor", oneOf(v1alpha2.Executors()...))
}

func (f *specFlags) addTo(cmd *cobra.Command, p *plugin) {
	f.addCommonTo(cmd, "30s")
	flags := cmd.Flags()
	flags.StringSliceVar(&f.targets, "target", nil, "kubelet or runtime, for which containerd and crio also stand (default both)")
	flags.StringSliceVar(&f.profiles, "profile", nil, "cpu, heap, goroutine, allocs, block, mutex, trace, stacks, census or nodecpu (default the first three, and a census without logs)")
	flags.StringVar(&f.preset, "preset", "", "the profiles for a symptom: cpu, memory or hang")
	flags.StringSliceVar(&f.scripts, "script", nil, "metrics, network-metrics, one of the administrator's, or ./FILE to register and run; alone, no profile is taken")
	completeFlag(cmd, "script", p.completeScripts)
	completeFlag(cmd, "target", completeTargets)
	completeFlag(cmd, "profile", oneOf(v1alpha2.Profiles()...))
	completeFlag(cmd, "preset", oneOf(v1alpha2.Presets()...))
}

func (f *specFlags) spec(args []string) (spec v1alpha2.RunSpec, err error) {
	nodes, err := f.nodes(args)
	if err != nil {
		return spec, err
	}
	spec, err = f.specWithoutNodes()
	spec.Nodes = nodes
	return spec, err
}

func (f *specFlags) specWithoutNodes() (spec v1alpha2.RunSpec, err error) {
	if spec.Duration.Duration, err = parseDuration(f.duration); err != nil {
		return spec, fmt.Errorf("--duration: %w", err)
	}
	if spec.Targets, f.runtimes, err = parseTargets(f.targets); err != nil {
		return spec, fmt.Errorf("--target: %w", err)
	}
	if spec.Profiles, err = v1alpha2.ParseProfiles(f.profiles); err != nil {
		return spec, fmt.Errorf("--profile: %w", err)
	}
	var preset []v1alpha2.Profile
	if f.preset != "" {
		if preset, err = v1alpha2.ParsePreset(f.preset); err != nil {
			return spec, fmt.Errorf("--preset: %w", err)
		}
	}
	if f.executor != "" {
		if spec.Executor, err = v1alpha2.ParseExecutor(f.executor); err != nil {
			return spec, fmt.Errorf("--executor: %w", err)
		}
	}
	if spec.Scripts, f.scriptFiles, err = parseScripts(f.scripts); err != nil {
		return spec, fmt.Errorf("--script: %w", err)
	}
	spec.Targets, spec.Profiles = distinct(spec.Targets), distinct(slices.Concat(preset, spec.Profiles))
	return spec, nil
}

func (f *specFlags) nodes(args []string) (nodes v1alpha2.NodeSelection, err error) {
	nodes.Names, nodes.Sample = nodeNames(args), f.sample
	if nodes.Selector, err = parseSelector(f.selector); err != nil {
		return nodes, fmt.Errorf("--selector: %w", err)
	}
	switch narrowed := len(nodes.Names) > 0 || nodes.Selector != nil; {
	case f.sample < 0:
		return nodes, errors.New("--sample must be at least 1")
	case narrowed && f.allNodes:
		return nodes, errors.New("--all-nodes goes with no node name or selector: drop one or the other")
	case !narrowed && !f.allNodes && f.sample == 0:
		return nodes, errors.New("say which nodes to profile: name them, or give -l SELECTOR, --sample N or --all-nodes")
	}
	return nodes, nil
}

// parseDuration reads a Run's duration. Zero leaves it to the default.
func parseDuration(typed string) (time.Duration, error) {
	if strings.TrimSpace(typed) == "" {
		return 0, nil
	}
	d, err := parseTime(typed)
	if err != nil {
		return 0, err
	}
	return d, v1alpha2.CheckDuration(d)
}

// parseTime also takes bare seconds, as go tool pprof does.
func parseTime(typed string) (time.Duration, error) {
	typed = strings.ToLower(strings.TrimSpace(typed))
	if _, err := strconv.Atoi(typed); err == nil {
		typed += "s"
	}
	d, err := time.ParseDuration(typed)
	if err != nil {
		return 0, fmt.Errorf("%q is not a time such as 30s or 5m", typed)
	}
	return d, nil
}

var selectorOperators = map[selection.Operator]metav1.LabelSelectorOperator{
	selection.Equals: metav1.LabelSelectorOpIn, selection.DoubleEquals: metav1.LabelSelectorOpIn, selection.In: metav1.LabelSelectorOpIn,
	selection.NotEquals: metav1.LabelSelectorOpNotIn, selection.NotIn: metav1.LabelSelectorOpNotIn,
	selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
}

// parseSelector differs from metav1.ParseToLabelSelector in that it takes a!=b, as kubectl does.
func parseSelector(typed string) (*metav1.LabelSelector, error) {
	requirements, err := labels.ParseToRequirements(typed)
	if err != nil || len(requirements) == 0 {
		return nil, err
	}
	selector := &metav1.LabelSelector{}
	for _, r := range requirements {
		operator, ok := selectorOperators[r.Operator()]
		if !ok {
			return nil, fmt.Errorf("%s compares numbers, which a Run's selector cannot: list the values with in (...)", r.String())
		}
		selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: r.Key(), Operator: operator, Values: r.ValuesUnsorted()})
	}
	return selector, nil
}

func distinct[T comparable](items []T) (kept []T) {
	for _, item := range items {
		if !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}
