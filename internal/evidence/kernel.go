package evidence

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// KernelMessage is a line of the kernel's log that tells of trouble, or of its end. Only the fields that its wording has are set.
type KernelMessage struct {
	census.Line
	Kind KernelKind
	// Device is the kernel's name for a disk, a partition, an NVMe controller or a network device.
	Device string
	// Task is the thread that the message is about, and Holder the one that has the lock which it waits for.
	Task, Holder KernelTask
	// Cgroup is the path of the task's.
	Cgroup string
	// Seconds is how long a task was blocked, or a CPU stuck.
	Seconds int64
	// Function is where in the kernel an oops or a lockup happened, and Module has that function unless it is built in.
	Function, Module string
	OOM              OOM
}

// KernelTask is a thread. Any process can choose its name, so only the ID says whose it is.
type KernelTask struct {
	Name string
	// ID is the process's PID only for its first thread.
	ID int
}

// OOM is what the kernel says of an [OOMKill].
type OOM struct {
	Scope OOMScope
	// LimitedCgroup is the one whose limit was reached.
	LimitedCgroup string
	// RSSBytes is the victim's resident memory: anonymous, of files, and shared. It includes that of the processes that were killed with it.
	RSSBytes int64
	// Largest is the machine's largest process at that moment. It is zero if the kernel logged no table of them.
	Largest OOMTask
}

// OOMScope says whose memory ran out. It is empty if the log does not tell.
type OOMScope string

// The scopes.
const (
	OOMOfNode   OOMScope = "node"
	OOMOfCgroup OOMScope = "cgroup"
	// OOMOfNUMANodes is the memory that a cpuset or a memory policy binds the task to.
	OOMOfNUMANodes OOMScope = "NUMA nodes"
)

// PodUID is that of the pod whose cgroup the task was in, or empty.
func (m KernelMessage) PodUID() string { return podOfCgroup(m.Cgroup) }

// AtOwnLimit reports whether an OOM kill was for the limit of the victim's pod or container, and not for one above it.
func (m KernelMessage) AtOwnLimit() bool {
	uid := m.PodUID()
	return uid != "" && uid == podOfCgroup(m.OOM.LimitedCgroup)
}

// The systemd cgroup driver writes the UID with underscores.
var podCgroup = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^.*pod([0-9a-f][0-9a-f_-]{31,35})`) })

func podOfCgroup(path string) string {
	if fields := podCgroup().FindStringSubmatch(path); fields != nil {
		return strings.ReplaceAll(fields[1], "_", "-")
	}
	return ""
}

// reportTime is how long the kernel may take over the lines of one report, as a serial console is slow.
const reportTime = 5 * time.Second

// ParseKernelLog returns the messages among the kernel's lines, oldest first. The lines that tell of one OOM kill become one message.
func ParseKernelLog(lines []census.Line) (messages []KernelMessage) {
	// These are the indexes of the messages that a later line may add to.
	lastKill, lastGroupKill, lastFault := -1, -1, -1
	continues := func(i int, m KernelMessage) bool { return i >= 0 && m.Time.Sub(messages[i].Time) <= reportTime }
	var table oomTable
	for _, line := range lines {
		m, is := ParseKernelLine(line)
		switch {
		case !is:
			table.read(line.Text)
			continue
		case m.Kind == codeAddress:
			if continues(lastFault, m) {
				messages[lastFault].Function, messages[lastFault].Module = m.Function, m.Module
			}
			lastFault = -1
			continue
		case m.Kind == Oops || m.Kind == SoftLockup || m.Kind == HardLockup:
			lastFault = len(messages)
		case m.Kind == groupKill:
			lastGroupKill = lastKill
			continue
		case m.Kind == OOMKill && m.Cgroup == "" && lastGroupKill == lastKill && continues(lastKill, m):
			if kill := &messages[lastKill]; m.Task != kill.Task { // The first victim is logged again among the rest.
				kill.OOM.RSSBytes += m.OOM.RSSBytes
			}
			continue
		case m.Kind == OOMKill:
			if continues(lastKill, m) && messages[lastKill].addToKill(m) {
				continue
			}
			lastKill, m.OOM.Largest, table = len(messages), table.largest, oomTable{}
		}
		messages = append(messages, m)
	}
	return messages
}

// addToKill reports whether a later line is about the same kill. The cgroups come first, and the victim's size last.
func (m *KernelMessage) addToKill(later KernelMessage) bool {
	if m.OOM.RSSBytes > 0 || later.Cgroup != "" || m.Task.ID != 0 && m.Task.ID != later.Task.ID {
		return false
	}
	m.Task, m.OOM.RSSBytes, m.OOM.Scope = later.Task, later.OOM.RSSBytes, cmp.Or(m.OOM.Scope, later.OOM.Scope)
	return true
}

// ParseKernelLine reads one line by itself.
func ParseKernelLine(line census.Line) (_ KernelMessage, is bool) {
	for i := range wordings {
		w := &wordings[i]
		if !w.mayMatch(line.Text) {
			continue
		}
		pattern := w.pattern()
		if fields := pattern.FindStringSubmatch(line.Text); fields != nil {
			return newKernelMessage(line, w.kind, pattern, fields), w.kind != harmless
		}
	}
	return KernelMessage{}, false
}

// newKernelMessage fills in the fields that a pattern's groups are named for.
func newKernelMessage(line census.Line, kind KernelKind, pattern *regexp.Regexp, fields []string) KernelMessage {
	m := KernelMessage{Line: line, Kind: kind}
	for i, name := range pattern.SubexpNames() {
		text := fields[i]
		if text == "" {
			continue
		}
		switch name {
		case "device":
			m.Device = text
		case "task":
			m.Task.Name = text
		case "id":
			m.Task.ID = int(digits(text))
		case "holder":
			m.Holder.Name = text
		case "holderID":
			m.Holder.ID = int(digits(text))
		case "cgroup":
			m.Cgroup = text
		case "seconds":
			m.Seconds = digits(text)
		case "function":
			m.Function = text
		case "module":
			m.Module = text
		case "limited":
			m.OOM.LimitedCgroup, m.OOM.Scope = text, OOMOfCgroup
		case "scope":
			m.OOM.Scope = oomScope(text)
		case "kB":
			m.OOM.RSSBytes += digits(text) << 10
		}
	}
	return m
}

func oomScope(word string) OOMScope {
	switch word {
	case "NONE", "Out of memory":
		return OOMOfNode
	case "MEMCG", "Memory cgroup out of memory":
		return OOMOfCgroup
	}
	return OOMOfNUMANodes
}

// digits reads a number that a pattern has matched, and so is short enough.
func digits(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
