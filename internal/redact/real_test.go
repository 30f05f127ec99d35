package redact_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeobs/node-observability-operator/e2e/faults/saved"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/redact"
)

// spread has runs whose causes rest on a log, on an image's registry, on a socket's path, on pods' names and on the kernel's log.
var spread = []string{"cni-fails", "slow-registry", "stuck-driver", "pod-churn", "vm-node-oom"}

func TestAStagedFaultKeepsItsCauses(t *testing.T) {
	var ran []string
	for _, name := range []string{"faults.tar.zst", "vm.tar.zst"} {
		archive := must(os.Open("../diagnosis/testdata/" + name))
		defer archive.Close()
		for _, c := range must(saved.Read(archive)) {
			if !isFull() && !slices.Contains(spread, c.Name) {
				continue
			}
			ran = append(ran, c.Name)
			t.Run(c.Name, func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				if err := os.CopyFS(dir, must(c.RunFiles())); err != nil {
					t.Fatal(err)
				}
				checkRealRun(t, dir)
			})
		}
	}
	if len(ran) < len(spread) {
		t.Errorf("of %v, only %v are saved", spread, ran)
	}
}

// These have what the saved runs lack: run.json, peers, heap profiles, the runner's log and the whole node's CPU.
func TestADownloadKeepsItsCauses(t *testing.T) {
	for _, name := range []string{bundletest.Flooded, bundletest.Probed, bundletest.Frozen, bundletest.Loaded} {
		if isFull() || name == bundletest.Probed {
			t.Run(name, func(t *testing.T) { checkRealRun(t, bundletest.Real(t, name)) })
		}
	}
}

func checkRealRun(t *testing.T, dir string) {
	run := must(bundle.Open(dir))
	p := pack(t, dir, redact.Options{})
	before, after := must(diagnosis.Diagnose(t.Context(), run, diagnosis.Rules)), p.diagnose(t)
	if diff := cmp.Diff(conclusions(before), p.restorer().Replace(conclusions(after))); diff != "" || p.CausesDiffer {
		t.Errorf("The conclusions changed, and CausesDiffer is %t (-before +after):\n%s", p.CausesDiffer, diff)
	}

	names := namesIn(run)
	for file, content := range p.unpacked() {
		// One run has a pod called migrate, and every kubelet has this label.
		text := file + "\n" + strings.ReplaceAll(content, "{migrated=", "{")
		for _, name := range names {
			if found := around(text, name); found != "" && name != "vm" {
				t.Errorf("%s has %s: %q", file, name, found)
			}
		}
		if slices.Contains(names, "vm") && !strings.HasSuffix(file, ".pprof") && strings.Contains(text, "vm") {
			for line := range strings.Lines(text) {
				if strings.Contains(line, "vm") && vmAlone.MatchString(line) {
					t.Errorf("%s has the node's name: %.300q", file, line)
					break
				}
			}
		}
	}
}

// vmAlone matches the name of the dev cluster's VM, and not the kernel's total-vm or vm.overcommit_memory.
var vmAlone = regexp.MustCompile(`(?:^|[^\w.-])vm(?:$|[^\w.-]|\.\s)`)

// conclusions leaves out the evidence, which quotes logs to a length.
func conclusions(r *diagnosis.Report) string {
	var text strings.Builder
	fmt.Fprintln(&text, r.Verdict, r.Checked, len(r.NotChecked), len(r.Missing))
	for _, c := range r.Causes {
		fmt.Fprintf(&text, "%s on %v, %+v, explains %v, has %d facts\n%s\n%s\n", c.Kind, c.Nodes(), c.Culprit, c.Explains, len(c.Evidence), c.Message, c.Remedy)
	}
	for _, f := range r.Findings {
		fmt.Fprintln(&text, f.Kind, f.Node, f.Daemon)
	}
	return text.String()
}

// namesIn returns a run's nodes, its pods with their UIDs and addresses, and the cluster's ID.
func namesIn(run *bundle.Run) (names []string) {
	for _, node := range run.Nodes {
		if names = append(names, node.Name); node.Manifest != nil {
			names = append(names, node.Manifest.ClusterID)
		}
		c := analysis.Examine(node).Census
		if c == nil {
			continue
		}
		for _, pod := range c.AllPods {
			names = append(names, pod.Name, pod.UID, strings.ReplaceAll(pod.UID, "-", "_"))
			if pod.Namespace == "shop" {
				names = append(names, pod.Namespace)
			}
			if pod.Spec != nil {
				names = append(names, pod.Spec.IPs...)
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
