//go:build linux

package peers

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
)

const (
	// mostNew is how many of the latest PIDs one sample looks at.
	mostNew = 48
	// mostSearched is how many processes one search looks at, and mostRecent how many of them are kept from earlier samples.
	mostSearched, mostRecent = 128, 32
	// lasting is the age from which a process is not short-lived.
	lasting = 2 * time.Second
)

// client is a process that has connected.
type client struct {
	pid, parent  int
	name, podUID string
	shortLived   bool
}

// finder finds the processes that hold sockets.
type finder struct {
	proc    string
	opening *proctree.Snapshot
	lastPID int
	// justSeen has the sockets of the processes that had just begun at the last look.
	justSeen map[uint32]*client
	// recent has the latest clients and other new processes, the last one first.
	recent []int
	// rest has the processes that held more than the standard descriptors as the window opened, the youngest first.
	rest []int
}

func newFinder(proc string, opening *proctree.Snapshot) *finder {
	f := &finder{proc: proc, opening: opening, lastPID: proctree.LastPID(proc)}
	youngest := slices.SortedFunc(slices.Values(opening.Processes), func(a, b *proctree.Process) int { return cmp.Compare(opening.Age(a), opening.Age(b)) })
	for _, p := range youngest {
		if p.Files > 3 && p.Files < 1000 && len(f.rest) < mostSearched-mostRecent {
			f.rest = append(f.rest, p.PID)
		}
	}
	return f
}

// lookAtNewProcesses notes the sockets of the processes that have begun since the last call, which may be gone in a moment.
func (f *finder) lookAtNewProcesses() (begun, withSockets bool) {
	last := proctree.LastPID(f.proc)
	var pids []int
	for pid := last; pid != f.lastPID && pid > max(0, last-mostNew); pid-- {
		if proctree.IsProcess(f.proc, pid) {
			pids = append(pids, pid)
		}
	}
	begun, f.lastPID, f.justSeen = last != f.lastPID, last, map[uint32]*client{}
	for i, descriptors := range proctree.ReadDescriptors(f.proc, pids...) {
		f.remember(pids[i])
		if len(descriptors.Sockets) > 0 {
			holder := f.identify(pids[i])
			for _, socket := range descriptors.Sockets {
				f.justSeen[socket.Inode] = holder
			}
		}
	}
	return begun, len(f.justSeen) > 0
}

func (f *finder) remember(pid int) {
	f.recent = slices.Insert(slices.DeleteFunc(f.recent, func(other int) bool { return other == pid }), 0, pid)
	f.recent = f.recent[:min(len(f.recent), mostRecent)]
}

// search looks for the clients of new connections, among the likeliest processes.
func (f *finder) search(connections []*connection) {
	wanted := map[uint32]*connection{}
	for _, c := range connections {
		if c.client = f.justSeen[c.otherEnd]; c.client == nil {
			wanted[c.otherEnd] = c
		}
	}
	for pids := range slices.Chunk(slices.Concat(f.recent, f.rest), 16) {
		if len(wanted) == 0 {
			return
		}
		for i, descriptors := range proctree.ReadDescriptors(f.proc, pids...) {
			f.claim(wanted, pids[i], descriptors)
		}
	}
}

// claim gives a process those of the wanted connections whose other end it holds.
func (f *finder) claim(wanted map[uint32]*connection, pid int, descriptors proctree.Descriptors) {
	for _, socket := range descriptors.Sockets {
		if c := wanted[socket.Inode]; c != nil {
			c.client = f.identify(pid)
			f.remember(pid)
			delete(wanted, socket.Inode)
		}
	}
}

// identify returns nil if the process has ended.
func (f *finder) identify(pid int) *client {
	p := proctree.Identify(f.proc, pid)
	if p == nil {
		return nil
	}
	members := f.opening.Members
	c := &client{pid: pid, parent: p.Parent, name: p.Name, podUID: members.Owner(members.GroupNow(pid)).PodUID, shortLived: f.isYoung(p)}
	// A loop may start each client through a process that is as short-lived, such as a subshell or timeout.
	for range 4 {
		parent := proctree.Identify(f.proc, c.parent)
		if !c.shortLived || parent == nil || !f.isYoung(parent) || parent.Is(f.opening.Find(parent.PID)) {
			break
		}
		c.parent = parent.Parent
	}
	return c
}

func (f *finder) isYoung(p *proctree.Process) bool { return proctree.AgeNow(f.proc, p) < lasting }
