package bundle

import (
	"bytes"
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Node is one node's folder. A file's name is relative to it, unless said otherwise.
type Node struct {
	Name string
	// Manifest has its files in order of their paths. It is nil if the folder was never
	// finished, or if the manifest is damaged.
	Manifest *artifact.Manifest
	// Early says that the folder is an early look from outside, as the node's own is not there.
	Early bool
	// Unfinished is the folder that an early look stands in for, if that has logs. A look has none.
	Unfinished *Node
	// Request is what was asked of the node, and Result how that went by its manifest and run.json.
	Request artifact.Request
	Result  artifact.NodeRecord

	// files are the whole run's, and folder is the node's place among them.
	files       fs.FS
	folder      string
	manifestErr error
	// origins is set for a node that was put together from loose files. It has, for each of
	// the node's files, the loose file that it was made from.
	origins map[string]string
	// partial has those of its files that were made from only a part of a dump.
	partial map[string]bool
}

// openNode takes the node's name from the manifest if it can, as the folder may have been renamed.
func openNode(files fs.FS, folder, name string) *Node {
	node := &Node{Name: name, files: files, folder: folder}
	node.Manifest, node.manifestErr = readManifest(files, node.Path(artifact.ManifestFile))
	if m := node.Manifest; m != nil {
		node.Name = cmp.Or(m.Node, name)
		slices.SortStableFunc(m.Files, func(a, b artifact.File) int { return cmp.Compare(a.Path, b.Path) })
	}
	return node
}

func byName(a, b *Node) int { return cmp.Compare(a.Name, b.Name) }

func readManifest(files fs.FS, name string) (*artifact.Manifest, error) {
	var data bytes.Buffer
	if err := readFile(&data, files, name, MaxFileSize); err != nil {
		return nil, err
	}
	return artifact.ReadManifest(&data)
}

// Path returns a file's path relative to the run's folder, as results name it.
func (n *Node) Path(file string) string { return cmp.Or(n.origins[file], n.stored(file)) }

// FileAt is the reverse of [Node.Path]. Of a loose dump, which also stands in for a goroutine profile, it returns the dump.
func (n *Node) FileAt(name string) string {
	for _, file := range slices.Backward(slices.Sorted(maps.Keys(n.origins))) {
		if n.origins[file] == name {
			return file
		}
	}
	return strings.TrimPrefix(name, n.folder+"/")
}

// stored returns where a file is among the run's files.
func (n *Node) stored(file string) string { return path.Join(n.folder, file) }

// Duration is how long the node was asked to collect.
func (n *Node) Duration() time.Duration {
	return time.Duration(n.Request.DurationSeconds) * time.Second
}

// Listed returns the manifest's entry for a file, if it has one.
func (n *Node) Listed(file string) (artifact.File, bool) {
	if n.Manifest != nil {
		if i, found := slices.BinarySearchFunc(n.Manifest.Files, file, func(f artifact.File, file string) int { return cmp.Compare(f.Path, file) }); found {
			return n.Manifest.Files[i], true
		}
	}
	return artifact.File{}, false
}

// Has reports whether the node collected a file: by its manifest or, with no manifest, by the folder.
func (n *Node) Has(file string) bool {
	_, listed := n.Listed(file)
	return listed || n.Manifest == nil && n.Exists(file)
}

// Sampled reports whether the manifest says that a daemon's CPU profile was made from the kernel's samples.
func (n *Node) Sampled(daemon artifact.Daemon) bool {
	file, _ := n.Listed(artifact.CPUProfile.Path(artifact.Key{Daemon: daemon}))
	return file.Sampled
}

// FailedWith reports whether the manifest has an error of a daemon with this reason.
func (n *Node) FailedWith(daemon artifact.Daemon, reason v1alpha2.Reason) bool {
	return n.Manifest != nil && slices.ContainsFunc(n.Manifest.Errors, func(p artifact.Problem) bool {
		return p.Daemon == daemon && p.Reason == string(reason)
	})
}

// Exists reports whether a file is in the folder, whatever the manifest says.
func (n *Node) Exists(file string) bool { return exists(n.files, n.stored(file)) }

// NonEmptyFiles returns those that the manifest lists or, with no manifest, those in the folder.
func (n *Node) NonEmptyFiles() (files []string) {
	if n.Manifest != nil {
		for _, file := range n.Manifest.Files {
			if file.Size > 0 {
				files = append(files, file.Path)
			}
		}
		return files
	}
	n.walk(func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil && info.Size() > 0 {
				files = append(files, file)
			}
		}
		return nil
	})
	return files
}

// walk visits all that is in the node's folder. visit deals with every error itself.
func (n *Node) walk(visit fs.WalkDirFunc) {
	_ = fs.WalkDir(n.files, n.folder, func(name string, entry fs.DirEntry, err error) error {
		if name == n.folder {
			return visit(".", entry, err)
		}
		return visit(strings.TrimPrefix(name, n.folder+"/"), entry, err)
	})
}
