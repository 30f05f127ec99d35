package diagnosis

import (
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

// unstarted is a pod that came five minutes ago, and does not run yet.
func unstarted(hasSandbox bool, image string) func(*census.Pod, *census.Workload) {
	return func(_ *census.Pod, spec *census.Workload) {
		spec.Phase, spec.HasSandbox, spec.Arrived = "Pending", &hasSandbox, fake.Noon.Add(-5*time.Minute)
		spec.Containers[0] = census.WorkloadContainer{Name: "app", Image: image, Waiting: "ContainerCreating"}
	}
}

func TestWhatTheDaemonsWaitOn(t *testing.T) {
	runc := func(args ...string) census.Command {
		return census.Command{Program: "/usr/bin/runc", Args: args, ForPodUID: "web-1"}
	}
	plugin := func(program string) census.Command {
		return census.Command{Program: program, CNI: "ADD", IsPlugin: strings.HasPrefix(program, "/opt/cni/"), ForPodUID: "web-1"}
	}
	shim := func(s *scene) int { return s.process(census.Process{Name: "containerd-shim", Role: census.RoleShim}) }
	pulling := func(s *scene, bytesPerSecond int64) {
		s.waits("PullImage")
		s.pod("queued", unstarted(true, "other.example/app:1"))
		s.pod("model", unstarted(true, "192.0.2.9:5000/model:1"))
		s.processes.Daemons[1].Servers = []census.Peer{{Address: "192.0.2.9:5000", Open: 1, Seen: 1, ReceivedBytes: 10 * bytesPerSecond}}
	}
	failing := func(s *scene, message string) {
		s.pod("new", unstarted(false, "app:1"))
		s.calls("run_podsandbox", 2, 2)
		s.event("new", "FailedCreatePodSandBox", message)
	}
	deleted := func(graceEnds time.Duration) func(*census.Pod, *census.Workload) {
		return func(_ *census.Pod, spec *census.Workload) { spec.StopBy = fake.Noon.Add(graceEnds) }
	}
	uncreated := func(s *scene, message string) {
		s.pod("new", func(cgroup *census.Pod, spec *census.Workload) {
			unstarted(true, "app:1")(cgroup, spec)
			spec.Containers[0].Waiting = "CreateContainerError"
		})
		s.calls("create_container", 2, 2)
		s.event("new", "Failed", message)
	}
	noConfiguration := func(s *scene, lasted time.Duration) {
		s.cluster.Conditions = []v1alpha2.NodeCondition{{Type: "Ready", Status: "False", Since: metav1.NewTime(fake.Noon.Add(-lasted)),
			Message: "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady"}}
	}
	const noAddresses = `failed to setup network for sandbox "ab": plugin type="bridge" failed (add): no IP addresses available`
	startingPods := func(kubeletAge time.Duration, running float64) func(*scene) {
		return func(s *scene) {
			s.waits("RunPodSandbox")
			s.relayed()
			s.steady[evidence.MetricStart], s.steady[evidence.MetricPods] = float64(sceneEnd.Add(-kubeletAge).Unix()), running
		}
	}
	stopping := func(overdue time.Duration) func(*scene) {
		return func(s *scene) { s.pod("db", deleted(-overdue)); s.waits("StopContainer") }
	}
	usuallyTakes := func(seconds, failed float64) func(*scene) {
		return func(s *scene) {
			const calls, label = 15, `{operation_type="run_podsandbox"}`
			s.steady[evidence.MetricRuntime+"_count"+label], s.steady[evidence.MetricRuntime+"_sum"+label] = calls, calls*seconds
			s.steady["kubelet_runtime_operations_errors_total"+label] = failed
		}
	}
	runScenes(t, []sceneTest{
		{"a plugin that another has called", func(s *scene) {
			s.waits("RunPodSandbox")
			ipam := s.tool(s.tool(runtimePID, 41, plugin("/opt/cni/bin/bridge")), 41, plugin("/opt/cni/bin/host-local"))
			s.tool(ipam, 41, plugin("/usr/sbin/iptables"))
		}, "StuckPlugin Plugin host-local", "shop/web-1 has waited 41 s for the CNI plugin host-local"},
		{"a plugin that has just begun", func(s *scene) { s.tool(runtimePID, 2, plugin("/opt/cni/bin/bridge")) }, "", ""},
		{"a plugin that is short of CPU", func(s *scene) {
			s.process(census.Process{Parent: runtimePID, Role: census.RoleTool, State: "R", Command: new(plugin("/opt/cni/bin/bridge"))})
		}, "", ""},

		{"runc, whose init sleeps", func(s *scene) {
			s.waits("CreateContainer")
			s.process(census.Process{Parent: s.tool(shim(s), 300, runc("create")), Name: "runc:[2:INIT]", Role: census.RoleTool})
		}, "StuckTool Process runc", `waited 5 minutes for runc (PID 1004), whose step "create" has not returned`},
		{"a hook that runc waits for", func(s *scene) {
			s.tool(s.tool(shim(s), 30, runc("create")), 30, census.Command{Program: "/usr/bin/gpu-hook"})
		}, "StuckTool Process gpu-hook", ""},
		{"a user's shell in a container", func(s *scene) { s.tool(runtimePID, 900, runc("exec", "--process")) }, "", ""},
		{"runc, which does not start a probe's command", func(s *scene) { s.tool(shim(s), 30, runc("exec")) }, "StuckTool Process runc", `step "exec"`},
		{"a container that awaits its start", func(s *scene) { s.tool(shim(s), 30, runc("init")) }, "", ""},
		{"a helper that is meant to stay", func(s *scene) { s.tool(runtimePID, 9e4, census.Command{Program: "/opt/nri/plugins/10-topology"}) }, "", ""},
		{"a mount that the kubelet waits for", func(s *scene) {
			s.dumps[artifact.Kubelet] += fake.Dump(2, 1, "syscall", "k8s.io/mount-utils.(*Mounter).doMount;os/exec.(*Cmd).Run")
			s.tool(s.tool(kubeletPID, 50, census.Command{Program: "/bin/mount"}), 50, census.Command{Program: "/sbin/mount.nfs"})
		}, "StuckTool Process mount.nfs", "kubelet has waited 50 s"},

		{"two mounts of a dead server, and runc on them", func(s *scene) {
			s.mount(census.FileSystem{Path: "/mnt/a", Type: "nfs4", Source: "filer:/a", Hung: true, PodUID: "web-2"})
			s.mount(census.FileSystem{Path: "/mnt/b", Type: "nfs4", Source: "filer:/b", Hung: true})
			s.tool(shim(s), 30, runc("create"))
			s.waits("CreateContainer")
		}, "DeadMount Mount /mnt/a", "does not answer. It is a volume of shop/web-2."},
		{"a read-only disk", func(s *scene) { s.disk().ReadOnly = true }, "ReadOnlyDisk Mount /", "/var/lib/kubelet"},
		{"a read-only volume", func(s *scene) {
			s.mount(census.FileSystem{Path: "/data", ReadOnly: true, Bytes: census.Level{Now: 9, Limit: 9}})
		}, "", ""},
		{"a slow disk", func(s *scene) {
			*s.disk().Device = census.Device{Name: "sda1", Operations: 20, WaitSeconds: 40, BusySeconds: 10}
		}, "SlowDisk Device sda1", "takes 2 s"},
		{"a busy disk that keeps up", func(s *scene) {
			*s.disk().Device = census.Device{Name: "sda1", Operations: 9000, WaitSeconds: 12, BusySeconds: 10}
		}, "", ""},
		{"a runtime that the kernel holds", func(s *scene) { s.blocked(runtimePID, "rtnl_lock"); s.waits("RunPodSandbox") }, "BlockedInKernel Kernel rtnl_lock", "containerd (PID 90)"},
		{"a runtime that is caught writing", func(s *scene) { s.blocked(runtimePID, "folio_wait_bit") }, "", ""},

		{"a frozen container", func(s *scene) { s.pods.Pods[4].Containers[0].Frozen = true; s.waits("ContainerStatus") }, "FrozenPod Pod shop/web-4", "is frozen"},
		{"a stopped runtime", func(s *scene) { s.runtime().State, s.runtime().StateHeld = "T", true; s.waits("Status") }, "DaemonStopped Daemon containerd", "The kubelet waits for Status."},
		{"a runtime under strace", func(s *scene) { s.runtime().State = "t" }, "", ""},
		{"a runtime that is down", func(s *scene) {
			s.processes.Daemons[1] = census.Daemon{Name: artifact.Containerd}
			s.calls("list_podsandbox", 10, 10)
		}, "DaemonStopped Daemon containerd", "is not running"},
		{"a runtime under another name", func(s *scene) { s.processes.Daemons[1] = census.Daemon{Name: artifact.Containerd} }, "", ""},
		{"a stopped shim", func(s *scene) {
			s.process(census.Process{Name: "conmon", Role: census.RoleShim, State: "T", StateHeld: true, Command: &census.Command{ForPodUID: "web-1"}})
		}, "ShimStopped Process conmon", "cannot reach shop/web-1"},

		{"a trickling pull that holds up another", func(s *scene) { pulling(s, 200) }, "StalledPull Image 192.0.2.9:5000/model:1", "receives 200 B a second. 2 pods wait"},
		{"a trickling pull beside an image that does not exist", func(s *scene) {
			s.pod("typo", func(cgroup *census.Pod, spec *census.Workload) {
				unstarted(true, "registry.example/typo:1")(cgroup, spec)
				spec.Arrived, spec.Containers[0].Waiting = fake.Noon.Add(-time.Hour), "ImagePullBackOff"
			})
			s.pod("model", unstarted(true, "registry.example/model:1"))
			s.waits("PullImage")
			s.processes.Daemons[1].Servers = []census.Peer{{Address: "192.0.2.9:443", Open: 1, Seen: 1}}
		}, "StalledPull Image registry.example/model:1", ""},
		{"a large pull", func(s *scene) { pulling(s, 20<<20) }, "", ""},
		{"a pull that is being unpacked", func(s *scene) { pulling(s, 0); s.runtime().CPUSeconds = 8 }, "", ""},

		{"a plugin that fails", func(s *scene) { failing(s, noAddresses) }, "RuntimeFailing Plugin bridge", "every RunPodSandbox of containerd, so shop/new cannot start"},
		{"runc that fails, as a relay sees it", func(s *scene) {
			failing(s, "OCI runtime create failed: runc did not terminate successfully")
			s.relayed()
		}, "RuntimeFailing Process runc", ""},
		{"a pod whose own sandbox is wrong", func(s *scene) {
			failing(s, "OCI runtime create failed: open /proc/sys/net/no: no such file")
			s.pod("later", func(_ *census.Pod, spec *census.Workload) { spec.Arrived = fake.Noon })
		}, "", ""},
		{"a plugin that fails, while a pod on the node's network starts", func(s *scene) {
			failing(s, noAddresses)
			s.calls("run_podsandbox", 3, 2)
			s.pod("agent", func(_ *census.Pod, spec *census.Workload) { spec.Arrived, spec.HostNetwork = fake.Noon, true })
		}, "RuntimeFailing Plugin bridge", ""},
		{"the newest pod, whose memory limit is too low", func(s *scene) {
			failing(s, "OCI runtime create failed: runc create failed: container init was OOM-killed (memory limit too low?)")
		}, "", ""},
		{"a configuration that has gone", func(s *scene) {
			noConfiguration(s, time.Second)
			s.workloads.Pods[0].IPs = []string{"192.0.2.7"}
		}, "NoNetwork Plugin CNI", "containerd finds no CNI configuration"},
		{"a configuration that never came", func(s *scene) { noConfiguration(s, time.Hour) }, "NoNetwork Plugin CNI", ""},
		{"a new node that awaits its configuration", func(s *scene) { noConfiguration(s, time.Minute) }, "", ""},
		{"a forged Event", func(s *scene) { failing(s, noAddresses); s.calls("run_podsandbox", 0, 0) }, "", ""},
		{"a failure among successes", func(s *scene) { failing(s, noAddresses); s.calls("run_podsandbox", 5, 1) }, "", ""},
		{"runc that creates no container", func(s *scene) { uncreated(s, "container create failed: runc create failed: unable to get pipe") }, "RuntimeFailing Process runc", "every CreateContainer"},
		{"runc that finds no command", func(s *scene) {
			uncreated(s, `container create failed: runc create failed: exec: "serve": executable file not found in $PATH`)
		}, "", ""},
		{"one workload with a wrong command", func(s *scene) {
			s.calls("start_container", 3, 3)
			s.copies("typo", 3, func(_ *census.Pod, spec *census.Workload) {
				spec.Containers[0] = census.WorkloadContainer{Waiting: "RunContainerError"}
			})
		}, "", ""},

		{"a stop past its grace", func(s *scene) { s.pod("db", deleted(-time.Minute)); s.waits("StopContainer") }, "StuckStop Pod shop/db", "70 s after its grace period"},
		{"a stop within its grace", func(s *scene) { s.pod("db", deleted(time.Minute)); s.waits("StopContainer") }, "", ""},
		{"a pod that only a finalizer keeps", func(s *scene) {
			s.pod("db", func(cgroup *census.Pod, spec *census.Workload) {
				deleted(-time.Hour)(cgroup, spec)
				cgroup.Tasks.Now, spec.Containers[0].Running = 0, false
			})
		}, "", ""},

		{"a relay's view of a hang", func(s *scene) { s.waits("RunPodSandbox"); s.relayed() }, "RuntimeUnanswered Daemon containerd", "has not answered the kubelet's RunPodSandbox for 10 s"},
		{"the first pods after a boot", startingPods(25*time.Second, 0), "", ""},
		{"a hang that has lasted since the boot", startingPods(90*time.Second, 0), "RuntimeUnanswered Daemon containerd", ""},
		{"a hang for which the kubelet was restarted", startingPods(25*time.Second, 3), "RuntimeUnanswered Daemon containerd", ""},
		{"a start on a node where all are slow", together(startingPods(time.Hour, 3), usuallyTakes(16, 0)), "", ""},
		{"a start on a node where all time out", together(startingPods(time.Hour, 3), usuallyTakes(240, 15)), "RuntimeUnanswered Daemon containerd", ""},
		{"a stop on a node where all are slow", together(stopping(7*time.Second), usuallyTakes(16, 0)), "", ""},
		{"a stop that is late even there", together(stopping(time.Minute), usuallyTakes(16, 0)), "StuckStop Pod shop/db", ""},
		{"a long line of pods to start", func(s *scene) { s.waits("RunPodSandbox"); s.calls("run_podsandbox", 12, 0) }, "", ""},
		{"a slow runtime that still relists", func(s *scene) { s.waits("ListContainers") }, "", ""},
	})
}
