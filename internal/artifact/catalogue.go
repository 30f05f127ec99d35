package artifact

import (
	"path"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// Names within a node's folder.
const (
	ManifestFile = "manifest.json"
	LogFile      = "runner.log"
	// KernelLogFile holds the kernel's recent messages.
	KernelLogFile = "host/kernel-log.txt"
)

// Names within a script's folder, beside the script's own files.
const (
	ScriptStdout   = "stdout"
	ScriptStderr   = "stderr"
	ScriptExitCode = "exit-code"
)

const scriptsDir = "scripts"

// DumpsPerDaemon is how many goroutine dumps the Stacks profile takes of each daemon.
const DumpsPerDaemon = 3

// Kinds is the catalogue of the files in a node's folder. [Identify] takes the first kind
// that fits a path, so a narrow pattern comes before a wider one.
var Kinds = []*Kind{
	NodeManifest, RunnerLog, Facts, KubeletMetrics, History,
	NodeCPUProfile, CPUProfile, HeapProfile, GoroutineProfile, AllocsProfile, BlockProfile, MutexProfile, Trace,
	Stacks, EarlierStacks, BlockedTasks, Threads, Journal, DaemonLog, KernelLog,
	CensusPods, CensusProcesses, CensusTables, CensusFileSystems, CensusLogs, CensusWorkloads, CensusCluster,
	ScriptOutput, ScriptErrors, ScriptExit, ScriptFile,
}

// The files that a runner writes whatever was asked for.
var (
	NodeManifest   = &Kind{Name: "manifest", Pattern: ManifestFile, Cleaning: CleanFields}
	RunnerLog      = &Kind{Name: "runner's log", Pattern: LogFile, Cleaning: CleanLog}
	Facts          = &Kind{Name: "host facts", Pattern: "host/{moment}.json", Cleaning: CleanFields}
	KubeletMetrics = &Kind{Name: "kubelet metrics", Pattern: "host/kubelet-metrics-{moment}.txt", Cleaning: CleanMetrics}
)

// History is the minutes before the collection, which only an agent has. Its type is in the package history.
var History = &Kind{Name: "history", Pattern: "host/history.json", Cleaning: CleanFields}

// What the daemons serve under /debug/pprof.
var (
	CPUProfile       = pprofKind(v1alpha2.ProfileCPU)
	HeapProfile      = pprofKind(v1alpha2.ProfileHeap)
	GoroutineProfile = pprofKind(v1alpha2.ProfileGoroutine)
	AllocsProfile    = pprofKind(v1alpha2.ProfileAllocs)
	BlockProfile     = pprofKind(v1alpha2.ProfileBlock)
	MutexProfile     = pprofKind(v1alpha2.ProfileMutex)
	Trace            = &Kind{Name: "execution trace", Pattern: "{daemon}-trace.out", AskedBy: v1alpha2.ProfileTrace, Expected: 1, Collected: true, Cleaning: CannotVouch}
)

// NodeCPUProfile is the kernel's samples of the whole node. It is no daemon's, though its name fits [CPUProfile] too.
var NodeCPUProfile = &Kind{Name: "node CPU profile", Pattern: "node-cpu.pprof", AskedBy: v1alpha2.ProfileNodeCPU, Collected: true, Cleaning: CleanProfile}

// The evidence of a hang.
var (
	Stacks = &Kind{Name: "goroutine dump", Pattern: "{daemon}-stacks-{n}.txt", AskedBy: v1alpha2.ProfileStacks, Expected: DumpsPerDaemon, Collected: true, Cleaning: CleanDump}
	// EarlierStacks is a dump that was found on the node, and that a new one overwrote there.
	EarlierStacks = &Kind{Name: "earlier goroutine dump", Pattern: "host/{daemon}-earlier-stacks.txt", AskedBy: v1alpha2.ProfileStacks, Collected: true, Cleaning: CleanDump}
	// BlockedTasks lists the tasks in uninterruptible sleep.
	BlockedTasks = &Kind{Name: "blocked tasks", Pattern: "host/blocked-tasks-{n}.txt", AskedBy: v1alpha2.ProfileStacks, Collected: true, Cleaning: CleanLog}
	// Threads is the kernel's view of a daemon's threads.
	Threads = &Kind{Name: "daemon threads", Pattern: "host/{daemon}-threads.txt", AskedBy: v1alpha2.ProfileStacks, Collected: true, Cleaning: CleanLog}
	Journal = &Kind{Name: "journal", Pattern: "host/{daemon}-journal.txt", AskedBy: v1alpha2.ProfileStacks, Collected: true, Cleaning: CleanLog}
	// DaemonLog is the end of the file that a daemon logs to, where it does not log to the journal.
	DaemonLog = &Kind{Name: "log file", Pattern: "host/{daemon}-logfile.txt", AskedBy: v1alpha2.ProfileStacks, Collected: true, Cleaning: CleanLog}
	KernelLog = &Kind{Name: "kernel log", Pattern: KernelLogFile, AskedBy: v1alpha2.ProfileStacks, Collected: true, Cleaning: CleanLog}
)

// The files of a census, whose types are in the package census. A relay takes only the last two.
var (
	CensusPods        = censusKind("pods", "pods")
	CensusProcesses   = censusKind("processes", "processes")
	CensusTables      = censusKind("kernel tables", "tables")
	CensusFileSystems = censusKind("file systems", "filesystems")
	CensusLogs        = censusKind("logs", "logs")
	CensusWorkloads   = censusKind("the kubelet's pods", "workloads")
	CensusCluster     = censusKind("conditions and Events", "cluster")
)

// The files of a script. Every script that ran has a ScriptOutput, even an empty one.
var (
	ScriptOutput = scriptKind("script's output", ScriptStdout, CannotVouch)
	ScriptErrors = scriptKind("script's errors", ScriptStderr, CannotVouch)
	ScriptExit   = scriptKind("script's exit code", ScriptExitCode, CleanLog)
	ScriptFile   = scriptKind("script's own file", "{file}", CannotVouch)
)

func pprofKind(profile v1alpha2.Profile) *Kind {
	return &Kind{Name: string(profile) + " profile", Pattern: ProfileFile("{daemon}", string(profile)), AskedBy: profile, Expected: 1, Collected: true, Cleaning: CleanProfile}
}

func censusKind(of, file string) *Kind {
	return &Kind{Name: "census of " + of, Pattern: "census/" + file + ".json", AskedBy: v1alpha2.ProfileCensus, Collected: true, Cleaning: CleanFields}
}

func scriptKind(name, file string, cleaning Cleaning) *Kind {
	return &Kind{Name: name, Pattern: path.Join(ScriptFolder("{script}"), file), Collected: true, Cleaning: cleaning}
}

// ProfileFile names a pprof file, such as kubelet-cpu.pprof. The profile's name may be in any case.
func ProfileFile(d Daemon, profile string) string {
	return string(d) + "-" + strings.ToLower(profile) + ".pprof"
}

// ScriptFolder names the folder that holds what a script wrote.
func ScriptFolder(script string) string { return path.Join(scriptsDir, script) }

// TraceFile is the path of a daemon's [Trace].
func TraceFile(d Daemon) string { return Trace.Path(Key{Daemon: d}) }

// StacksFile is the path of a daemon's nth [Stacks], counting from 1.
func StacksFile(d Daemon, n int) string { return Stacks.Path(Key{Daemon: d, N: n}) }

// EarlierStacksFile is the path of a daemon's [EarlierStacks].
func EarlierStacksFile(d Daemon) string { return EarlierStacks.Path(Key{Daemon: d}) }

// BlockedTasksFile is the path of the nth [BlockedTasks], counting from 1.
func BlockedTasksFile(n int) string { return BlockedTasks.Path(Key{N: n}) }

// ThreadsFile is the path of a daemon's [Threads].
func ThreadsFile(d Daemon) string { return Threads.Path(Key{Daemon: d}) }

// JournalFile is the path of a daemon's [Journal].
func JournalFile(d Daemon) string { return Journal.Path(Key{Daemon: d}) }

// DaemonLogFile is the path of a daemon's [DaemonLog].
func DaemonLogFile(d Daemon) string { return DaemonLog.Path(Key{Daemon: d}) }

// FactsFile is the path of the [Facts] of a moment, which hold a [HostFacts].
func FactsFile(m Moment) string { return Facts.Path(Key{Moment: m}) }

// MetricsFile is the path of the [KubeletMetrics] of a moment.
func MetricsFile(m Moment) string { return KubeletMetrics.Path(Key{Moment: m}) }
