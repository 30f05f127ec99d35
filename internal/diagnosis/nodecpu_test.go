package diagnosis

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

const nodeCPUFile = "node-cpu.pprof"

func (s *scene) samples(cores fake.Values) { s.files[nodeCPUFile] = fake.NodeCPU(30, cores) }

// shim gives a pod a shim, which uses so many cores itself and in its children.
func (s *scene) shim(pod string, own, children float64) {
	s.process(census.Process{Name: "containerd-shim", Role: census.RoleShim, CPUSeconds: 10 * own, ChildCPUSeconds: 10 * children, Command: &census.Command{ForPodUID: pod}})
}

func expectEvidence(t *testing.T, c Cause, want ...string) {
	t.Helper()
	for _, says := range want {
		if !slices.ContainsFunc(c.Evidence, func(e Evidence) bool { return e.Says == says }) {
			t.Errorf("%s does not say %q: %+v", c.Kind, says, c.Evidence)
		}
	}
}

func TestTheNodesCPUAddsToACauseAndChangesNothingElse(t *testing.T) {
	files := fake.FilesOf(t, fake.Probed, "node-2")
	with := analyze(t, fake.Fleet(files).Write(t))
	delete(files, nodeCPUFile)
	without := analyze(t, fake.Fleet(files).Write(t))
	expectCauses(t, with, "ProbeLoad Pod shop/checkout-7d8b7bf7cd-4hpht")
	expectEvidence(t, with.Causes[0], "the shims of this workload use 0.08 cores", "runc uses 0.46 cores, and about 92% of that is for this workload")
	if got, want := with.Causes[0].Brief(), without.Causes[0].Brief(); !reflect.DeepEqual(got, want) {
		t.Errorf("a report has %+v, and a status %+v", got, want)
	}
	if !slices.Contains(without.NotChecked, Unchecked{Rule: ShimLoad, Node: "n1", Why: "it lacks 5 s or more of NodeCPU", Lacking: true}) {
		t.Errorf("without the file, these were not checked: %+v", without.NotChecked)
	}
	for _, rule := range Rules {
		if rule.Family != "" && slices.ContainsFunc(rule.Needs, func(n Need) bool { return n.What == needsNodeCPU.What }) {
			t.Errorf("%s needs a file that the runner does not read", rule.Name)
		}
	}
}

func TestCausesCiteWhatIsSpentForTheirCulprit(t *testing.T) {
	for _, test := range []struct {
		name  string
		stage func(*scene)
		want  []string
	}{
		{"churn", func(s *scene) {
			s.copies("job", 6, func(cgroup *census.Pod, _ *census.Workload) { cgroup.Appeared, cgroup.Vanished = fake.Noon, sceneEnd })
			s.samples(fake.Values{
				"runc;main.main": 0.8, "runc:[2:INIT]@shop:job-1;main.init": 0.15, "runc:[2:INIT]@shop:web-1;main.init": 0.05,
				"bridge;github.com/containernetworking/cni/pkg/skel.PluginMain": 0.2, "containerd-shim;main.main": 0.1,
			})
		}, []string{"the daemons, their shims and their tools use 1.30 cores", "runc uses 1.00 cores, and about 75% of that is for this workload", "the CNI plugins use 0.20 cores"}},
		{"a crash loop", func(s *scene) {
			s.copies("api", 3, restarting(9, 2))
			s.samples(fake.Values{"runc;main.main": 0.16, "runc:[2:INIT]@shop:api-2;main.init": 0.04})
		}, []string{"runc uses 0.20 cores, and about 100% of that is for this workload"}},
		{"a flood of logs, on a runtime with profiling off", func(s *scene) {
			s.pod("cart", logging(500<<10))
			s.shim("cart", 0.2, 0)
			s.shim("web-1", 0.1, 0)
			s.files["containerd-cpu.pprof"] = fake.SampledCPU(30, fake.Values{"github.com/containerd/containerd/pkg/cri/io.redirectLogs": 0.3})
		}, []string{"the shims of this workload use 0.20 cores", "containerd uses 0.30 cores, 100% of it on container logs, by the kernel's samples"}},
		{"a hog", func(s *scene) {
			s.pods.Machine.IdleSeconds, s.pods.Node.CPUSeconds, s.kubelet().CPUWaitSeconds = 0, 40, 2
			s.pod("build", func(cgroup *census.Pod, _ *census.Workload) { cgroup.CPUSeconds = 30 })
			s.samples(fake.Values{"cc1@shop:build;[workload]": 2.4, "make@shop:build;[workload];k:copy_process": 0.6})
		}, []string{"the busiest process of shop/build is cc1, and 20% of the pod's time is in the kernel"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := healthyScene()
			test.stage(s)
			causes := diagnoseScenes(t, s).Causes
			if len(causes) != 1 {
				t.Fatalf("the causes are %+v", causes)
			}
			expectEvidence(t, causes[0], test.want...)
		})
	}
}

