package bundle

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle/memfs"
)

// Loose is profiles and goroutine dumps that belong to no run, such as a must-gather's.
// Nothing says what was asked for, and no manifest vouches for them.
type Loose struct {
	Files []LooseFile
	// Notes say what was assumed of the files, and what was passed over.
	Notes []string
	// Caveat is set if files were told apart as different nodes' by a guess. Any comparison of the nodes rests on that.
	Caveat string
}

// LooseFile is one of them, and what it was taken for.
type LooseFile struct {
	// File is its own path, relative to the run's Dir.
	File string `json:"file"`
	// Node is from its path, as the content never names one.
	Node   string          `json:"node"`
	Daemon artifact.Daemon `json:"daemon,omitempty"`
	// ByName says that the content does not tell the daemon, and the path does.
	ByName bool `json:"daemonByName,omitempty"`
	// Kind is the name of an [artifact.Kind].
	Kind string `json:"kind"`
	// Taken is zero for a dump. Seconds is set for a timed profile.
	Taken   time.Time `json:"taken,omitzero"`
	Seconds float64   `json:"seconds,omitempty"`
	// Partial says that it is only a part of a dump.
	Partial bool `json:"partial,omitempty"`
	// Named says that the user named the file itself, and not a folder or an archive that has it.
	Named bool `json:"-"`
	// Stored has the files that a runner would have written for it, by their paths in a node's folder.
	Stored map[string][]byte `json:"-"`
}

// OpenLoose puts a run together from loose files, so that all that reads a run can read them.
// Results name each file by its own path.
func OpenLoose(name, dir string, loose Loose) (*Run, error) {
	files, nodes := memfs.New(), map[string]*Node{}
	run := &Run{Run: artifact.Run{Name: name}, Dir: dir, Loose: &loose, files: files}
	for _, f := range loose.Files {
		if nodes[f.Node] == nil {
			nodes[f.Node] = &Node{
				Name: f.Node, Result: artifact.NodeRecord{Name: f.Node},
				files: files, folder: artifact.NodeFolder("", f.Node), origins: map[string]string{}, partial: map[string]bool{},
			}
		}
		for file, content := range f.Stored {
			if _, err := files.Add(nodes[f.Node].stored(file), memfs.Holding(content)); err != nil {
				return nil, fmt.Errorf("%s: %w", f.File, err)
			}
			nodes[f.Node].origins[file], nodes[f.Node].partial[file] = f.File, f.Partial
		}
		if f.Taken.After(run.Created) {
			run.Created = f.Taken
		}
	}
	run.Nodes = slices.SortedFunc(maps.Values(nodes), byName)
	return run, nil
}

// IsLoose reports whether the node was put together from loose files.
func (n *Node) IsLoose() bool { return n.origins != nil }

// IsPartial reports whether one of the node's files was made from only a part of a loose dump.
func (n *Node) IsPartial(file string) bool { return n.partial[file] }
