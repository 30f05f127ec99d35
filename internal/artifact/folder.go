package artifact

import (
	"strings"
	"time"
)

// ParseFolder is the reverse of [Run.Folder]. The UID is only the start that the
// folder's name keeps.
func ParseFolder(folder string) (Run, bool) {
	namespace, name, _ := strings.Cut(folder, "/")
	stamp, rest, _ := strings.Cut(name, "_")
	created, err := time.Parse(stampLayout, stamp)
	split := strings.LastIndexByte(rest, '_')
	if err != nil || split < 1 || CheckName(namespace) != nil || CheckName(name) != nil {
		return Run{}, false
	}
	run := Run{Namespace: namespace, Name: rest[:split], UID: rest[split+1:], Created: created}
	return run, run.Folder() == folder
}

// NodesFolder returns the folder that holds all of a run's node folders.
func NodesFolder(runFolder string) string { return NodeFolder(runFolder, "") }
