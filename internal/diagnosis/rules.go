package diagnosis

// Rules are all the rules, in the order of their findings: what has stopped comes before
// what is slow, and causes come before their symptoms. docs/reports.md has the same list.
var Rules = []Rule{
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
	pressureOutlier,
	growing,
}
