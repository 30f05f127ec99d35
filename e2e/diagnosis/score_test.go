//go:build diagnosis

package diagnosis_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/e2e/faults/answer"
)

// group is a part of the score.
type group int

const (
	oneFault group = iota
	noAgent
	twoFaults
	healthy
	faultOnVM
	healthyVM
)

// stuckNodeAnswer is how soon a node that cannot start our Job must get an answer.
const stuckNodeAnswer = 30 * time.Second

type scoreboard struct {
	runtime cluster.Runtime
	trials  []*trial
}

// target is a line of the score: the least share of some groups' trials that must pass a check.
type target struct {
	says          string
	groups        []group
	check         func(*trial) error
	inEveryTwenty int
}

var targets = []target{
	{"The first cause names the node and the culprit, alone and with peers", []group{oneFault}, named, 19},
	{"One fault gives one cause", []group{oneFault}, func(t *trial) error { return t.count }, 19},
	{"With no Job and no agent, the daemon and the call are named within 30 s", []group{noAgent}, func(t *trial) error { return errors.Join(named(t), inTime(t)) }, 20},
	{"Two faults on two nodes give two causes", []group{twoFaults}, func(t *trial) error { return errors.Join(named(t), t.count) }, 20},
	{"A healthy fleet has no cause", []group{healthy}, named, 20},
	{"On the VM, the first cause names the culprit, alone and with peers", []group{faultOnVM}, named, 18},
	{"On the VM, one fault gives one cause", []group{faultOnVM}, func(t *trial) error { return t.count }, 18},
	{"The healthy VM has no cause", []group{healthyVM}, named, 20},
	{"The Run's status agrees with the report", []group{oneFault, twoFaults, healthy, faultOnVM, healthyVM}, func(t *trial) error { return t.status }, 20},
}

func named(t *trial) error { return errors.Join(t.withPeers, t.alone) }

func inTime(t *trial) error {
	if t.group == noAgent && t.took > stuckNodeAnswer {
		return fmt.Errorf("the answer took %.0f s", t.took.Seconds())
	}
	return nil
}

func (s *scoreboard) tally(target target) (passed, of int) {
	for _, t := range s.trials {
		if slices.Contains(target.groups, t.group) {
			of++
			if target.check(t) == nil {
				passed++
			}
		}
	}
	return passed, of
}

func (s *scoreboard) shortfalls() (missed []string) {
	for _, target := range targets {
		if passed, of := s.tally(target); 20*passed < target.inEveryTwenty*of {
			missed = append(missed, fmt.Sprintf("%s: %d of %d, and the target is %d in 20.", target.says, passed, of, target.inEveryTwenty))
		}
	}
	return missed
}

func (s *scoreboard) print(w io.Writer) {
	mark := func(err error) string {
		if err != nil {
			return "MISS"
		}
		return "ok"
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nRUN\tWITH PEERS\tALONE\tCOUNT\tSTATUS\tSECONDS\tCAUSES")
	for _, t := range s.trials {
		status := mark(t.status)
		if t.group == noAgent {
			status = "-"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%.0f\t%s\n",
			t.name, mark(t.withPeers), mark(t.alone), mark(t.count), status, t.took.Seconds(), answer.Describe(t.report.Causes))
	}
	_ = table.Flush() // It only prints.

	fmt.Fprintln(w)
	for _, t := range s.trials {
		var told []string
		for _, err := range []error{t.withPeers, t.alone, t.status, inTime(t)} {
			if err != nil && !slices.Contains(told, err.Error()) {
				told = append(told, err.Error())
			}
		}
		if len(told) > 0 {
			fmt.Fprintf(w, "%s: %s\n", t.name, strings.ReplaceAll(strings.Join(told, "\n"), "\n", "\n    "))
		}
	}

	fmt.Fprintf(w, "\nScore, with %[2]s on %[1]s:\n", sickNode, s.runtime)
	for _, target := range targets {
		if passed, of := s.tally(target); of > 0 {
			fmt.Fprintf(w, "%4d of %-3d %s\n", passed, of, target.says)
		}
	}
}
