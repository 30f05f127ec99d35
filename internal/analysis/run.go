// Package analysis turns the files of downloaded runs into numbers and findings. It
// needs no cluster and no Go toolchain, and docs/reports.md states its rules.
//
//	run, err := analysis.Open("out")
//	report, err := analysis.Analyze(ctx, run)
//
// Every string in a result may come from a file, so escape it before showing it.
package analysis

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// maxSearchDepth reaches <namespace>/<run> below the folder of a download, and a prefix above them.
const maxSearchDepth = 3

// Run is the folder of one run.
type Run struct {
	artifact.Run
	// Dir is the folder that the paths in results are relative to.
	Dir string

	// record is nil in a folder that was copied from the nodes.
	record *artifact.Record
	nodes  []*nodeFolder
	gaps   []Gap
	// desktopFiles are those outside the nodes' folders.
	desktopFiles []string
}

// Open reads the manifests of the run in dir. That may be the run's folder, a folder
// above it that holds no other run, or one node's folder.
func Open(dir string) (*Run, error) {
	if isNode(dir) {
		return openNodeAlone(dir)
	}
	if !isRun(dir) && isNodes(dir) {
		dir = filepath.Join(dir, "..")
	}
	dirs, err := Find(dir)
	switch {
	case err != nil:
		return nil, err
	case len(dirs) == 0 && exists(filepath.Join(dir, artifact.ManifestFile)):
		return openNodeAlone(dir) // It says what is wrong with the manifest.
	case len(dirs) == 0:
		return nil, fmt.Errorf("%s holds no run: name a folder with %s or nodes/ in it, as `kubectl nodeobs get` writes", dir, artifact.RecordFile)
	case len(dirs) > 1:
		return nil, fmt.Errorf("%s holds %d runs: name one, such as %s", dir, len(dirs), dirs[len(dirs)-1])
	}
	run, err := openRun(dirs[0])
	if err == nil && !sameFile(dir, run.Dir) && exists(filepath.Join(dir, macFolder)) {
		run.desktopFiles = append(run.desktopFiles, filepath.Join(dir, macFolder))
	}
	return run, err
}

// Find returns the folders of the runs at or below dir. Within a namespace the oldest comes first.
func Find(dir string) ([]string, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s is a file: name a run's folder, and unpack an archive first", dir)
	}
	return findBelow(filepath.Clean(dir), maxSearchDepth), nil
}

func findBelow(dir string, depth int) (runs []string) {
	if isRun(dir) {
		return []string{dir}
	}
	entries, _ := os.ReadDir(dir) // A folder that cannot be read holds no run for this user.
	for _, entry := range entries {
		if depth > 0 && entry.IsDir() && !hidden(entry.Name()) {
			runs = append(runs, findBelow(filepath.Join(dir, entry.Name()), depth-1)...)
		}
	}
	return runs
}

