package artifact

import (
	"slices"
	"testing"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// These paths are format 1, which users have stored.
func TestEveryKindMakesAndRecognisesItsPath(t *testing.T) {
	kubelet := Key{Daemon: Kubelet}
	files := []struct {
		path    string
		kind    *Kind
		key     Key
		routine bool
	}{
		{"manifest.json", NodeManifest, Key{}, true},
		{"runner.log", RunnerLog, Key{}, true},
		{"host/before.json", Facts, Key{Moment: Before}, true},
		{"host/kubelet-metrics-after.txt", KubeletMetrics, Key{Moment: After}, true},
		{"host/history.json", History, Key{}, true},
		{"node-cpu.pprof", NodeCPUProfile, Key{}, false},
		{"crio-cpu.pprof", CPUProfile, Key{Daemon: CRIO}, false},
		{"kubelet-heap.pprof", HeapProfile, kubelet, false},
		{"kubelet-goroutine.pprof", GoroutineProfile, kubelet, false},
		{"kubelet-allocs.pprof", AllocsProfile, kubelet, false},
		{"kubelet-block.pprof", BlockProfile, kubelet, false},
		{"kubelet-mutex.pprof", MutexProfile, kubelet, false},
		{"kubelet-trace.out", Trace, kubelet, false},
		{"containerd-stacks-2.txt", Stacks, Key{Daemon: Containerd, N: 2}, false},
		{"host/containerd-earlier-stacks.txt", EarlierStacks, Key{Daemon: Containerd}, false},
		{"host/blocked-tasks-3.txt", BlockedTasks, Key{N: 3}, false},
		{"host/kubelet-threads.txt", Threads, kubelet, false},
		{"host/kubelet-journal.txt", Journal, kubelet, false},
		{"host/kubelet-logfile.txt", DaemonLog, kubelet, false},
		{"host/kernel-log.txt", KernelLog, Key{}, false},
		{"census/pods.json", CensusPods, Key{}, false},
		{"census/processes.json", CensusProcesses, Key{}, false},
		{"census/tables.json", CensusTables, Key{}, false},
		{"census/filesystems.json", CensusFileSystems, Key{}, false},
		{"census/logs.json", CensusLogs, Key{}, false},
		{"census/workloads.json", CensusWorkloads, Key{}, false},
		{"census/cluster.json", CensusCluster, Key{}, false},
		{"scripts/metrics/stdout", ScriptOutput, Key{Script: "metrics"}, false},
		{"scripts/metrics/stderr", ScriptErrors, Key{Script: "metrics"}, false},
		{"scripts/metrics/exit-code", ScriptExit, Key{Script: "metrics"}, false},
		{"scripts/mine/{n}/kubelet-cpu.pprof", ScriptFile, Key{Script: "mine", File: "{n}/kubelet-cpu.pprof"}, false},
	}
	tested := map[*Kind]bool{}
	for _, file := range files {
		tested[file.kind] = true
		if got := file.kind.Path(file.key); got != file.path {
			t.Errorf("the %s is at %s, want %s", file.kind.Name, got, file.path)
		}
		if kind, key := Identify(file.path); kind != file.kind || key != file.key {
			t.Errorf("%s is identified as %v with %+v, want the %s with %+v", file.path, kind, key, file.kind.Name, file.key)
		}
		if got := Routine(file.path); got != file.routine {
			t.Errorf("Routine(%s) = %t", file.path, got)
		}
	}
	for _, kind := range Kinds {
		if !tested[kind] {
			t.Errorf("the %s has no example here", kind.Name)
		}
	}
}

func TestEveryKindSaysHowItIsCleaned(t *testing.T) {
	for _, kind := range Kinds {
		if kind.Cleaning == "" {
			t.Errorf("the %s does not say how it is cleaned for a bundle: give it a Cleaning, or CannotVouch", kind.Name)
		}
	}
}

func TestAnUnknownFileHasNoKindAndCountsAsCollected(t *testing.T) {
	for _, path := range []string{"", "host/during.json", "host/kubelet-cpu.pprof", "kubelet-stacks-0.txt", "manifestxjson", "runner.log.1", "scripts/stdout"} {
		if kind, _ := Identify(path); kind != nil || Routine(path) {
			t.Errorf("%q has the kind %v, and Routine is %t", path, kind, Routine(path))
		}
	}
}

func TestExpectedFiles(t *testing.T) {
	for profile, want := range map[v1alpha2.Profile][]string{
		v1alpha2.ProfileCPU:    {"crio-cpu.pprof"},
		v1alpha2.ProfileTrace:  {"crio-trace.out"},
		v1alpha2.ProfileStacks: {"crio-stacks-1.txt", "crio-stacks-2.txt", "crio-stacks-3.txt"},
		"OfALaterVersion":      nil,
		"":                     nil,
	} {
		if got := ExpectedFiles(CRIO, profile); !slices.Equal(got, want) {
			t.Errorf("%q gives %v, want %v", profile, got, want)
		}
	}
	for _, profile := range v1alpha2.Profiles() {
		if !slices.ContainsFunc(Kinds, func(k *Kind) bool { return k.AskedBy == profile }) {
			t.Errorf("no kind of file is asked for by %s", profile)
		}
	}
}
