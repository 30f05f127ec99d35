package analysis

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// Little is live at once and each file leaves much garbage, so Go's default of 100% costs a quarter of the time.
	leastGCPercent, mostGCPercent = 100, 300
	// garbageRoom is where the garbage stops growing with the live heap, which has each node's numbers.
	garbageRoom = 192 << 20
)

// TuneGC makes the process's garbage collector suit an analysis, unless GOGC is set. It sets no memory
// limit, since the collector would then run without pause for a fleet or an archive that is larger than that.
func TuneGC() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(mostGCPercent)
		retuneAfterNextGC(mostGCPercent)
	}
}

// retuneAfterNextGC leaves an object behind, whose cleanup runs once a collection has found it.
func retuneAfterNextGC(percent int) {
	runtime.AddCleanup(new(*byte), func(was int) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		is := gcPercentFor(live[0].Value.Uint64())
		if is != was {
			debug.SetGCPercent(is)
		}
		retuneAfterNextGC(is)
	}, percent)
}

func gcPercentFor(liveBytes uint64) int {
	return int(min(max(100*garbageRoom/max(liveBytes, 1), leastGCPercent), mostGCPercent))
}
