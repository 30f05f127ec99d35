//go:build diagnosis

package diagnosis_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/e2e/faults/answer"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// trial is one diagnosis, and how it did. A check's error is nil if it passed.
type trial struct {
	group group
	name  string
	key   answer.Key

	report diagnosis.Report
	took   time.Duration

	withPeers, alone, count, status error
}

var errNotReached = errors.New("the spec failed before this was checked")

// newTrial puts a trial on the scoreboard. It counts as a miss until it has been judged.
func newTrial(group group, name string, key answer.Key) *trial {
	t := &trial{group: group, name: name, key: key, withPeers: errNotReached, alone: errNotReached, count: errNotReached, status: errNotReached}
	score.trials = append(score.trials, t)
	return t
}

func (t *trial) dir() string { return filepath.Join(savedRuns, t.name) }

// diagnose asks as a user would, and saves the answer, the download and the key.
func (t *trial) diagnose(ctx context.Context) {
	GinkgoHelper()
	Expect(os.RemoveAll(t.dir())).To(Succeed())
	Expect(os.MkdirAll(t.dir(), 0o755)).To(Succeed())
	Expect(t.key.Write(filepath.Join(t.dir(), answer.File))).To(Succeed())

	started := time.Now()
	report, err := t.ask(ctx, "diagnose", slices.Concat([]string{"diagnose", "--dir", t.dir()}, t.key.Nodes)...)
	t.report, t.took = report, time.Since(started)
	if t.withPeers, t.count = err, err; err == nil {
		t.withPeers, t.count = t.check(t.key, report), t.key.CheckCount(report.Causes)
	}
	GinkgoWriter.Printf("%s: %s, in %.0f s\n", t.name, answer.Describe(report.Causes), t.took.Seconds())
}

func (t *trial) check(key answer.Key, report diagnosis.Report) error {
	switch {
	case t.group == healthyVM:
		// An emulated node under load is too slow for some of the runner's reads, and so seldom gets a verdict.
		if !slices.ContainsFunc(report.Nodes, func(n *analysis.Node) bool { return n.Name == cluster.VMName && len(n.TopProcesses) > 0 }) {
			return errors.New("the VM's own census is not there, so the lack of a cause says nothing")
		}
	case len(key.Faults) == 0 && report.Verdict == diagnosis.NoVerdict:
		return errors.New("there is no verdict, so the lack of a cause says nothing")
	}
	return key.Check(report.Causes)
}

// review judges each staged node's files without its peers', and the Run's status. It then deletes the Run.
// A node that was stuck must be well again, as diagnose may have had to answer without its files.
func (t *trial) review(ctx context.Context) {
	GinkgoHelper()
	defer kubectl(ctx, "delete", "nodeobservabilityruns", "--all")
	if t.report.Run.Name == "" {
		t.alone, t.status = t.withPeers, t.withPeers
		return
	}
	run := t.awaitRun(ctx)
	dir := t.report.Dir
	if t.group != noAgent && !t.hasNodesFiles() {
		printed, err := t.plugin(ctx, "get", "get", run.Name, "--dir", t.dir())
		if dir = strings.TrimSpace(string(printed)); dir == "" {
			t.alone = err
			return
		}
	}

	t.alone = nil
	var causes []diagnosis.Cause
	for _, node := range t.key.Nodes {
		report, err := t.ask(ctx, "alone-"+node, "report", dir, "--node", node)
		if err == nil {
			err = t.check(t.key.On(node), report)
		}
		t.alone, causes = errors.Join(t.alone, err), append(causes, report.Causes...)
	}
	t.status = nil
	// Without an agent, the answer comes from an early look that leaves nothing in this Run's status.
	if t.group != noAgent {
		t.status = t.checkStatus(&run.Status, causes)
	}
}

func (t *trial) hasNodesFiles() bool {
	return !slices.ContainsFunc(t.key.Nodes, func(node string) bool {
		_, err := os.Stat(filepath.Join(t.report.Dir, "nodes", node, artifact.ManifestFile))
		return err != nil
	})
}

// awaitRun returns the Run once it has ended. One whose Job could not start is not waited for.
func (t *trial) awaitRun(ctx context.Context) (run v1alpha2.NodeObservabilityRun) {
	GinkgoHelper()
	if t.group == noAgent {
		return run
	}
	kubectl(ctx, "wait", "nodeobservabilityrun", t.report.Run.Name, "--for=condition=Finished", "--timeout="+patience.String())
	printed := []byte(kubectl(ctx, "get", "nodeobservabilityrun", t.report.Run.Name, "--output=json"))
	Expect(os.WriteFile(filepath.Join(t.dir(), "status.json"), printed, 0o644)).To(Succeed())
	Expect(json.Unmarshal(printed, &run)).To(Succeed())
	return run
}

// checkStatus wants each staged node's first cause to be the same in the status as in a report of that node alone.
// A runner that was killed has given no answer, so the status must then name none, whatever its files show.
func (t *trial) checkStatus(status *v1alpha2.RunStatus, inReports []diagnosis.Cause) (err error) {
	inStatus := status.Causes
	for _, node := range t.key.Nodes {
		got, want := "no cause", "no cause"
		if i := slices.IndexFunc(inStatus, func(c v1alpha2.Cause) bool { return c.Node == node }); i >= 0 {
			got = fmt.Sprint(inStatus[i].Kind, " ", inStatus[i].Culprit)
		}
		killed := slices.ContainsFunc(status.Failures, func(p v1alpha2.Problem) bool {
			return p.Reason == v1alpha2.ReasonRunnerDied && p.Node == node
		})
		if i := slices.IndexFunc(inReports, func(c diagnosis.Cause) bool { return c.Node == node }); i >= 0 && !killed {
			want = fmt.Sprint(inReports[i].Kind, " ", inReports[i].Culprit)
		}
		if got != want {
			err = errors.Join(err, fmt.Errorf("for %s the status has %s, and the report %s", node, got, want))
		}
	}
	return err
}

// ask runs a verb that prints a report. A verb also exits with an error when some files are missing, which is still an answer.
func (t *trial) ask(ctx context.Context, saveAs string, args ...string) (report diagnosis.Report, _ error) {
	GinkgoHelper()
	printed, exitErr := t.plugin(ctx, saveAs, append(args, "--output=json")...)
	Expect(os.WriteFile(filepath.Join(t.dir(), saveAs+".json"), printed, 0o644)).To(Succeed())
	if err := json.Unmarshal(printed, &report); err != nil {
		return report, errors.Join(exitErr, fmt.Errorf("%s printed no report: %w", args[0], err))
	}
	return report, nil
}

// plugin returns the plugin's standard output, and saves its standard error.
func (t *trial) plugin(ctx context.Context, saveAs string, args ...string) ([]byte, error) {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program("kubectl-nodeobs"), args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	Expect(os.WriteFile(filepath.Join(t.dir(), saveAs+".log"), stderr.Bytes(), 0o644)).To(Succeed())
	if err != nil {
		lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
		err = fmt.Errorf("%s: %w: %s", args[0], err, lines[len(lines)-1])
	}
	return stdout, err
}
