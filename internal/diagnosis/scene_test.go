package diagnosis

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// scene is a node whose census and other files a test writes by hand. It covers what cannot
// be staged on a real node, and the near misses that must not count.
type scene struct {
	pods        census.Pods
	processes   census.Processes
	tables      census.Tables
	fileSystems census.FileSystems
	logs        census.Logs
	workloads   census.Workloads
	cluster     census.Cluster
	// counters are how much the kubelet's series grow in the window.
	counters map[string]float64
	// steady are its series that stay as they are.
	steady map[string]float64
	// dumps are the same all three times.
	dumps map[artifact.Daemon]string
	files fake.Files
	// lacks are the files to leave out.
	lacks []string
}

const kubeletPID, runtimePID = 100, 90

var sceneEnd = fake.Noon.Add(10 * time.Second)

// healthyScene is a node with 4 CPUs and 16 GiB, and 30 pods that each use a little.
func healthyScene() *scene {
	s := &scene{
		pods: census.Pods{CgroupVersion: 2, Node: census.Usage{CPUSeconds: 10},
			Machine: census.Machine{CPUs: 4, IdleSeconds: 30, Memory: census.Level{Now: 6 << 30, Limit: 16 << 30}}},
		processes: census.Processes{
			Daemons: []census.Daemon{{Name: artifact.Kubelet, PID: kubeletPID, Lives: 1}, {Name: artifact.Containerd, PID: runtimePID, Lives: 1}},
			Processes: []census.Process{
				{PID: 1, Name: "systemd", State: "S", AgeSeconds: 9e4},
				{PID: runtimePID, Parent: 1, Name: "containerd", State: "S", AgeSeconds: 9e4, Role: census.RoleDaemon, CPUSeconds: 0.3},
				{PID: kubeletPID, Parent: 1, Name: "kubelet", State: "S", AgeSeconds: 9e4, Role: census.RoleDaemon, CPUSeconds: 0.4},
			},
		},
		fileSystems: census.FileSystems{FileSystems: []census.FileSystem{{
			Path: "/", Type: "xfs", Source: "/dev/sda1", Holds: []string{"/var/lib/kubelet"}, Device: &census.Device{Name: "sda1", Operations: 300, WaitSeconds: 0.3, BusySeconds: 0.2},
			Bytes: census.Level{Now: 60 << 30, Limit: 100 << 30}, Inodes: census.Level{Now: 1e5, Limit: 1e7},
		}}},
		steady:   map[string]float64{},
		counters: map[string]float64{evidence.MetricRelist + "_count": 10, evidence.MetricRelist + "_sum": 0.05},
		dumps:    map[artifact.Daemon]string{artifact.Kubelet: fake.Dump(1, 1, "select", "main.main")},
		files:    fake.Files{},
	}
	s.calls("list_podsandbox", 20, 0)
	for i := range 30 {
		s.pod(fmt.Sprintf("web-%d", i), func(cgroup *census.Pod, spec *census.Workload) {
			cgroup.CPUSeconds, cgroup.CPURequest, cgroup.Memory.Now, spec.Containers[0].MemoryRequest = 0.3, 0.05, 100<<20, 128<<20
		})
	}
	return s
}

// pod adds a running pod to the namespace shop, whose UID is its name and whose one container is app.
func (s *scene) pod(name string, edit func(*census.Pod, *census.Workload)) {
	cgroup := census.Pod{UID: name, Namespace: "shop", Name: name, Usage: census.Usage{Tasks: census.Level{Now: 2}}, Containers: []census.Container{{ID: "c", Name: "app"}}}
	spec := census.Workload{UID: name, Namespace: "shop", Name: name, Phase: "Running", HasSandbox: new(true), Arrived: fake.Noon.Add(-time.Hour),
		Containers: []census.WorkloadContainer{{Name: "app", Image: "app:1", Running: true}}}
	if edit != nil {
		edit(&cgroup, &spec)
	}
	s.pods.Pods, s.workloads.Pods = append(s.pods.Pods, cgroup), append(s.workloads.Pods, spec)
}

// copies adds pods that are named STEM-0, STEM-1 and so on.
func (s *scene) copies(stem string, count int, edit func(*census.Pod, *census.Workload)) {
	for i := range count {
		s.pod(fmt.Sprintf("%s-%d", stem, i), edit)
	}
}

// process adds one that sleeps and is a minute old, unless it says otherwise, and returns its PID.
func (s *scene) process(p census.Process) int {
	p.PID, p.Parent, p.State, p.AgeSeconds = 1000+len(s.processes.Processes), cmp.Or(p.Parent, 1), cmp.Or(p.State, "S"), cmp.Or(p.AgeSeconds, 60)
	s.processes.Processes = append(s.processes.Processes, p)
	return p.PID
}

func (s *scene) tool(parent int, age float64, command census.Command) int {
	return s.process(census.Process{Parent: parent, AgeSeconds: age, Name: path.Base(command.Program), Role: census.RoleTool, Command: &command})
}

func (s *scene) runtime() *census.Process { return &s.processes.Processes[1] }
func (s *scene) kubelet() *census.Process { return &s.processes.Processes[2] }
func (s *scene) disk() *census.FileSystem { return &s.fileSystems.FileSystems[0] }

func (s *scene) mount(fs census.FileSystem) {
	s.fileSystems.FileSystems = append(s.fileSystems.FileSystems, fs)
}

func (s *scene) table(name census.TableName, used census.Level, holders ...census.Holder) {
	s.tables.Tables = append(s.tables.Tables, census.Table{Name: name, Used: used, Setting: "the.setting", Holders: holders})
}

