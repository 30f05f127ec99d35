package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// exitFound is the exit code for what --fail-on names.
const exitFound = 3

// ruleFlags are shared by the verbs that apply the rules.
type ruleFlags struct {
	failOn failOn
	ignore ignoredKinds
}

func (f *ruleFlags) addRuleFlags(cmd *cobra.Command) {
	cmd.Flags().Var(&f.failOn, "fail-on", "exit 3 if there is a cause, or with finding, a cause or a finding")
	cmd.Flags().Var(&f.ignore, "ignore", "leave out the rule of this kind, such as LogFlood; repeat it, or use commas")
	completeFlag(cmd, "fail-on", oneOf(failOnCause, failOnFinding))
	var kinds []string
	for _, kind := range diagnosis.KindsOf(diagnosis.Rules) {
		kinds = append(kinds, string(kind))
	}
	completeFlag(cmd, "ignore", cobra.FixedCompletions(kinds, cobra.ShellCompDirectiveNoFileComp))
}

// rules returns those that --ignore leaves.
func (f *ruleFlags) rules() []diagnosis.Rule {
	rules, _ := diagnosis.Without(diagnosis.Rules, f.ignore) // The flag took only known kinds.
	return rules
}

// judge applies --fail-on to a result's verdict.
func (f *ruleFlags) judge(p *plugin, verdict diagnosis.Verdict) {
	p.found = f.failOn != "" && verdict == diagnosis.CauseFound || f.failOn == failOnFinding && verdict == diagnosis.SymptomsOnly
}

// failOn is the value of --fail-on.
type failOn string

const (
	failOnCause   failOn = "cause"
	failOnFinding failOn = "finding"
)

func (f *failOn) String() string { return string(*f) }
func (*failOn) Type() string     { return "cause|finding" }

func (f *failOn) Set(typed string) error {
	if *f = failOn(strings.ToLower(strings.TrimSpace(typed))); *f != failOnCause && *f != failOnFinding {
		return errors.New("write cause or finding")
	}
	return nil
}

// ignoredKinds is the value of --ignore. It is checked as it is parsed, so a misspelled kind costs no Run.
type ignoredKinds []string

func (k *ignoredKinds) String() string { return strings.Join(*k, ",") }
func (*ignoredKinds) Type() string     { return "kind" }

func (k *ignoredKinds) Set(typed string) error {
	*k = append(*k, strings.Split(typed, ",")...)
	_, err := diagnosis.Without(diagnosis.Rules, *k)
	return err
}
