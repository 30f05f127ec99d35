// Package version tells which build is running.
package version

import "runtime/debug"

// stamped is set by the linker; see the Makefile.
var stamped string

// String returns the stamped version, or else the one that the go command recorded.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
