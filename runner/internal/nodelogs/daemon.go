//go:build linux

package nodelogs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

const (
	// maxBytes is how much of the end of a file or of a journal is read.
	maxBytes = 8 << 20
	// savedBytes and savedLines are how much of the end of a file WriteFile writes.
	savedBytes, savedLines = 3 << 20, 10_000
	// patience is how long a file or journalctl may take. On a starved node, journalctl needs seconds just to start.
	patience = 8 * time.Second
)

var fileReads = stuck.Reads[artifact.Daemon]{Patience: patience}

// usualFiles are where distributions keep a log that is not in the journal.
var usualFiles = map[artifact.Daemon][]string{
	artifact.Kubelet: {"/var/lib/rancher/rke2/agent/logs/kubelet.log", "/var/log/kubelet.log", "/var/log/kubelet/kubelet.log", "/var/log/k3s.log"},
	artifact.Containerd: {
		"/var/lib/rancher/k3s/agent/containerd/containerd.log", "/var/lib/rancher/rke2/agent/containerd/containerd.log",
		"/var/log/containerd.log", "/var/log/containerd/containerd.log",
	},
	artifact.CRIO: {"/var/log/crio/crio.log", "/var/log/crio.log"},
}

// Daemon is one daemon's log.
type Daemon struct {
	host host.Host
	name artifact.Daemon
	// pid is the last of its processes that was seen, and stderr what that one's standard error led to.
	pid    int
	stderr string
	// parent is the process that started it, which may write its log for it.
	parent int
}

// Of returns the log of a daemon.
func Of(h host.Host, name artifact.Daemon) *Daemon { return &Daemon{host: h, name: name} }

// Notice looks where a process of the daemon writes, which can no longer be seen once that has ended.
func (d *Daemon) Notice(pid int) {
	if pid != 0 && pid != d.pid {
		if target, err := os.Readlink(d.descriptor(pid)); err == nil {
			d.pid, d.stderr = pid, target
			if process := proctree.Identify(d.host.Proc, pid); process != nil {
				d.parent = process.Parent
			}
		}
	}
}

func (d *Daemon) descriptor(pid int) string { return d.host.Proc + "/" + strconv.Itoa(pid) + "/fd/2" }

// Read returns the log, or nil if none was found. With an error it may still return a part.
func (d *Daemon) Read(ctx context.Context) (*census.Log, error) {
	// systemd gives a service a socket to its journal. A file in a usual place is then most likely left over.
	if strings.HasPrefix(d.stderr, "socket:") {
		if log, err := d.readJournal(ctx); log != nil || err != nil {
			return log, err
		}
		return d.readFiles()
	}
	if log, err := d.readFiles(); log != nil || err != nil {
		return log, err
	}
	return d.readJournal(ctx)
}

// WriteFile writes the end of the daemon's log file with the newest line first, so that a cut costs the
// oldest, and returns the file's name. The error is host.ErrAbsent if the daemon logs to no file.
func (d *Daemon) WriteFile(w io.Writer) (name string, err error) {
	if strings.HasPrefix(d.stderr, "socket:") {
		return "", host.ErrAbsent
	}
	file, name := d.open()
	if file == nil {
		return "", host.ErrAbsent
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return name, err
	}
	start := max(0, info.Size()-savedBytes)
	text, err := io.ReadAll(io.NewSectionReader(file, start, savedBytes))
	if start > 0 {
		_, text, _ = bytes.Cut(text, []byte("\n")) // The first line lacks its beginning.
	}
	for n := 0; err == nil && len(text) > 0 && n < savedLines; n++ {
		text = bytes.TrimSuffix(text, []byte("\n"))
		begin := bytes.LastIndexByte(text, '\n') + 1
		_, err = fmt.Fprintf(w, "%s\n", text[begin:])
		text = text[:begin]
	}
	return name, err
}

