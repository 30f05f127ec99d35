// Package artifact defines what a run leaves behind: the folder layout, the manifest,
// and the catalogue of the kinds of file. They are the same on a node, in a bucket and
// after a download, and docs/artifacts.md describes them.
package artifact

import (
	"fmt"
	"path"
	"strings"
	"time"
)

const (
	nodesDir    = "nodes"
	earlyDir    = "early"
	stampLayout = "20060102T150405Z"
	shortUID    = 8
)

// Daemon is a profiled program, spelled as in file names.
type Daemon string

// The daemons.
const (
	Kubelet    Daemon = "kubelet"
	CRIO       Daemon = "crio"
	Containerd Daemon = "containerd"
)

// Run identifies the run that made a folder.
type Run struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       string    `json:"uid"`
	Created   time.Time `json:"created"`
	// Schedule is the NodeObservabilitySchedule that the run came from, if any.
	Schedule string `json:"schedule,omitempty"`
	// Trigger is zero unless the run came from a NodeObservabilityTrigger.
	Trigger Trigger `json:"trigger,omitzero"`
}

// Trigger is the NodeObservabilityTrigger that a run came from, and why it fired.
type Trigger struct {
	Name string `json:"name"`
	// Source is NodeCondition, Event, Alert or Usage.
	Source string `json:"source,omitempty"`
	// Reason is what was seen, in words.
	Reason string `json:"reason,omitempty"`
	// Node is the node that it fired for. The run's other nodes are healthy peers.
	Node string `json:"node,omitempty"`
	// Time is when it fired, by the manager's clock.
	Time time.Time `json:"time,omitzero"`
}

// Folder returns the run's folder, relative to the storage root.
func (r Run) Folder() string {
	return fmt.Sprintf("%s/%s_%s_%.*s", r.Namespace, r.Created.UTC().Format(stampLayout), r.Name, shortUID, r.UID)
}

// Share is one node's part of a run.
type Share struct {
	Run  Run    `json:"run"`
	Node string `json:"node"`
}

// NodeFolder returns one node's folder within a run's.
func NodeFolder(runFolder, node string) string {
	return path.Join(runFolder, nodesDir, node)
}

// EarlyFolder returns the folder of an early look at a node, which only a download has.
func EarlyFolder(runFolder, node string) string { return path.Join(runFolder, earlyDir, node) }

// Moment is one side of the collection.
type Moment string

// The moments at which host facts are read.
const (
	Before Moment = "before"
	After  Moment = "after"
)

// CheckName returns an error unless name is safe as one element of a path.
func CheckName(name string) error {
	if name == "" || name == "." || name == ".." || len(name) > 255 || strings.ContainsFunc(name, unsafeInName) {
		return fmt.Errorf("%q cannot be the name of a file or folder", name)
	}
	return nil
}

// CheckPath returns an error unless p is a relative path that stays below its base.
func CheckPath(p string) error {
	for name := range strings.SplitSeq(p, "/") {
		if CheckName(name) != nil {
			return fmt.Errorf("%q is not a plain relative path", p)
		}
	}
	return nil
}

func unsafeInName(r rune) bool { return r == '/' || r == '\\' || r < ' ' || r == 0x7f }
