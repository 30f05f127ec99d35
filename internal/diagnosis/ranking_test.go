package diagnosis

import (
	"slices"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

func floodedScene(pod, owner string) *scene {
	s := healthyScene()
	s.pod(pod, func(cgroup *census.Pod, spec *census.Workload) { logging(14<<20)(cgroup, spec); spec.Owner = owner })
	return s
}

func TestTheSameCauseOnManyNodesIsOneEntry(t *testing.T) {
	report := diagnoseScenes(t, floodedScene("cart-a", "Deployment/cart"), healthyScene(), floodedScene("cart-b", "Deployment/cart"), floodedScene("mail", ""))
	expectCauses(t, report, "LogFlood Pod shop/cart-a; LogFlood Pod shop/mail")
	if nodes := report.Causes[0].Nodes(); !slices.Equal(nodes, []string{"n1", "n3"}) {
		t.Errorf("the first cause is on %q", nodes)
	}
}

func TestACauseThatOnlyAPeerHasComesLast(t *testing.T) {
	report := &Report{Causes: []Cause{
		{Kind: DeadMount, Node: "peer"},
		{Kind: LogFlood, Node: "peer", OtherNodes: []string{"asked"}},
		{Kind: Zombies, Node: "asked"},
	}}
	report.PutPeersLast([]string{"peer"})
	var got []FindingKind
	for _, cause := range report.Causes {
		got = append(got, cause.Kind)
	}
	if want := []FindingKind{LogFlood, Zombies, DeadMount}; !slices.Equal(got, want) {
		t.Errorf("the causes are %v, want %v", got, want)
	}
}

func TestTheNodeThatATriggerFiredForComesFirst(t *testing.T) {
	peer := healthyScene()
	peer.mount(census.FileSystem{Path: "/mnt/a", Type: "fuse", Hung: true})
	report := diagnoseScenes(t, peer, floodedScene("cart", ""))
	expectCauses(t, report, "DeadMount Mount /mnt/a; LogFlood Pod shop/cart")

	run := open(t, report.Dir)
	run.Trigger = artifact.Trigger{Name: "sick", Node: "n2"}
	report, err := Diagnose(t.Context(), run, Rules)
	must(t, err)
	expectCauses(t, report, "LogFlood Pod shop/cart; DeadMount Mount /mnt/a")
}

func TestUnrelatedFaultsOnOneNodeAreBothNamedTheDeepestFirst(t *testing.T) {
	s := floodedScene("cart", "")
	s.process(census.Process{Name: "cron", Zombies: census.Level{Now: 900}})
	s.mount(census.FileSystem{Path: "/mnt/a", Type: "fuse", Hung: true})
	expectCauses(t, diagnoseScenes(t, s), "DeadMount Mount /mnt/a; LogFlood Pod shop/cart; Zombies Process cron")
}

func TestACauseExplainsShallowerCausesAndKeepsItsFindings(t *testing.T) {
	s := healthyScene()
	s.mount(census.FileSystem{Path: "/mnt/a", Type: "fuse", Hung: true})
	s.tool(runtimePID, 30, census.Command{Program: "/usr/bin/runc", Args: []string{"create"}})
	s.waits("CreateContainer")
	report := diagnoseScenes(t, s)
	expectCauses(t, report, "DeadMount Mount /mnt/a")
	expectFindings(t, report.Findings, "WaitingOnRuntime n1 gRPC")
	if got, want := report.Causes[0].Explains, []FindingKind{StuckTool, RuntimeUnanswered, WaitingOnRuntime}; !slices.Equal(got, want) {
		t.Errorf("it explains %v, want %v", got, want)
	}
}

func TestTheRunnerFindsWhatTheReportDoes(t *testing.T) {
	report := diagnoseScenes(t, floodedScene("cart", ""))
	onNode := CausesOn(open(t, report.Dir).Nodes[0], Rules)
	if len(onNode) != 1 || onNode[0].Brief() != report.Causes[0].Brief() {
		t.Errorf("the runner finds %+v, and the report %+v", onNode, report.Causes)
	}
}

func TestIgnoringAKind(t *testing.T) {
	rules, err := Without(Rules, []string{" logflood"})
	must(t, err)
	report, err := Diagnose(t.Context(), open(t, diagnoseScenes(t, floodedScene("cart", "")).Dir), rules)
	must(t, err)
	expectCauses(t, report, "")
	if _, err := Without(Rules, []string{"LogFlod"}); err == nil || !strings.Contains(err.Error(), "LogFlood") {
		t.Errorf("a misspelt kind gives %v, want a list of the kinds", err)
	}
}

func TestANameStaysOneWordInARemedy(t *testing.T) {
	s := healthyScene()
	s.mount(census.FileSystem{Path: "/mnt/a b; reboot\n", Type: "fuse", Hung: true})
	expectText(t, diagnoseScenes(t, s).Causes[0].Remedy, "umount -f -l '/mnt/a b; reboot?'")
}

func TestABadCensusIsNamedAndTheOtherRulesStillRun(t *testing.T) {
	file := artifact.CensusProcesses.Pattern
	for says, spoil := range map[string]func(fake.Files){
		"cut short":                  func(files fake.Files) { files[file] = files[file][:len(files[file])/2] },
		"census format 7":            func(files fake.Files) { files[file] = []byte(`{"processes": {"new": "shape"}, "formatVersion": 7}`) },
		"has no formatVersion":       func(files fake.Files) { files[file] = []byte(`{}`) },
		"over the limit of 2500000 ": func(files fake.Files) { files[file] = []byte(`{"processes":[` + strings.Repeat("{},", 2_000_000)) },
		"The census lacks " + file:   func(files fake.Files) { delete(files, file) },
	} {
		t.Run(says, func(t *testing.T) {
			files := floodedScene("cart", "").encode(t)
			spoil(files)
			run := fake.Fleet(files)
			run.EditManifest = func(m *artifact.Manifest) { m.Request.Profiles = append(m.Request.Profiles, "Census") }
			report := analyze(t, run.Write(t))
			expectCauses(t, report, "LogFlood Pod shop/cart")
			if len(report.Missing) != 1 {
				t.Fatalf("missing is %+v", report.Missing)
			}
			expectText(t, report.Missing[0].Message, says)
			expectCoverage(t, report.Coverage, Zombies, "", "n1: it lacks the census of processes")
		})
	}
}

func TestAnIncompleteCensusClearsNoNode(t *testing.T) {
	s := healthyScene()
	if report := diagnoseScenes(t, s); report.Verdict != Healthy {
		t.Fatalf("with a whole census the verdict is %s: %+v", report.Verdict, report.Missing)
	}
	s.processes.Incomplete = []string{"there are more processes than are listed"}
	if report := diagnoseScenes(t, s); report.Verdict != NoVerdict {
		t.Errorf("the verdict is %s", report.Verdict)
	}
}

func TestProcessesThatAreEachOthersParentsEndTheWalk(t *testing.T) {
	s := healthyScene()
	first := s.process(census.Process{Parent: 1004, Name: "conmon", Role: census.RoleShim, State: "T", StateHeld: true})
	s.process(census.Process{Parent: first, Name: "child"})
	expectCauses(t, diagnoseScenes(t, s), "ShimStopped Process conmon")
}

func TestWhatIsHarmlessToTheNodeHidesNoHang(t *testing.T) {
	const hang = "RuntimeUnanswered Daemon containerd"
	runScenes(t, []sceneTest{
		{"a pod's full volume", func(s *scene) {
			s.waits("RunPodSandbox")
			s.mount(census.FileSystem{Path: "/data", PodUID: "web-1", Bytes: census.Level{Now: 99, Limit: 100}})
		}, hang + "; DiskFull Pod shop/web-1", ""},
		{"a mount that fails at once", func(s *scene) {
			s.waits("RunPodSandbox")
			s.mount(census.FileSystem{Path: "/mnt/old", Type: "fuse", Error: "transport endpoint is not connected"})
		}, hang + "; DeadMount Mount /mnt/old", ""},
		{"logs that cost the runtime nothing", func(s *scene) {
			s.waits("RunPodSandbox")
			s.pod("cart", logging(3<<20))
		}, "LogFlood Pod shop/cart; " + hang, ""},
	})
}

func TestAStatusKeepsAContainedCauseLast(t *testing.T) {
	causes := CausesInStatus([]v1alpha2.Cause{{Kind: string(RuntimeUnanswered), Node: "a"}, {Kind: string(DiskFull), Node: "a"}})
	if causes[0].Kind != RuntimeUnanswered {
		t.Errorf("the causes are %+v", causes)
	}
}

func TestANodeThatIsUnwellWithNoCulpritIsNotHealthy(t *testing.T) {
	for name, stage := range map[FindingKind]func(*scene){
		BadCondition: func(s *scene) {
			s.cluster.Conditions = []v1alpha2.NodeCondition{{Type: "DiskPressure", Status: "True"}}
		},
		CPUHog: func(s *scene) {
			s.pods.Machine.IdleSeconds, s.pods.Node.CPUSeconds, s.kubelet().CPUWaitSeconds = 0, 40, 2
			for _, name := range []string{"render", "encode", "train"} {
				s.pod(name, func(cgroup *census.Pod, _ *census.Workload) { cgroup.CPUSeconds = 10 })
			}
		},
		Leak: func(s *scene) {
			s.table(census.Tasks, census.Level{Now: 7000, Limit: 4e6}, census.Holder{PodUID: "web-1", Count: census.Level{Now: 6000}})
		},
	} {
		s := healthyScene()
		stage(s)
		if report := diagnoseScenes(t, s); report.Verdict != SymptomsOnly || report.Findings[0].Kind != name {
			t.Errorf("the verdict is %s, with the findings %+v, want %s", report.Verdict, report.Findings, name)
		}
	}
}
