//go:build linux

// Package tables measures the kernel's tables that can fill up, and finds who holds most of each.
package tables

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
	"github.com/nodeobs/node-observability-operator/runner/internal/mounts"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
	"github.com/nodeobs/node-observability-operator/runner/internal/survey"
)

// Watch is the tables as they were when the window opened.
type Watch struct {
	proc     string
	thorough bool
	opening  reading
	// sockets has only the processes with very many descriptors.
	sockets map[int]int64
}

// reading is what is read at both ends of the window.
type reading struct {
	survey.Reading
	tasks, files int64
	connections  connections
	groups       []string
	allGroups    bool
	// mounts is nil if noMounts says why.
	mounts   *mounts.Table
	noMounts error
}

// Open takes the first reading. proc is the node's /proc. Unless it is thorough, it does not learn how sockets grow, or who opens connections.
func Open(proc string, opening survey.Reading, thorough bool) *Watch {
	w := &Watch{proc: proc, thorough: thorough, opening: read(proc, opening)}
	w.opening.connections = readConnections(proc, false)
	if thorough {
		descriptors, _ := opening.Descriptors(manyDescriptors) // The last reading says if there are too many.
		w.sockets = countSockets(opening.Snapshot, descriptors)
	}
	return w
}

func read(proc string, at survey.Reading) reading {
	var buf [128]byte
	r := reading{Reading: at, files: number(proc + "/sys/fs/file-nr")}
	_, tasks, _ := bytes.Cut(kernfile.Read(proc+"/loadavg", buf[:]), []byte("/"))
	r.tasks = kernfile.Number(tasks)
	if at.Members != nil {
		r.groups, r.allGroups = at.Members.MostGroups()
	}
	r.mounts, r.noMounts = at.Mounts()
	return r
}

// number returns the number that a file begins with, or 0.
func number(path string) int64 {
	var buf [64]byte
	return kernfile.Number(kernfile.Read(path, buf[:]))
}

// End takes the last reading, and returns the census's file.
func (w *Watch) End(closing survey.Reading) *census.Tables {
	was, now := w.opening, read(w.proc, closing)
	now.connections = readConnections(w.proc, w.thorough)
	file := &census.Tables{Header: census.Between(was.At, now.At), Tables: []census.Table{w.tasks(was, now), w.openFiles(was, now)}}
	lacks := func(format string, limit int) { file.Incomplete = append(file.Incomplete, fmt.Sprintf(format, limit)) }

	if now.mounts == nil {
		file.Incomplete = append(file.Incomplete, "the mounts were not counted: "+now.noMounts.Error())
	} else if file.Tables = append(file.Tables, w.mounts(was, now)); now.mounts.Cut {
		lacks("only the first %d mounts were counted", mounts.Max)
	}
	if now.Members != nil {
		if file.Tables = append(file.Tables, groups(was, now)); !now.allGroups {
			lacks("only the first %d cgroups were counted", cgroups.MaxGroups)
		}
	}
	if c := now.connections; c.limit > 0 {
		table := census.Table{Name: census.TrackedConnections, Setting: "net.netfilter.nf_conntrack_max", Used: census.Level{Now: c.count, Limit: c.limit}, Holders: c.openers}
		if was.connections.limit > 0 {
			table.Used.Growth = c.count - was.connections.count
		}
		file.Tables = append(file.Tables, table)
	} else if c.err != nil {
		file.Incomplete = append(file.Incomplete, "the tracked connections were not counted: "+c.err.Error())
	}

	descriptors, whole := now.LikelyDescriptors()
	if !whole {
		file.Incomplete = append(file.Incomplete, "there are too many descriptors to look at each, so sockets are estimated and inotify may have more")
	}
	instances, watches, allWatches := w.inotify(now.Snapshot, descriptors)
	if !allWatches {
		file.Incomplete = append(file.Incomplete, "not all inotify watches were counted in time")
	}
	file.Tables = append(file.Tables, instances, watches, w.socketsTable(now.Snapshot, descriptors))
	// A table with neither a count nor a limit is one that this kernel does not have.
	file.Tables = slices.DeleteFunc(file.Tables, func(t census.Table) bool { return t.Used == census.Level{} })
	return file
}

func (w *Watch) tasks(was, now reading) census.Table {
	count := func(r reading) shares {
		held := shares{}
		for _, p := range r.Processes {
			who := holder{podUID: p.PodUID}
			if p.PodUID == "" {
				who.pid = p.PID
			}
			held[who] += int64(p.Threads + p.Zombies) // A zombie keeps its PID until its parent reaps it.
		}
		return held
	}
	table := census.Table{
		Name: census.Tasks, Setting: "kernel.pid_max", Holders: count(now).largest(count(was)),
		Used: census.Level{Now: now.tasks, Growth: now.tasks - was.tasks, Limit: number(w.proc + "/sys/kernel/pid_max")},
	}
	if threads := number(w.proc + "/sys/kernel/threads-max"); threads > 0 && threads < table.Used.Limit {
		table.Setting, table.Used.Limit = "kernel.threads-max", threads
	}
	return table
}

func (w *Watch) openFiles(was, now reading) census.Table {
	count := func(r reading) shares {
		held := make(shares, len(r.Processes))
		for _, p := range r.Processes {
			held[process(p)] = int64(p.Files)
		}
		return held
	}
	return census.Table{
		Name: census.OpenFiles, Setting: "fs.file-max", Holders: count(now).largest(count(was)),
		Used: census.Level{Now: now.files, Growth: now.files - was.files, Limit: number(w.proc + "/sys/fs/file-max")},
	}
}

func process(p *proctree.Process) holder { return holder{podUID: p.PodUID, pid: p.PID} }

func (w *Watch) mounts(was, now reading) census.Table {
	if was.mounts == nil {
		was = now
	}
	points := func(r reading) owned {
		var o owned
		owners := mounts.OwnersIn(r.Members)
		for _, m := range r.mounts.Mounts {
			o.add(owners.PodOf(m.Point), m.Point)
		}
		return o
	}
	table := tableOfPaths(census.Mounts, points(was), points(now), now.mounts.Cut)
	table.Setting, table.Used.Limit = "fs.mount-max", number(w.proc+"/sys/fs/mount-max")
	return table
}

func groups(was, now reading) census.Table {
	paths := func(r reading) owned {
		var o owned
		for _, group := range r.groups {
			o.add(r.Members.Owner(group).PodUID, group)
		}
		return o
	}
	return tableOfPaths(census.Cgroups, paths(was), paths(now), !now.allGroups)
}
