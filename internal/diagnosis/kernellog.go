package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// The functions here serve the rules that read the kernel's log. A line says only that something once happened,
// so those rules ask how often it did, and whether it still does.

var needsKernelLog = needsCensus("the kernel's log", func(c *analysis.Census) bool { return c.Logs != nil && c.Logs.Kernel != nil })

// recentMessage is how long before the window a message may be, and still tell of the present.
const recentMessage = time.Minute

// kernelMessages are oldest first.
type kernelMessages []evidence.KernelMessage

// kernelSaid returns the messages of some kinds. There are none if the census lacks the kernel's log.
func kernelSaid(c *analysis.Census, kinds ...evidence.KernelKind) kernelMessages {
	return kernelMessages(c.KernelMessages).ofKind(kinds...)
}

func (all kernelMessages) ofKind(kinds ...evidence.KernelKind) kernelMessages {
	return all.where(func(m *evidence.KernelMessage) bool { return slices.Contains(kinds, m.Kind) })
}

func (all kernelMessages) where(keep func(*evidence.KernelMessage) bool) (kept kernelMessages) {
	for i := range all {
		if keep(&all[i]) {
			kept = append(kept, all[i])
		}
	}
	return kept
}

func (all kernelMessages) since(start time.Time) kernelMessages {
	return all.where(func(m *evidence.KernelMessage) bool { return !m.Time.Before(start) })
}

// afterBoot leaves out the node's first minute, in which drivers probe for hardware and a virtual machine often stalls.
func (all kernelMessages) afterBoot(c *analysis.Census) kernelMessages {
	booted := c.Booted
	if first := c.Process(1); first != nil {
		booted = c.Processes.To.Add(-time.Duration(first.AgeSeconds * float64(time.Second)))
	}
	return all.since(booted.Add(time.Minute))
}

// byDevice is in the order of each device's first message.
func (all kernelMessages) byDevice() (groups []kernelMessages) {
	index := map[string]int{}
	for _, m := range all {
		i, seen := index[m.Device]
		if !seen {
			i, groups = len(groups), append(groups, nil)
			index[m.Device] = i
		}
		groups[i] = append(groups[i], m)
	}
	return groups
}

// occasions counts the messages that are some time apart, as one mishap often makes a burst of lines.
func (all kernelMessages) occasions(apart time.Duration) (count int) {
	var counted time.Time
	for _, m := range all {
		if count == 0 || m.Time.Sub(counted) >= apart {
			count, counted = count+1, m.Time
		}
	}
	return count
}

// lastWithin reports whether there is a message in the window, or no longer than age before it.
func (all kernelMessages) lastWithin(c *analysis.Census, age time.Duration) bool {
	return len(all) > 0 && c.Logs.From.Sub(all.last().Time) <= age
}

// persist reports whether there were messages in three different seconds, and a recent one.
func (all kernelMessages) persist(c *analysis.Census) bool {
	return all.occasions(time.Second) >= 3 && all.lastWithin(c, recentMessage)
}

func (all kernelMessages) last() evidence.KernelMessage { return all[len(all)-1] }

// howOften words the count and the time of at least one message, as in "3 times in 40 s, last 5 s ago".
func (all kernelMessages) howOften(c *analysis.Census) string {
	ago := lasting(max(0, c.Logs.To.Sub(all.last().Time).Seconds())) + " ago"
	if len(all) == 1 {
		return "once, " + ago
	}
	return fmt.Sprintf("%s times in %s, last %s", number(int64(len(all))), lasting(max(1, all.last().Time.Sub(all[0].Time).Seconds())), ago)
}

// quote cites the last message, if there is any.
func (all kernelMessages) quote(e *analysis.Examination) []Evidence {
	if len(all) == 0 {
		return nil
	}
	return []Evidence{quoteLine(e, "", all.last().Line)}
}

// finding tells of at least one message, by the kind of the last. about is empty, or like " on sda".
func (all kernelMessages) finding(e *analysis.Examination, about string) Finding {
	return Finding{File: e.Census.LogsFile,
		Message: fmt.Sprintf("The kernel of %s logged %s%s %s.", e.Name, all.last().Kind, about, all.howOften(e.Census))}
}

// readKernelLog ends a remedy.
const readKernelLog = "To read the whole report, on the node: journalctl -k -n 200"
