//go:build linux

package filesystems

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
	"github.com/nodeobs/node-observability-operator/runner/internal/mounts"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
	"github.com/nodeobs/node-observability-operator/runner/internal/statfs"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
	"github.com/nodeobs/node-observability-operator/runner/internal/survey"
)

const (
	// maxAbandoned is how many threads may be left waiting for one mount. It is not 1, as a sound server can lose a request.
	maxAbandoned = 2
	// slowServerSeconds is the answer from which a mount's server is looked for.
	slowServerSeconds = 0.5
)

// servers asks the file systems that need a server. A node that has none starts no prober.
type servers struct {
	asked   []*fileSystem
	targets []statfs.Target
	prober  *statfs.Prober
	// connections has the PID that holds each FUSE connection. It is nil until it is needed.
	connections map[int64]int
}

// newServers takes a mount for hung, without asking, if the probers of earlier runs still wait for it.
func (w *Watch) newServers() *servers {
	abandoned := statfs.Abandoned{}
	for _, p := range w.opening.Processes {
		// A pod's process could take the name, to have a mount blamed.
		if strings.HasPrefix(p.Name, proctree.ProberPrefix) && p.Exiting() && (p.PodUID == "" || p.Parent == os.Getpid()) {
			abandoned.Add(w.opening.File(p.PID, "task"))
		}
	}
	s := &servers{}
	for _, fs := range w.all {
		if fs.viaServer && abandoned.On(fs.mount.Device) >= maxAbandoned {
			fs.last.Hung = true
		} else if fs.viaServer {
			s.asked = append(s.asked, fs)
		}
	}
	s.targets = w.targets(s.asked)
	return s
}

func (s *servers) ask() (err error) {
	if len(s.asked) == 0 {
		return nil
	}
	for _, fs := range s.asked {
		fs.last = statfs.Answer{}
	}
	if s.prober == nil {
		if s.prober, err = statfs.Start(); err != nil {
			return err
		}
	}
	answers, err := s.prober.Ask(s.targets)
	if err != nil {
		s.asked = nil // A late reply would pass for the next one.
	}
	for i, answer := range answers {
		s.asked[i].last = answer
	}
	return err
}

// stop ends the prober. One that cannot end is moved out of the runner's pod, so that the pod can.
func (s *servers) stop(closing survey.Reading) error {
	if s.prober == nil {
		return nil
	}
	if pid := s.prober.Stop(); pid != 0 && closing.Members != nil {
		if err := closing.Members.Release(pid); err != nil {
			return fmt.Errorf("the process %d waits for a mount, and could not be moved out of the runner's pod: %w", pid, err)
		}
	}
	return nil
}

// processOf returns the server of a FUSE mount, or 0. The kernel tells since Linux 6.16.
func (s *servers) processOf(snapshot *proctree.Snapshot, m *mounts.Mount) int {
	if s.connections == nil {
		s.connections = map[int64]int{}
		var pids []int
		for _, p := range snapshot.Processes {
			if p.Files > 0 {
				pids = append(pids, p.PID)
			}
		}
		for i, held := range stuck.Each(&descriptorReads, pids, func(pid int) []int64 { return fuseConnections(snapshot, pid) }) {
			for _, connection := range held.Value {
				s.connections[connection] = pids[i] // Where a launcher keeps a copy, the server is the later process.
			}
		}
	}
	return s.connections[int64(unix.Major(m.Device))<<20|int64(unix.Minor(m.Device))]
}

func fuseConnections(snapshot *proctree.Snapshot, pid int) (connections []int64) {
	const firstFew = 64                               // A server opens /dev/fuse as it starts.
	dir, _ := kernfile.Open(snapshot.File(pid, "fd")) // It may have ended.
	defer dir.Close()
	var buf [256]byte
	seen := 0
	for entry := range dir.Entries() {
		if string(dir.Link(entry.Name, buf[:])) == "/dev/fuse" {
			connections = append(connections, kernfile.Value(kernfile.Read(snapshot.File(pid, "fdinfo/"+entry.Name), buf[:]), "fuse_connection:"))
		}
		if seen++; seen == firstFew {
			break
		}
	}
	return connections
}
