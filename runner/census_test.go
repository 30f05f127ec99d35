package runner

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
)

// censusFiles returns the names of the census's files, such as "pods".
func (n *node) censusFiles() (names []string) {
	for _, f := range n.manifest().Files {
		if path.Dir(f.Path) == "census" {
			names = append(names, strings.TrimSuffix(path.Base(f.Path), ".json"))
		}
	}
	return names
}

func (n *node) readCensus(kind *artifact.Kind, into census.File) {
	n.t.Helper()
	n.Expect(census.Read(must(os.ReadFile(n.file(kind.Pattern))), into)).To(Succeed())
}

func TestACensusByNameNeedsNoProfiling(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Profiles: onlyCensus})
	n.allow(time.Minute, artifact.CensusWorkloads.Name)
	n.assignment.Cluster = &v1alpha2.ClusterFacts{Roles: []string{"worker"}}
	kubelet, crio := n.startKubelet(daemonConfig{Off: 405}), n.startCRIO(daemonConfig{Off: 404})

	answer := n.run()

	n.expectFaults(slices.Concat(answer.Failures, answer.Warnings))
	n.Expect(n.censusFiles()).To(ConsistOf("pods", "processes", "tables", "filesystems", "logs", "workloads", "cluster"))
	n.Expect(answer.Collected).To(Equal(7))
	var processes census.Processes
	n.readCensus(artifact.CensusProcesses, &processes)
	n.Expect(processes.Daemons).To(HaveExactElements(
		And(HaveField("Name", artifact.Kubelet), HaveField("PID", kubelet.Process.Pid), HaveField("Lives", 1)),
		And(HaveField("Name", artifact.CRIO), HaveField("PID", crio.Process.Pid), HaveField("Lives", 1))))
}

func TestACensusByNameSaysWhatItLacks(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Profiles: onlyCensus})
	n.cgroups.Remove("/")

	answer := n.run()

	n.expectFaults(answer.Failures,
		fault(v1alpha2.ReasonEvidenceIncomplete, "", artifact.CensusPods.Name),
		fault(v1alpha2.ReasonTargetUnreachable, artifact.Kubelet, artifact.CensusWorkloads.Name))
	n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomePartial))
	n.Expect(n.censusFiles()).To(ConsistOf("processes", "tables", "filesystems", "logs"))
}

func TestAStoppedCensusKeepsWhatItSaw(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Profiles: onlyCensus, Duration: seconds(600)})
	n.startKubelet(daemonConfig{})
	begun := n.awaitOpening(n.env.Host.Proc + "/diskstats")
	answer, stop := n.runInBackground()
	begun()
	stop()

	n.Expect(answer().Outcome()).To(Equal(v1alpha2.OutcomeCancelled))
	var file census.FileSystems
	n.readCensus(artifact.CensusFileSystems, &file)
	n.Expect(file.Seconds).To(BeNumerically("<", 600))
	n.Expect(file.FileSystems).To(HaveLen(1))
}

// awaitOpening returns a function that waits until the runner opens a file, which it then finds empty.
func (n *node) awaitOpening(name string) func() {
	n.Expect(syscall.Mkfifo(name, 0o600)).To(Succeed())
	return func() {
		writer := must(os.OpenFile(name, os.O_WRONLY, 0))
		n.Expect(errors.Join(os.Remove(name), writer.Close())).To(Succeed())
	}
}

func TestAnImpliedCensusNeverChangesTheOutcome(t *testing.T) {
	whole := []string{"pods", "processes", "tables", "filesystems", "workloads"}
	without := func(names ...string) []string {
		return slices.DeleteFunc(slices.Clone(whole), func(name string) bool { return slices.Contains(names, name) })
	}
	for name, test := range map[string]struct {
		kubelet daemonConfig
		arrange func(*node)
		files   []string
	}{
		"when it is whole":                {files: whole},
		"when the kubelet's pods hang":    {kubelet: daemonConfig{Hangs: "/pods"}, files: without("workloads")},
		"when the kubelet sends nonsense": {kubelet: daemonConfig{Garbage: "/pods"}, files: without("workloads")},
		"with no cgroups and no mounts": {files: without("pods", "filesystems"), arrange: func(n *node) {
			n.cgroups.Remove("/")
			n.Expect(os.Remove(n.env.Host.Proc + "/1/mountinfo")).To(Succeed())
		}},
		"when it would take the profiles' room": {
			kubelet: daemonConfig{Pods: fmt.Sprintf(`{"metadata": {"name": %q}}`, strings.Repeat("x", 100_000))}, files: without("workloads"),
			arrange: func(n *node) { n.assignment.Storage.HostPath.MaxSize = new(resource.MustParse("1Mi")) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, v1alpha2.RunSpec{Targets: onlyKubelet})
			n.assignment.Cluster = &v1alpha2.ClusterFacts{}
			n.startKubelet(test.kubelet)
			if slices.Contains(test.files, "workloads") {
				n.allow(time.Minute, artifact.CensusWorkloads.Name)
			}
			if test.arrange != nil {
				test.arrange(n)
			}

			answer := n.run()

			n.expectFaults(slices.Concat(answer.Failures, answer.Warnings))
			n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomeSucceeded))
			n.Expect(answer.Collected).To(Equal(3))
			n.Expect(n.censusFiles()).To(ConsistOf(test.files))
		})
	}
	t.Run("when it is all that there is", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Targets: onlyKubelet, Duration: seconds(3600)})
		n.env.tuning.timeouts.Implied = collect.DefaultTimeouts().Implied
		answer := n.run()
		n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomeFailed))
		n.Expect(answer.Collected).To(BeZero())
		n.Expect(n.censusFiles()).To(ConsistOf(without("workloads")))
		var pods census.Pods
		n.readCensus(artifact.CensusPods, &pods)
		n.Expect(pods.Seconds).To(And(BeNumerically(">=", 5), BeNumerically("<", 60)), "It lasts long enough for the rules, and not for the whole duration.")
	})
}