func TestShimLoad(t *testing.T) {
	execs := fake.Values{"runc;main.main": 0.8, "runc:[2:INIT]@shop:db;main.init": 0.2}
	idle := fake.Values{"kubelet;" + fake.PLEG: 0.04}
	for _, test := range []struct {
		name           string
		pod            func(*census.Pod, *census.Workload)
		shim, children float64
		samples        fake.Values
		says           string
	}{
		{"commands without end", nil, 0.1, 1, execs, "runc uses about 1.00 cores for shop/db, and its shim 0.10 cores. Something keeps starting commands"},
		{"a shim that spins", nil, 0.9, 0, idle, "its shim 0.90 cores. A shim passes on"},
		{"a shim with some work", nil, 0.3, 0, idle, ""},
		{"a command that takes long", nil, 0.01, 3, idle, ""},
		{"runc that another shim started", nil, 0.01, 0.2, execs, ""},
		{"a pod that starts", func(cgroup *census.Pod, _ *census.Workload) { cgroup.Appeared = fake.Noon }, 0.1, 1, execs, ""},
		{"a pod that came just before", young(0, ""), 0.1, 1, execs, ""},
		{"a pod that is deleted", func(_ *census.Pod, spec *census.Workload) { spec.StopBy = sceneEnd }, 0.1, 1, execs, ""},
		{"a pod that restarts once", restarting(1, 1), 0.1, 1, execs, ""},
		{"a pod of our own", func(_ *census.Pod, spec *census.Workload) { spec.Ours = true }, 0.1, 1, execs, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := healthyScene()
			s.pod("db", test.pod)
			s.shim("db", test.shim, test.children)
			s.samples(test.samples)
			report := diagnoseScenes(t, s)
			if expectCauses(t, report, ""); test.says == "" {
				expectFindings(t, report.Findings)
				return
			}
			expectFindings(t, report.Findings, "ShimLoad n1")
			expectText(t, report.Findings[0].Message, test.says)
		})
	}
}

