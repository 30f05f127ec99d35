package analysis

import (
	"os"
	"runtime/debug"
)

// TuneGC makes the process's garbage collector suit an analysis, unless GOGC is set. Little is
// live at once and each profile leaves much garbage, so the default costs a quarter of the time.
func TuneGC() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
	}
}
