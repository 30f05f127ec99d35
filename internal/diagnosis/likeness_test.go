package diagnosis

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

// sortOfNode describes a node. An empty kubelet or role is unknown, and the role "none" is a Node with no such label.
type sortOfNode struct {
	kubelet, role string
	// load is both the kubelet's cores and the pressure on the CPU.
	load float64
}

func (s sortOfNode) files(t *testing.T) fake.Files {
	files := fake.KubeletCPU(fake.Values{fake.Stats: s.load})
	if s.kubelet != "" {
		for i, moment := range []artifact.Moment{artifact.Before, artifact.After} {
			stalled := &artifact.Stall{TotalMicroseconds: uint64(float64(i) * s.load * 30e6)}
			files[artifact.FactsFile(moment)] = fake.JSON(artifact.HostFacts{
				Time:     fake.Noon.Add(time.Duration(i) * 30 * time.Second),
				Daemons:  map[artifact.Daemon]artifact.Process{artifact.Kubelet: {PID: 7, Command: s.kubelet}},
				Pressure: map[string]artifact.Pressure{"cpu": {Some: stalled}},
			})
		}
	}
	if s.role != "" {
		var cluster census.Cluster
		if s.role != "none" {
			cluster.Roles = strings.Fields(s.role)
		}
		var encoded bytes.Buffer
		must(t, census.Write(&encoded, &cluster))
		files[artifact.CensusCluster.Pattern] = encoded.Bytes()
	}
	return files
}

func TestNodesAreComparedOnlyWithTheirLike(t *testing.T) {
	agent, server := sortOfNode{"k3s-agent", "", 0.05}, sortOfNode{"k3s-server", "", 0.3}
	worker := sortOfNode{"kubelet", "none", 0.05}
	for _, test := range []struct {
		name  string
		nodes []sortOfNode
		// outliers are of CPU and then of pressure. alone are the nodes that CPUOutlier lists as not checked.
		outliers, alone, message string
	}{
		{name: "a k3s server among agents", nodes: []sortOfNode{{"k3s-server", "", 0.6}, agent, agent}, alone: "n1"},
		{name: "a busy agent among busier servers", nodes: []sortOfNode{{"k3s-agent", "", 0.35}, agent, server, server, server}, outliers: "n1 n1", message: "7 times the other node (0.050 cores)"},
		{name: "a busy server", nodes: []sortOfNode{{"k3s-server", "", 0.96}, server, server, agent, agent, agent}, outliers: "n1 n1", message: "median of the 2 other nodes (0.300 cores)"},
		{name: "k3s in containers", nodes: []sortOfNode{{"k3s", "control-plane master", 0.6}, {"k3s", "none", 0.05}, {"k3s", "none", 0.05}}, alone: "n1"},
		{name: "a control plane that also takes pods", nodes: []sortOfNode{{"kubelet", "master worker", 0.6}, worker, worker}, alone: "n1"},
		{name: "workers with and without a label", nodes: []sortOfNode{{"kubelet", "worker gpu", 0.6}, worker}, outliers: "n1 n1"},
		{name: "a role that is unknown", nodes: []sortOfNode{{"kubelet", "", 0.6}, worker, worker}, outliers: "n1 n1"},
		{name: "a role that could be either", nodes: []sortOfNode{{"kubelet", "", 0.6}, worker, worker, {"kubelet", "control-plane", 0.6}}, alone: "n1 n4"},
		{name: "a relayed worker", nodes: []sortOfNode{{"", "none", 0.6}, {"k3s-agent", "none", 0.05}, {"k3s-server", "control-plane", 0.6}}, outliers: "n1", alone: "n3"},
		{name: "nothing is known of any", nodes: []sortOfNode{{load: 0.6}, {load: 0.05}}, outliers: "n1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var nodes []fake.Files
			for _, node := range test.nodes {
				nodes = append(nodes, node.files(t))
			}
			report, err := Diagnose(t.Context(), open(t, fake.Fleet(nodes...).Write(t)), []Rule{cpuOutlier, pressureOutlier})
			must(t, err)
			var outliers, alone []string
			for _, f := range report.Findings {
				outliers = append(outliers, f.Node)
			}
			for _, u := range report.NotChecked {
				if u.Rule == CPUOutlier {
					alone = append(alone, u.Node)
				}
			}
			if !slices.Equal(outliers, strings.Fields(test.outliers)) || !slices.Equal(alone, strings.Fields(test.alone)) {
				t.Fatalf("the outliers are %q and %q have no like, want %q and %q", outliers, alone, test.outliers, test.alone)
			}
			if test.outliers == "" {
				expectText(t, string(report.Verdict), string(Healthy))
				return
			}
			expectText(t, report.Findings[0].Message, test.message)
			// The flame graph's other side is the like nodes too.
			expectText(t, fmt.Sprintf("%.3f", report.Outliers[0].Base.Value), fmt.Sprintf("%.3f", test.nodes[1].load))
		})
	}
}

func TestMorePodsExplainMoreGoroutines(t *testing.T) {
	for goroutines, want := range map[float64]int{1300: 0, 4000: 1} {
		full, empty := healthyScene(), healthyScene()
		full.copies("tenant", 60, nil)
		full.files[artifact.ProfileFile(artifact.Containerd, "goroutine")] = fake.Goroutines(fake.Values{"main.wait": goroutines})
		empty.files[artifact.ProfileFile(artifact.Containerd, "goroutine")] = fake.Goroutines(fake.Values{"main.wait": 120})
		if findings := diagnoseScenes(t, full, empty).Findings; len(findings) != want {
			t.Errorf("with 60 more pods and %.0f goroutines, the findings are %+v, want %d", goroutines, findings, want)
		}
	}
}
