package diagnosis

import (
	"fmt"
	"os"
	"regexp"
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

func TestTheDocsListTheFindings(t *testing.T) {
	table := "| Kind | When | Needs |\n|---|---|---|\n"
	for _, rule := range Rules {
		if rule.Family == "" {
			table += fmt.Sprintf("| `%s` | %s | %s |\n", rule.Name, rule.Doc, listNeeds(rule))
		}
	}
	if !strings.Contains(readManualPage(t, "reports.md"), "\n"+table+"\n") {
		t.Errorf("docs/reports.md should have this table of rules:\n\n%s", table)
	}
}

// A rule words its culprit and its remedy for the case at hand. So those two cells are written
// in the page, and the rest of the table must be what the rules say.
func TestTheDocsListTheCauses(t *testing.T) {
	page := readManualPage(t, "causes.md")
	table := "| Kind | Names | When | Remedy |\n|---|---|---|---|\n"
	for _, family := range []Family{Work, Hang, Exhaustion, Starvation, OwnFault} {
		table += fmt.Sprintf("| **%s** | | | |\n", family)
		for _, rule := range Rules {
			if rule.Family != family {
				continue
			}
			culprit, remedy := culpritAndRemedyIn(page, rule.Name)
			if culprit == "" || remedy == "" {
				t.Errorf("the row of %s in docs/causes.md must say whom it names, and give a remedy", rule.Name)
			}
			table += fmt.Sprintf("| `%s` | %s | %s *Needs %s.* | %s |\n", rule.Name, culprit, rule.Doc, listNeeds(rule), remedy)
		}
	}
	if !strings.Contains(page, "\n"+table+"\n") {
		t.Errorf("docs/causes.md should have this table of rules:\n\n%s", table)
	}
}

// culpritAndRemedyIn returns two cells of a cause's row, which are empty if the page has no such row.
func culpritAndRemedyIn(page string, kind FindingKind) (culprit, remedy string) {
	cells := regexp.MustCompile("(?m)^\\| `" + string(kind) + "` \\|([^|]*)\\|[^|]*\\|([^|]*)\\|$").FindStringSubmatch(page)
	if cells == nil {
		return "", ""
	}
	return strings.TrimSpace(cells[1]), strings.TrimSpace(cells[2])
}

func listNeeds(rule Rule) string {
	var needs []string
	for _, need := range rule.Needs {
		needs = append(needs, need.What)
	}
	return strings.Join(needs, "; ")
}

func readManualPage(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/" + name)
	must(t, err)
	return string(page)
}
