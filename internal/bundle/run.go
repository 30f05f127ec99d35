// Package bundle opens a run's files, in a folder or any other fs.FS, and hands them out
// only after checking them against their manifest. What is absent, damaged or foreign
// becomes a [Gap], and the rest is still read.
//
//	run, err := bundle.Open("out")
//	for _, node := range run.Nodes {
//		reader := node.NewReader()
//		reader.Load("kubelet-cpu.pprof", limit, parse)
//		gaps = append(gaps, reader.Gaps...)
//	}
//
// Every string in a result may come from a file, so escape it before showing it.
package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// Run is the folder of one run.
type Run struct {
	artifact.Run
	// Dir names the folder that the paths in results are relative to.
	Dir string
	// Nodes are those that left files.
	Nodes []*Node
	// Gaps are the files and folders that were skipped while the run was opened. [Run.Shortfalls] has these and more.
	Gaps []Gap
	// DesktopFiles are what a file manager or an archiver added, outside the nodes' folders.
	DesktopFiles []string
	// Archived says that the files are in an archive, so that their paths lead to nothing on disk.
	Archived bool
	// Loose is nil unless the run was put together from loose files.
	Loose *Loose

	files fs.FS
	// record is nil in a folder that was copied from the nodes.
	record *artifact.Record
}

func openRun(files fs.FS, dir string) (*Run, error) {
	run := &Run{Dir: dir, files: files}
	run.addRecord()
	beside, _ := fs.ReadDir(files, ".") // An error costs only the note on desktop files.
	for _, entry := range beside {
		if desktopFile(entry.Name()) {
			run.DesktopFiles = append(run.DesktopFiles, entry.Name())
		}
	}
	entries, err := fs.ReadDir(files, artifact.NodesFolder(""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var folders []*Node
	for _, entry := range entries {
		switch folder := artifact.NodeFolder("", entry.Name()); {
		case desktopFile(entry.Name()):
			run.DesktopFiles = append(run.DesktopFiles, folder)
		case hidden(entry.Name()):
		case entry.IsDir():
			folders = append(folders, openNode(files, folder, entry.Name()))
		default:
			run.Gaps = append(run.Gaps, Gap{File: folder, Reason: FileForeign, Message: "Skipped: it is not a node's folder."})
		}
	}
	run.addOwnNodes(folders)
	run.addEarlyLooks()
	return run.finishOpening()
}

// addOwnNodes adds one folder for each node, and a gap for every other folder.
func (r *Run) addOwnNodes(folders []*Node) {
	listed, taken := map[string]bool{}, map[string]bool{}
	for name := range r.entries() {
		listed[name] = true
	}
	// A folder that has its node's name comes before any copy of it. One that was only renamed still counts.
	for _, renamed := range []bool{false, true} {
		for _, folder := range folders {
			if (path.Base(folder.folder) != folder.Name) != renamed {
				continue
			}
			if why := whyForeign(folder, listed, taken); why != "" {
				r.Gaps = append(r.Gaps, Gap{File: folder.folder, Reason: FileForeign, Message: "Skipped: " + why + "."})
				continue
			}
			taken[folder.Name] = true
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

func openNodeAlone(files fs.FS, dir, name string) (*Run, error) {
	run := &Run{Dir: dir, files: files}
	run.addNode(openNode(files, ".", name))
	return run.finishOpening()
}

// joinNodes gives each node its result, and what was asked of it.
func (r *Run) joinNodes() {
	entries, request := r.entries(), r.Request()
	for _, node := range r.Nodes {
		entry, m := entries[node.Name], node.Manifest
		entry.Name = node.Name
		switch {
		case node.Early:
			node.joinEarly(entry)
		case m == nil:
			node.Request, node.Result = request, entry
		case m.Run.Folder() == r.Folder():
			node.Request, node.Result = m.Request, protocol.JoinNode(entry, m)
		default:
			// A manifest from another run disproves nothing that this run's record says.
			node.Request, node.Result = m.Request, protocol.JoinNode(artifact.NodeRecord{Name: node.Name}, m)
			node.Result.Errors = append(node.Result.Errors, entry.Errors...)
		}
	}
}

// finishOpening fails for a run in which nothing can be read.
func (r *Run) finishOpening() (*Run, error) {
	switch {
	case len(r.Nodes) > 0 || r.record != nil && !slices.ContainsFunc(r.Gaps, Gap.LimitsVerdict):
		r.joinNodes()
		if r.Name == "" {
			r.Name = filepath.Base(r.Dir)
		}
		return r, nil
	case len(r.Gaps) > 0:
		return nil, fmt.Errorf("nothing in %s can be read. %s: %s", r.Dir, r.Gaps[0].File, r.Gaps[0].Message)
	}
	return nil, fmt.Errorf("%s holds no node's files: download the run again with `kubectl nodeobs get`", r.Dir)
}

// ReadRecord reads run.json anew. So the caller may change the result, and it has the nodes that a filter left out.
func (r *Run) ReadRecord() (*artifact.Record, error) {
	var data bytes.Buffer
	if err := readFile(&data, r.files, artifact.RecordFile, MaxFileSize); err != nil {
		return nil, err
	}
	return artifact.ReadRecord(&data)
}

func (r *Run) addRecord() {
	switch record, err := r.ReadRecord(); {
	case err == nil:
		r.record, r.Run = record, record.Run
	case !errors.Is(err, fs.ErrNotExist):
		r.Gaps = append(r.Gaps, skipped("", artifact.RecordFile, err))
	}
}

func (r *Run) addNode(node *Node) {
	switch err, file := node.manifestErr, node.Path(artifact.ManifestFile); {
	case errors.Is(err, fs.ErrNotExist):
		r.Gaps = append(r.Gaps, Gap{Node: node.Name, File: file, Reason: FileMissing,
			Message: "The collection or the download did not end, so this node's files are used unverified."})
	case errors.Is(err, artifact.ErrDamaged):
		r.Gaps = append(r.Gaps, Gap{Node: node.Name, File: file, Reason: FileUnreadable,
			Message: fmt.Sprintf("Skipped: %v. This node's files are used unverified.", err)})
	case err != nil:
		r.Gaps = append(r.Gaps, skipped(node.Name, file, err))
		return
	case r.Name == "":
		r.Run = node.Manifest.Run
	}
	r.Nodes = append(r.Nodes, node)
}

// Locate returns a file's path with the run's folder in front, for results that cover several runs.
func (r *Run) Locate(file string) string { return path.Join(filepath.ToSlash(r.Dir), file) }

// Located returns a copy of gaps in which each file is named as [Run.Locate] does.
func (r *Run) Located(gaps []Gap) []Gap {
	gaps = slices.Clone(gaps)
	for i, gap := range gaps {
		gaps[i].File = r.Locate(gap.File)
	}
	return gaps
}
