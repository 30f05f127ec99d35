package diagnosis

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestEveryRuleIsWhole(t *testing.T) {
	for i, rule := range Rules {
		isNamed := func(name FindingKind) func(Rule) bool { return func(r Rule) bool { return r.Name == name } }
		if rule.Name == "" || rule.Doc == "" || rule.Check == nil || len(rule.Needs) == 0 || slices.IndexFunc(Rules, isNamed(rule.Name)) != i {
			t.Errorf("rule %d, %q, needs a name of its own, a doc, a need and a check", i, rule.Name)
		}
		_, overTime := rule.Check.(OverTime)
		for _, need := range rule.Needs {
			if need.What == "" || overTime && need.InHistory == nil || !overTime && need.InNode == nil {
				t.Errorf("%s needs %q, which has no name, or no test for this type of check", rule.Name, need.What)
			}
		}
		for _, kind := range rule.Explains {
			if !slices.ContainsFunc(Rules[i+1:], isNamed(kind)) {
				t.Errorf("%s explains %s, which does not come after it in the list", rule.Name, kind)
			}
		}
	}
}

func TestTheDocsListTheRules(t *testing.T) {
	for _, family := range []Family{"", Work, Hang, Exhaustion, Starvation, OwnFault} {
		doc, table := "docs/reports.md", "| Kind | When | Needs |\n|---|---|---|\n"
		if family != "" {
			doc, table = "docs/causes.md", fmt.Sprintf("### %s\n\n%s", family, table)
		}
		for _, rule := range Rules {
			var needs []string
			for _, need := range rule.Needs {
				needs = append(needs, need.What)
			}
			if rule.Family == family {
				table += fmt.Sprintf("| `%s` | %s | %s |\n", rule.Name, rule.Doc, strings.Join(needs, "; "))
			}
		}
		page, err := os.ReadFile("../../" + doc)
		must(t, err)
		if !strings.Contains(string(page), "\n"+table+"\n") {
			t.Errorf("%s should have this table of rules:\n\n%s", doc, table)
		}
	}
}