func (d *Daemon) readJournal(ctx context.Context) (*census.Log, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	journal, now := host.NewBuffer(maxBytes), time.Now()
	_, err := host.ReadUntil(ctx, func() (struct{}, error) {
		return struct{}{}, d.host.WriteJournalSince(ctx, journal, string(d.name), d.pid, now.Add(-census.LogAge))
	})
	text := journal.Bytes()
	switch {
	case errors.Is(err, host.ErrAbsent):
		return nil, nil
	case len(text) == 0 && (err != nil || !strings.HasPrefix(d.stderr, "socket:")):
		return nil, err
	}
	return &census.Log{Source: "journal", Lines: parseJournal(text, time.Now())}, err
}

func (d *Daemon) readFiles() (*census.Log, error) {
	type outcome struct {
		log *census.Log
		err error
	}
	seen := *d // The read can outlive this call.
	read := stuck.One(&fileReads, d.name, func() outcome {
		file, name := seen.open()
		if file == nil {
			return outcome{}
		}
		defer file.Close()
		lines, err := seen.readEnd(file)
		if err != nil {
			return outcome{err: err}
		}
		return outcome{log: &census.Log{Source: name, Lines: lines}}
	})
	if !read.Done {
		return nil, fmt.Errorf("its file did not answer in %s", patience)
	}
	return read.Value.log, read.Value.err
}

// open returns the file that the daemon's standard error goes to, directly or through its parent, or else the
// usual file that was written last, or nil.
func (d *Daemon) open() (found *os.File, name string) {
	if path.IsAbs(d.stderr) {
		// The descriptor also leads to a file that was deleted, or is outside the node's root.
		if now, _ := os.Readlink(d.descriptor(d.pid)); strings.HasPrefix(now, d.stderr) {
			found, _ = openRegular(d.descriptor(d.pid))
		}
		if found == nil {
			found, _ = openRegular(d.host.Resolve(d.stderr))
		}
		if found != nil {
			return found, d.stderr
		}
	}
	if strings.HasPrefix(d.stderr, "pipe:") {
		if found, name = d.openParentsFile(); found != nil {
			return found, name
		}
	}
	var latest time.Time
	for _, usual := range usualFiles[d.name] {
		if file, written := openRegular(d.host.Resolve(usual)); file != nil {
			if written.After(latest) {
				file, found, name, latest = found, file, usual, written
			}
			_ = file.Close() // It may be nil, and nothing was written.
		}
	}
	return found, name
}

// openParentsFile returns the file with the daemon's name that its parent has open, or nil. k3s and RKE2
// copy their daemons' output to such a file in their data directory, which need not be the usual one.
func (d *Daemon) openParentsFile() (*os.File, string) {
	folder := d.host.Proc + "/" + strconv.Itoa(d.parent) + "/fd/"
	descriptors, _ := os.ReadDir(folder) // It may have ended.
	for _, descriptor := range descriptors[:min(len(descriptors), proctree.MaxOwnDescriptors)] {
		if name, _ := os.Readlink(folder + descriptor.Name()); path.Base(name) == string(d.name)+".log" {
			file, _ := openRegular(folder + descriptor.Name())
			return file, name
		}
	}
	return nil, ""
}

// openRegular returns nil for all but a plain file. Reading a pipe or a terminal would take lines from their reader.
func openRegular(name string) (_ *os.File, written time.Time) {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return nil, time.Time{}
	}
	file, _ := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0) // Then the next place is tried.
	return file, info.ModTime()
}

func (d *Daemon) readEnd(file *os.File) ([]census.Line, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if time.Since(info.ModTime()) > census.LogAge {
		return []census.Line{}, nil
	}
	size := min(info.Size(), maxBytes)
	return parseFile(io.NewSectionReader(file, info.Size()-size, size), d.zone(), time.Now())
}

func (d *Daemon) zone() *time.Location {
	data, _ := d.host.ReadFile("/etc/localtime") // A node without one is on UTC.
	if zone, err := time.LoadLocationFromTZData("node", data); err == nil {
		return zone
	}
	return time.UTC
}
