package runner

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/source"
)

var (
	onlyCensus = []v1alpha2.Profile{v1alpha2.ProfileCensus}
	// clueFile is of a kind that the runner hands to the rules.
	clueFile = artifact.KernelLogFile
)

// plantClue makes the node's only source one that saves a file, and its only rule one that
// blames the process that the file's first word names.
func (n *node) plantClue(content string) {
	n.env.tuning.sources = func(source.FindScript) []collect.Source {
		return []collect.Source{{
			Name: "clue", Phase: collect.During, AskedFor: func(*v1alpha2.Collection) bool { return true },
			Take: func(_ context.Context, w *collect.Work) error {
				return w.Save(clueFile, []byte(content), hostdir.Since(time.Now()))
			},
		}}
	}
	n.applyOnly(func(e *analysis.Examination) (result diagnosis.Result) {
		e.Folder.NewReader().Load(clueFile, bundle.MaxFileSize, func(data []byte) error {
			name, _, _ := strings.Cut(string(data), " ")
			result.Causes = []diagnosis.Cause{{Culprit: v1alpha2.Culprit{Kind: v1alpha2.CulpritProcess, Name: name}, Message: name + " did it."}}
			return nil
		})
		return result
	})
}

func (n *node) applyOnly(check diagnosis.OnNode) {
	n.env.tuning.rules = []diagnosis.Rule{{Name: "Planted", Family: diagnosis.Rules[0].Family, Check: check}}
	n.env.tuning.rulesTimeout = time.Minute
}

func (n *node) expectCulprit(answer protocol.Answer, name string) {
	n.t.Helper()
	n.Expect(answer.Causes).To(ConsistOf(And(HaveField("Kind", "Planted"), HaveField("Culprit.Name", name))))
}

func TestCausesComeFromTheNodesOwnFiles(t *testing.T) {
	for name, profiles := range map[string][]v1alpha2.Profile{"named": onlyCensus, "implied": nil} {
		t.Run("with a census that is "+name, func(t *testing.T) {
			n := newNode(t, v1alpha2.RunSpec{Profiles: profiles})
			n.plantClue("hog")
			first := n.run()
			n.expectCulprit(first, "hog")
			n.Expect(first.KnowsCensus).To(Equal(profiles != nil))

			n.plantClue("another")
			n.expectCulprit(n.run(), "hog") // A second runner repeats the answer.
		})
	}
	t.Run("as plain text", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Profiles: onlyCensus})
		n.plantClue("\x1b[2J\nhog")
		n.expectCulprit(n.run(), "[2J hog")
	})
	t.Run("after the upload", func(t *testing.T) {
		n := newBucketNode(t, v1alpha2.RunSpec{Profiles: onlyCensus})
		n.plantClue("hog")
		var uploaded []string
		blame := n.env.tuning.rules[0].Check.(diagnosis.OnNode)
		n.applyOnly(func(e *analysis.Examination) diagnosis.Result {
			uploaded = n.store.Keys(n.assignment.Folder())
			return blame(e)
		})
		n.expectCulprit(n.run(), "hog")
		n.Expect(uploaded).To(ContainElement(HaveSuffix(artifact.ManifestFile)))
	})
	t.Run("that only memory holds", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Profiles: onlyCensus})
		n.assignment.Storage.HostPath.MaxSize = new(resource.MustParse("1Mi"))
		n.plantClue("hog " + strings.Repeat("x", 1<<20))
		answer := n.run()
		n.expectCulprit(answer, "hog")
		n.Expect(answer.Failures).To(ContainElement(And(HaveField("Reason", v1alpha2.ReasonDiskFull), HaveField("Items", ConsistOf(clueFile)))))
		n.Expect(answer.Collected).To(BeZero())
		n.Expect(n.file(clueFile)).NotTo(BeAnExistingFile())
	})
	t.Run("when the host directory takes nothing", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Profiles: v1alpha2.DiagnosisProfiles()})
		n.env.MemoryDir = t.TempDir()
		n.write(n.env.StorageDir, "a file is in the way")
		n.plantClue("hog")
		answer := n.run()
		n.expectCulprit(answer, "hog")
		n.expectFaults(answer.Failures, fault(v1alpha2.ReasonWriteFailed, ""))
		n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomeFailed))
		n.Expect(os.ReadDir(n.env.MemoryDir)).To(BeEmpty())
	})
}

func TestTheRulesAreNotApplied(t *testing.T) {
	for name, arrange := range map[string]func(*node){
		"without a census":    func(n *node) { n.assignment.Collection.Profiles = onlyHeap },
		"on a user's machine": func(n *node) { n.assignment.Relay = &artifact.Relay{} },
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, v1alpha2.RunSpec{Profiles: onlyCensus})
			n.applyOnly(func(*analysis.Examination) diagnosis.Result {
				t.Error("a rule was applied")
				return diagnosis.Result{}
			})
			n.env.tuning.sources = func(source.FindScript) []collect.Source { return nil }
			arrange(n)
			n.run()
			n.manifest()
		})
	}
}

func TestTheRulesNeverCostTheAnswer(t *testing.T) {
	for logged, arrange := range map[string]func(n *node, answered <-chan struct{}){
		"panic: a bug": func(n *node, _ <-chan struct{}) {
			n.applyOnly(func(*analysis.Examination) diagnosis.Result { panic("a bug") })
		},
		"it took over": func(n *node, answered <-chan struct{}) {
			n.applyOnly(func(*analysis.Examination) diagnosis.Result { <-answered; return diagnosis.Result{} })
			n.env.tuning.rulesTimeout = 100 * time.Millisecond
		},
		"too large.*" + clueFile: func(n *node, _ <-chan struct{}) {
			n.plantClue("hog " + strings.Repeat("x", rulesMemory/2))
			n.env.tuning.rules = append(n.env.tuning.rules, diagnosis.Rule{
				Name: "ForWantOfAnother", Family: diagnosis.OwnFault, Check: diagnosis.OnNode(func(*analysis.Examination) diagnosis.Result {
					return diagnosis.Result{Causes: []diagnosis.Cause{{Culprit: v1alpha2.Culprit{Kind: v1alpha2.CulpritDaemon, Name: "kubelet"}}}}
				}),
			})
		},
	} {
		t.Run(logged, func(t *testing.T) {
			n, log, answered := newNode(t, v1alpha2.RunSpec{Profiles: onlyCensus, Targets: onlyKubelet}), gbytes.NewBuffer(), make(chan struct{})
			defer close(answered)
			n.startKubelet(daemonConfig{})
			n.env.Log = log
			n.plantClue("hog")
			arrange(n, answered)
			answer := n.run()
			n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomeSucceeded), fmt.Sprint(answer))
			n.Expect(slices.Concat(answer.Failures, answer.Warnings)).To(BeEmpty())
			n.Expect(answer.Causes).To(BeEmpty())
			n.Expect(log).To(gbytes.Say(logged))
		})
	}
}

func TestAStarvedRunnerGivesTheRulesLonger(t *testing.T) {
	r := runner{a: &protocol.Assignment{}, env: Environment{tuning: defaultTuning()}, began: time.Now()}
	r.a.Collection.Duration.Duration = 10 * time.Second
	for took, want := range map[time.Duration]time.Duration{time.Second: 5 * time.Second, 22 * time.Second: 17 * time.Second, time.Hour: 30 * time.Second} {
		if got := r.rulesTime(r.began.Add(took)); got != want {
			t.Errorf("after %s the rules get %s, want %s", took, got, want)
		}
	}
}