func TestUnexplainedCPUSaysWhereTheRestWent(t *testing.T) {
	const mounts = "k8s.io/mount-utils.ListProcMounts;syscall.Syscall6;k:"
	for name, test := range map[string]struct {
		files      fake.Files
		want, says string
	}{
		"with no samples": {nil, "UnexplainedCPU n1", "only 0.050 cores. To see the rest, take the profile NodeCPU."},
		"in the kernel": {
			fake.Files{nodeCPUFile: fake.NodeCPU(30, fake.Values{
				"kubelet;" + fake.PLEG: 0.05, "kubelet;" + mounts + "show_mountinfo": 0.7, "kubelet;" + mounts + "seq_read": 0.2, "runc;" + mounts + "seq_read": 2,
			})},
			"UnexplainedCPU n1 volumes", "samples show 0.950 cores, and 100% of the rest is in volumes. The busiest function there is show_mountinfo [kernel], with 0.700 cores.",
		},
		"at another time": {
			fake.Files{nodeCPUFile: fake.NodeCPU(30, fake.Values{"kubelet;" + fake.PLEG: 0.05, "kubelet;" + mounts + "seq_read": 0.1})},
			"UnexplainedCPU n1", "samples show 0.150 cores, so most of the rest was used just outside their window",
		},
		"of a sampled profile": {fake.Files{"kubelet-cpu.pprof": fake.SampledCPU(30, fake.Values{fake.PLEG: 0.05})}, "UnexplainedCPU n1", "was sampled through the kernel"},
	} {
		t.Run(name, func(t *testing.T) {
			node := facts(func(p *artifact.Process, _ *artifact.Stall) { p.UserSeconds, p.SystemSeconds = 103, 77 })
			maps.Copy(node, test.files)
			report := analyze(t, fake.Fleet(node).Write(t))
			expectFindings(t, report.Findings, test.want)
			expectText(t, report.Findings[0].Message, test.says)
		})
	}
}

// A diagnosis takes NodeCPU unasked.
func TestSamplesThatFallShortDoNotLimitAVerdict(t *testing.T) {
	node := fake.Busy(0, 0)
	node[nodeCPUFile] = fake.NodeCPU(12, fake.Values{"kubelet;" + fake.PLEG: 0.05}, "7 samples were lost")
	report := analyze(t, fake.Fleet(node, fake.Busy(0, 0)).Write(t))
	if report.Verdict != Healthy || !slices.Contains(report.Notes, "The node's CPU profile is incomplete on n1. On n1, 7 samples were lost.") {
		t.Errorf("the verdict is %s, with the notes %q and the gaps %+v", report.Verdict, report.Notes, report.Missing)
	}
}

func TestTimeThatOwnProfilesMissDoesNotMakeASampledOneStandOut(t *testing.T) {
	// Each of these has a profile of 0.05 cores.
	using := func(cores float64) fake.Files {
		return facts(func(p *artifact.Process, _ *artifact.Stall) { p.UserSeconds += 30 * cores })
	}
	sampled := fake.Files{"kubelet-cpu.pprof": fake.SampledCPU(30, fake.Values{fake.PLEG: 0.2})}
	overTime := func(days ...fake.Files) *Trend {
		var nodes [][]fake.Files
		for _, day := range days {
			nodes = append(nodes, []fake.Files{day})
		}
		trend, err := DiagnoseTrend(t.Context(), "nightly", daily(t, nodes...), Rules)
		must(t, err)
		return trend
	}
	expectFindings(t, analyze(t, fake.Fleet(sampled, using(0.18), using(0.18)).Write(t)).Findings)
	expectFindings(t, overTime(using(0.18), sampled, using(0.18)).Findings)

	outliers, spikes := analyze(t, fake.Fleet(sampled, using(0.05), using(0.05)).Write(t)).Findings, overTime(using(0.05), sampled, using(0.05)).Findings
	expectFindings(t, outliers, "CPUOutlier n1 PLEG")
	expectFindings(t, spikes, "Spike n1 PLEG")
	expectText(t, outliers[0].Message, "excess is in PLEG. The profile was sampled through the kernel.")
	expectText(t, spikes[0].Message, "The profile was sampled through the kernel.")

	own := func(cores float64) fake.Files { return fake.KubeletCPU(fake.Values{fake.PLEG: cores}) }
	alike := func(cores float64) fake.Files {
		return fake.Files{"kubelet-cpu.pprof": fake.SampledCPU(30, fake.Values{fake.PLEG: cores})}
	}
	expectFindings(t, overTime(own(0.2), own(0.201), alike(0.3), alike(0.301)).Findings)
	expectFindings(t, overTime(alike(0.2), alike(0.25), own(0.2), alike(0.3), alike(0.35)).Findings, "Growing n1 PLEG")
}
