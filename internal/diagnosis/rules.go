package diagnosis

// Rules are all the rules. Their order is that of causes and of findings in a report, and a
// rule can explain only those after it. docs/causes.md and docs/reports.md list them too.
var Rules = []Rule{
	// What stops everything above it comes first.
	deadMount,
	readOnlyDisk,
	diskFull,
	tableFull,
	daemonStopped,
	frozenPod,
	shimStopped,
	memoryHog,
	daemonMemoryLimit,
	heldLock,
	fileGate,
	stuckPlugin,
	stuckTool,
	stuckDriver,
	stalledPull,
	noNetwork,
	oomKills,

	// Then comes who makes the work, and who takes what the daemons need for it.
	logFlood,
	probeLoad,
	podChurn,
	manyConnections,
	requestFlood,
	manyFiles,
	ioHog,
	cpuHog,
	slowDisk,
	slowTool,
	blockedInKernel,
	daemonRestarts,
	runtimeFailing,
	crashLoop,
	stuckStop,

	// Then what builds up slowly.
	zombies,
	taskLimit,
	leak,
	fileLimit,

	// A daemon is blamed only where nothing outside it is.
	daemonThrottled,
	daemonDeadlock,
	runtimeUnanswered,
	daemonLeak,

	// The findings: what has stopped comes before what is slow.
	badCondition,
	unresponsive,
	restarted,
	waitingOnRuntime,
	stuckOnLock,
	plegStalled,
	cpuOutlier,
	highCPU,
	unexplainedCPU,
	heapOutlier,
	goroutineOutlier,
	slowRuntime,
	slowPLEG,
	slowPodStarts,
	pressureOutlier,
	growing,
	spike,
}