func (s *scene) calls(operation string, count, failed float64) {
	label := fmt.Sprintf("{operation_type=%q}", operation)
	s.counters[evidence.MetricRuntime+"_count"+label], s.counters[evidence.MetricRuntime+"_sum"+label] = count, count/100
	s.counters["kubelet_runtime_operations_errors_total"+label] = failed
}

// waits has a goroutine of the kubelet's stay in a CRI call.
func (s *scene) waits(method string) {
	s.dumps[artifact.Kubelet] += fake.Dump(2+len(s.dumps[artifact.Kubelet]), 1, "select", "main.work;k8s.io/cri-client/pkg.(*remoteRuntimeService)."+method+";google.golang.org/grpc.Invoke")
}

func (s *scene) profile(daemon artifact.Daemon, cores fake.Values) {
	s.files[artifact.ProfileFile(daemon, "cpu")] = fake.CPU(30, cores)
}

func (s *scene) blocked(pid int, function string) {
	for n := 1; n <= artifact.DumpsPerDaemon; n++ {
		s.files[artifact.BlockedTasksFile(n)] = fmt.Appendf(nil, "# then: 1 of 9 tasks.\n\n## pid %d tid %[1]d \"task\" waits in %s\n[<0>] stack\n", pid, function)
	}
}

func (s *scene) event(pod, reason, message string) {
	s.cluster.Events = append(s.cluster.Events, v1alpha2.NodeEvent{Namespace: "shop", Pod: pod, Reason: reason, Message: message, Last: metav1.NewTime(fake.Noon)})
}

// relayed leaves only what the kubelet and the API server tell.
func (s *scene) relayed() {
	s.lacks = []string{artifact.CensusPods.Pattern, artifact.CensusProcesses.Pattern, artifact.CensusTables.Pattern, artifact.CensusFileSystems.Pattern, artifact.CensusLogs.Pattern}
}

func (s *scene) encode(t testing.TB) fake.Files {
	t.Helper()
	files := maps.Clone(s.files)
	for kind, file := range map[*artifact.Kind]census.File{
		artifact.CensusPods: &s.pods, artifact.CensusProcesses: &s.processes, artifact.CensusTables: &s.tables, artifact.CensusFileSystems: &s.fileSystems,
		artifact.CensusLogs: &s.logs, artifact.CensusWorkloads: &s.workloads, artifact.CensusCluster: &s.cluster,
	} {
		head := file.Head()
		head.Seconds = cmp.Or(head.Seconds, 10)
		head.From, head.To = fake.Noon, sceneEnd
		var encoded bytes.Buffer
		must(t, census.Write(&encoded, file))
		files[kind.Pattern] = encoded.Bytes()
	}
	for times, moment := range []artifact.Moment{artifact.Before, artifact.After} {
		values := map[string]float64{evidence.MetricPods: float64(len(s.pods.Pods))}
		maps.Copy(values, s.steady)
		for series, growth := range s.counters {
			values[series] = growth * float64(times+1)
		}
		var text []byte
		for _, series := range slices.Sorted(maps.Keys(values)) {
			text = fmt.Appendf(text, "%s %g\n", series, values[series])
		}
		files[artifact.MetricsFile(moment)] = text
	}
	for daemon, dump := range s.dumps {
		for n := 1; n <= artifact.DumpsPerDaemon; n++ {
			files[artifact.StacksFile(daemon, n)] = []byte(dump)
		}
	}
	for _, name := range s.lacks {
		delete(files, name)
	}
	return files
}

func diagnoseScenes(t testing.TB, scenes ...*scene) *Report {
	t.Helper()
	var nodes []fake.Files
	for _, s := range scenes {
		nodes = append(nodes, s.encode(t))
	}
	run := fake.Fleet(nodes...)
	run.EditManifest = func(m *artifact.Manifest) {
		m.Versions.Runtime = "containerd://2.1.0"
		for i, file := range m.Files {
			if file.Taken.From.After(sceneEnd) {
				m.Files[i].Taken = artifact.Interval{From: sceneEnd, To: sceneEnd}
			}
		}
	}
	return analyze(t, run.Write(t))
}

// sceneTest changes a healthy scene. want has each cause as "KIND CULPRIT-KIND CULPRIT", joined by "; ", and says is part of the first one's message.
type sceneTest struct {
	name       string
	stage      func(*scene)
	want, says string
}

func runScenes(t *testing.T, tests []sceneTest) {
	t.Helper()
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := healthyScene()
			test.stage(s)
			report := diagnoseScenes(t, s)
			expectCauses(t, report, test.want)
			if test.want != "" {
				expectText(t, report.Causes[0].Message, test.says)
			}
		})
	}
}

func expectCauses(t *testing.T, report *Report, want string) {
	t.Helper()
	var got []string
	for _, c := range report.Causes {
		got = append(got, fmt.Sprintf("%s %s %s", c.Kind, c.Culprit.Kind, c.Culprit))
		if c.Remedy == "" || len(c.Evidence) == 0 {
			t.Errorf("%+v lacks a remedy or evidence", c)
		}
		for _, e := range c.Evidence {
			if _, err := os.Stat(filepath.Join(report.Dir, e.File)); err != nil {
				t.Errorf("%s cites a file that is not there: %v", c.Kind, err)
			}
		}
	}
	if strings.Join(got, "; ") != want || (report.Verdict == CauseFound) != (want != "") {
		t.Fatalf("the verdict is %s, with the causes %q, want %q\n%+v", report.Verdict, got, want, report.Causes)
	}
}