func openRun(dir string) (*Run, error) {
	run := &Run{Dir: dir}
	run.readRecord()
	beside, _ := os.ReadDir(dir) // It only adds to a note.
	for _, entry := range beside {
		if desktopFile(entry.Name()) {
			run.desktopFiles = append(run.desktopFiles, entry.Name())
		}
	}
	entries, err := os.ReadDir(nodesOf(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var folders []*nodeFolder
	for _, entry := range entries {
		switch folder := artifact.NodeFolder("", entry.Name()); {
		case desktopFile(entry.Name()):
			run.desktopFiles = append(run.desktopFiles, folder)
		case hidden(entry.Name()):
		case entry.IsDir():
			folders = append(folders, openNode(dir, folder, entry.Name()))
		default:
			run.gaps = append(run.gaps, Gap{File: folder, Reason: FileForeign, Message: "Skipped: it is not a node's folder."})
		}
	}
	run.addOwnNodes(folders)
	return run.checked()
}

// addOwnNodes adds one folder for each node, and names the others.
func (r *Run) addOwnNodes(folders []*nodeFolder) {
	listed, taken := map[string]bool{}, map[string]bool{}
	for name := range r.entries() {
		listed[name] = true
	}
	// A folder that has its node's name comes before any copy of it. One that was only renamed still counts.
	for _, renamed := range []bool{false, true} {
		for _, folder := range folders {
			if (path.Base(folder.folder) != folder.name) != renamed {
				continue
			}
			if why := whyForeign(folder, listed, taken); why != "" {
				r.gaps = append(r.gaps, Gap{File: folder.folder, Reason: FileForeign, Message: "Skipped: " + why + "."})
				continue
			}
			taken[folder.name] = true
			r.addNode(folder)
		}
	}
}

// entries returns the record's nodes by name.
func (r *Run) entries() map[string]artifact.NodeRecord {
	entries := map[string]artifact.NodeRecord{}
	if r.record != nil {
		for _, entry := range r.record.Nodes {
			entries[entry.Name] = entry
		}
	}
	return entries
}

func openNodeAlone(dir string) (*Run, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	run := &Run{Dir: dir}
	run.addNode(openNode(dir, ".", filepath.Base(absolute)))
	return run.checked()
}

// joinNodes gives each node its result, and what was asked of it.
func (r *Run) joinNodes() {
	entries, request := r.entries(), r.request()
	for _, node := range r.nodes {
		entry, m := entries[node.name], node.manifest
		entry.Name = node.name
		switch {
		case m == nil:
			node.request, node.result = request, entry
		case m.Run.Folder() == r.Folder():
			node.request, node.result = m.Request, protocol.JoinNode(entry, m)
		default:
			// A manifest from another run disproves nothing that this run's record says.
			node.request, node.result = m.Request, protocol.JoinNode(artifact.NodeRecord{Name: node.name}, m)
			node.result.Errors = append(node.result.Errors, entry.Errors...)
		}
	}
}

func (r *Run) checked() (*Run, error) {
	switch {
	case len(r.nodes) > 0 || r.record != nil && !slices.ContainsFunc(r.gaps, Gap.LimitsVerdict):
		r.joinNodes()
		if r.Name == "" {
			r.Name = filepath.Base(r.Dir)
		}
		return r, nil
	case len(r.gaps) > 0:
		return nil, fmt.Errorf("nothing in %s can be read. %s: %s", r.Dir, r.gaps[0].File, r.gaps[0].Message)
	}
	return nil, fmt.Errorf("%s holds no node's files: download the run again with `kubectl nodeobs get`", r.Dir)
}

func (r *Run) readRecord() {
	var data bytes.Buffer
	err := readFile(&data, r.Dir, artifact.RecordFile, maxTextSize)
	if err == nil {
		r.record, err = artifact.ReadRecord(&data)
	}
	switch {
	case err == nil:
		r.Run = r.record.Run
	case !errors.Is(err, fs.ErrNotExist):
		r.gaps = append(r.gaps, skipped("", artifact.RecordFile, err))
	}
}

func readManifest(dir, file string) (*artifact.Manifest, error) {
	var data bytes.Buffer
	if err := readFile(&data, dir, file, maxTextSize); err != nil {
		return nil, err
	}
	return artifact.ReadManifest(&data)
}

// openNode reads a folder's manifest, which knows the node's name better than the folder does.
func openNode(runDir, folder, name string) *nodeFolder {
	node := &nodeFolder{name: name, runDir: runDir, folder: folder}
	node.manifest, node.manifestErr = readManifest(runDir, node.path(artifact.ManifestFile))
	if m := node.manifest; m != nil {
		node.name = cmp.Or(m.Node, name)
		slices.SortStableFunc(m.Files, func(a, b artifact.File) int { return cmp.Compare(a.Path, b.Path) })
	}
	return node
}

func (r *Run) addNode(node *nodeFolder) {
	switch err, file := node.manifestErr, node.path(artifact.ManifestFile); {
	case errors.Is(err, fs.ErrNotExist):
		r.gaps = append(r.gaps, Gap{Node: node.name, File: file, Reason: FileMissing,
			Message: "The collection or the download did not end, so this node's files are used unverified."})
	case errors.Is(err, artifact.ErrDamaged):
		r.gaps = append(r.gaps, Gap{Node: node.name, File: file, Reason: FileUnreadable,
			Message: fmt.Sprintf("Skipped: %v. This node's files are used unverified.", err)})
	case err != nil:
		r.gaps = append(r.gaps, skipped(node.name, file, err))
		return
	case r.Name == "":
		r.Run = node.manifest.Run
	}
	r.nodes = append(r.nodes, node)
}

// Only returns the run with just the named nodes. No names means all.
func (r *Run) Only(names ...string) (*Run, error) {
	if len(names) == 0 {
		return r, nil
	}
	for _, name := range names {
		if !slices.ContainsFunc(r.nodes, func(n *nodeFolder) bool { return n.name == name }) {
			return nil, fmt.Errorf("the run %s has no files from the node %q; it has %s", r.Name, name, r.nodeNames())
		}
	}
	part, _ := r.Among(names...)
	return part, nil
}

// Among returns the run with just those of the named nodes that it has, and whether it has any.
// A node that left no files counts, so that a result can say so.
func (r *Run) Among(names ...string) (*Run, bool) {
	part := r.filter(func(node string) bool { return slices.Contains(names, node) })
	return part, len(part.nodes)+len(part.absentNodes()) > 0
}

func (r *Run) filter(keep func(node string) bool) *Run {
	part := *r
	part.nodes = slices.DeleteFunc(slices.Clone(r.nodes), func(n *nodeFolder) bool { return !keep(n.name) })
	part.gaps = slices.DeleteFunc(slices.Clone(r.gaps), func(g Gap) bool { return g.Node != "" && !keep(g.Node) })
	if r.record != nil {
		record := *r.record
		record.Nodes = slices.DeleteFunc(slices.Clone(record.Nodes), func(n artifact.NodeRecord) bool { return !keep(n.Name) })
		part.record = &record
	}
	return &part
}

func (r *Run) nodeNames() string {
	names := make([]string, len(r.nodes))
	for i, node := range r.nodes {
		names[i] = node.name
	}
	return someOf(names)
}

func nodesOf(dir string) string { return filepath.Join(dir, artifact.NodesFolder("")) }

func isRun(dir string) bool {
	return exists(filepath.Join(dir, artifact.RecordFile)) || exists(nodesOf(dir))
}

func isNodes(dir string) bool { return sameFile(dir, nodesOf(filepath.Join(dir, ".."))) }

// isNode goes by a manifest's content, as other programs use its name too, or else by the folder's place.
func isNode(dir string) bool {
	if _, err := readManifest(dir, artifact.ManifestFile); err == nil {
		return true
	}
	info, err := os.Stat(dir)
	return err == nil && info.IsDir() && !isRun(dir) && isNodes(filepath.Join(dir, "..")) && exists(filepath.Join(dir, "..", "..", artifact.RecordFile))
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
