//go:build bench

package bench_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/procfs"

	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// measureKubelet has the plugin divide a kubelet's CPU profile into subsystems.
func measureKubelet(ctx context.Context, packed []byte) analysis.Measure {
	GinkgoHelper()
	dir := bundletest.Fleet(bundletest.Files{"kubelet-cpu.pprof": packed}).Write(GinkgoTB())
	var report diagnosis.Report
	Expect(json.Unmarshal([]byte(execute(exec.CommandContext(ctx, program("kubectl-nodeobs"), "report", dir, "--output=json"))), &report)).To(Succeed())
	measure, found := report.Nodes[0].Measure(analysis.Source{Daemon: artifact.Kubelet, Kind: analysis.CPU})
	Expect(found).To(BeTrue(), "%+v", report.Missing)
	return measure
}

// clocks reads the CPU time of a node's lasting processes over and over, as only the runner decides when its window opens.
type clocks struct {
	stop     func()
	readings []clockReading
}

type clockReading struct {
	at     time.Time
	byName map[string]float64
}

func watchClocks(ctx context.Context, node *cluster.Node) *clocks {
	GinkgoHelper()
	proc, err := procfs.NewFS(node.Path("/proc"))
	Expect(err).NotTo(HaveOccurred())
	processes, err := proc.AllProcs()
	Expect(err).NotTo(HaveOccurred())
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	c := &clocks{stop: func() { cancel(); <-done }}
	read := func() {
		reading := clockReading{time.Now(), map[string]float64{}}
		for _, p := range processes {
			if stat, err := p.Stat(); err == nil { // It may have ended.
				reading.byName[stat.Comm] += stat.CPUTime()
			}
		}
		c.readings = append(c.readings, reading)
	}
	read()
	go func() {
		defer close(done)
		for ; ctx.Err() == nil; read() {
			time.Sleep(100 * time.Millisecond) // This is the measurement.
		}
	}()
	return c
}

// between ends the watch, and returns the CPU seconds by name between the readings that are nearest to two times.
func (c *clocks) between(from, to time.Time) map[string]float64 {
	c.stop()
	nearest := func(t time.Time) map[string]float64 {
		return slices.MinFunc(c.readings, func(a, b clockReading) int { return int(a.at.Sub(t).Abs() - b.at.Sub(t).Abs()) }).byName
	}
	before, used := nearest(from), map[string]float64{}
	for name, seconds := range nearest(to) {
		used[name] = seconds - before[name]
	}
	return used
}

// Where a sample with no Go name is. In the first three, the process has no Go runtime yet, or has lost its memory.
const (
	inKernelAlone = "in exec or exit"
	inLoader      = "in the dynamic loader"
	inNsexec      = "in runc's C stages"
	inC           = "in other C code"
	unnamed       = "unnamed"
)

// naming is how many of a program's samples have a Go name, and where the others are.
type naming struct {
	total, named int64
	// inPod counts the samples that have a pod's label.
	inPod  int64
	others map[string]int64
}

// compilersSuffix is the only dot that a C function's name can have.
var compilersSuffix = regexp.MustCompile(`\.(part|isra|cold|constprop|lto_priv|localalias)\b`)

// namingOf also prints the commonest stacks with no Go name.
func namingOf(rounds []samplingRound, program string) naming {
	GinkgoHelper()
	n, stacks := naming{others: map[string]int64{}}, map[string]int64{}
	for _, round := range rounds {
		for _, sample := range round.node.Sample {
			// runc calls itself runc:[0:PARENT] and so on, on its way into a container.
			process := sample.Label[artifact.ProcessLabel][0]
			if name, _, _ := strings.Cut(process, ":["); name != program {
				continue
			}
			n.total += sample.Value[0]
			if len(sample.Label[artifact.PodLabel]) > 0 {
				n.inPod += sample.Value[0]
			}
			where := whereUnnamed(process, sample)
			if where == "" {
				n.named += sample.Value[0]
				continue
			}
			n.others[where] += sample.Value[0]
			for _, location := range sample.Location[max(0, len(sample.Location)-5):] {
				where += " < " + location.Line[0].Function.Name
			}
			stacks[where] += sample.Value[0]
		}
	}
	Expect(n.total).To(BeNumerically(">", 20), "%s has next to no samples.", program)
	for _, stack := range largestFirst(stacks)[:min(len(stacks), 15)] {
		GinkgoWriter.Printf("%s: %d %s\n", program, stacks[stack], stack)
	}
	return n
}

// whereUnnamed returns nothing for a sample that has a Go function's name.
func whereUnnamed(process string, sample *profile.Sample) string {
	user := slices.DeleteFunc(slices.Clone(sample.Location), func(l *profile.Location) bool { return l.Mapping.File == artifact.KernelMapping })
	isGo := func(l *profile.Location) bool {
		name := l.Line[0].Function.Name
		return !strings.HasPrefix(name, "[") && strings.Contains(name, ".") && !compilersSuffix.MatchString(name)
	}
	switch {
	case slices.ContainsFunc(user, isGo):
		return ""
	case len(user) == 0:
		return inKernelAlone
	case strings.HasPrefix(path.Base(user[0].Mapping.File), "ld-"):
		return inLoader
	case process == "runc:[0:PARENT]" || process == "runc:[1:CHILD]":
		return inNsexec
	case strings.Contains(user[0].Mapping.File, ".so") || !strings.HasPrefix(user[0].Line[0].Function.Name, "["):
		return inC
	default:
		return unnamed
	}
}

func (n naming) outsideGo() int64 {
	return n.others[inKernelAlone] + n.others[inLoader] + n.others[inNsexec]
}

func (n naming) percent(of int64) float64 { return 100 * float64(n.named) / float64(of) }

func (n naming) String() string {
	text := fmt.Sprintf("%d of %d", n.named, n.total)
	for _, where := range largestFirst(n.others) {
		text += fmt.Sprintf("; %d %s", n.others[where], where)
	}
	return text
}

// perfsCeiling is the share of perf's samples of runc that have any frame in runc's own program, Go or C.
// The others hold no address to which a Go name could be given.
func perfsCeiling(rounds []samplingRound) figure {
	GinkgoHelper()
	ofRunc, inProgram := regexp.MustCompile(`^runc(:\[\S+)? `), regexp.MustCompile(`(?m)\(\S*/runc( \(deleted\))?\)$`)
	var total, nameable int
	for _, round := range rounds {
		for sample := range strings.SplitSeq(round.perfStacks, "\n\n") {
			if !ofRunc.MatchString(sample) {
				continue
			}
			if total++; inProgram.MatchString(sample) {
				nameable++
			}
		}
	}
	Expect(nameable).To(BeNumerically(">", 20), "perf has next to no samples in runc.")
	return figure{
		What: "perf's samples of runc that have any frame in its program", Value: 100 * float64(nameable) / float64(total), Unit: "%",
		Detail: fmt.Sprintf("%d of %d", nameable, total),
	}
}
