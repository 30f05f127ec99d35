package analysis

import (
	"cmp"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
)

// Quantity is what a [Track] follows.
type Quantity string

// The quantities, as a sentence names them.
const (
	CPUUse         Quantity = "CPU"
	MemoryUse      Quantity = "memory"
	IOUse          Quantity = "I/O"
	LogGrowth      Quantity = "log"
	Threads        Quantity = "threads"
	OpenFiles      Quantity = "open files"
	Forks          Quantity = "forks"
	PodCount       Quantity = "pods"
	CPUPressure    Quantity = "CPU pressure"
	MemoryPressure Quantity = "memory pressure"
	IOPressure     Quantity = "I/O pressure"
)

// Format writes a value of the quantity.
func (q Quantity) Format(value float64) string {
	switch q {
	case CPUUse:
		return fmt.Sprintf("%.2f cores", value)
	case MemoryUse:
		return Bytes.Format(value)
	case IOUse, LogGrowth:
		return BytesPerSecond.Format(value)
	case CPUPressure, MemoryPressure, IOPressure:
		return Fraction.Format(value)
	case Forks:
		return humanize.Comma(int64(math.Round(value))) + "/s"
	}
	return humanize.Comma(int64(math.Round(value)))
}

// IsPressure reports whether the quantity is time that tasks waited for a resource.
func (q Quantity) IsPressure() bool {
	return q == CPUPressure || q == MemoryPressure || q == IOPressure
}

// isLevel is true of what piles up, and false of a rate.
func (q Quantity) isLevel() bool {
	return q == MemoryUse || q == Threads || q == OpenFiles || q == PodCount
}

// Track is one quantity of a daemon, a pod or the whole node, through a [Timeline].
type Track struct {
	Quantity Quantity
	// Daemon or Pod says whose it is. A track of the node has neither.
	Daemon artifact.Daemon
	Pod    *history.Pod
	Values history.Series
	// Rise is the last time that it clearly went up, or nil.
	Rise *Rise
}

// Whose is like kubelet, shop/cart-7d9f or "the node".
func (t *Track) Whose() string {
	if t.Pod != nil {
		return nameInHistory(t.Pod)
	}
	return cmp.Or(string(t.Daemon), "the node")
}

// DescribeRise is like "the CPU of kubelet rose from 0.05 cores to 1.20 cores". It is for a track that has a Rise.
func (t *Track) DescribeRise() string {
	return fmt.Sprintf("the %s of %s rose from %s to %s", t.Quantity, t.Whose(), t.Quantity.Format(t.Rise.From), t.Quantity.Format(t.Rise.To))
}

func nameInHistory(p *history.Pod) string {
	return (&Pod{UID: p.UID, Namespace: p.Namespace, Name: p.Name}).String()
}

// tracksOf returns the daemons' tracks, the node's and the pods', each with its rise. The least
// rises are above what a healthy node does from one minute to the next, short of starting a workload.
func tracksOf(f *history.File) (tracks []*Track) {
	const mib = 1 << 20
	add := func(whose Track, q Quantity, values history.Series, leastRise float64) {
		if len(values) > 0 {
			whose.Quantity, whose.Values, whose.Rise = q, values, lastRise(f.Times, values, leastRise, q.isLevel())
			tracks = append(tracks, &whose)
		}
	}
	for _, d := range f.Daemons {
		daemon := Track{Daemon: d.Name}
		add(daemon, CPUUse, whileRunning(d, d.Cores), 0.1)
		add(daemon, MemoryUse, whileRunning(d, d.RSSBytes), 64*mib)
		add(daemon, Threads, whileRunning(d, d.Threads), 50)
		add(daemon, OpenFiles, whileRunning(d, d.OpenFiles), 200)
	}
	n, memory := f.Node, float64(f.Node.TotalMemoryBytes)
	add(Track{}, CPUUse, n.Cores, max(0.5, float64(n.CPUs)/4))
	add(Track{}, MemoryUse, n.MemoryBytes, max(256*mib, memory/10))
	add(Track{}, CPUPressure, n.CPUPressure, 0.2)
	add(Track{}, MemoryPressure, n.MemoryPressure, 0.1)
	add(Track{}, IOPressure, n.IOPressure, 0.2)
	add(Track{}, Forks, n.ForksPerSecond, 50)
	add(Track{}, PodCount, n.Pods, 10)
	for i := range f.Pods {
		p := &f.Pods[i]
		add(Track{Pod: p}, CPUUse, p.Cores, 0.25)
		add(Track{Pod: p}, MemoryUse, p.MemoryBytes, max(128*mib, memory/50))
		add(Track{Pod: p}, IOUse, p.IOBytesPerSecond, 5*mib)
		add(Track{Pod: p}, LogGrowth, p.LogBytesPerSecond, mib/4)
		add(Track{Pod: p}, Threads, p.Tasks, 200)
	}
	return tracks
}

// whileRunning makes a daemon's values unknown while it was down, so that its return does not pass for a rise.
func whileRunning(d history.Daemon, values history.Series) history.Series {
	running := make(history.Series, len(values))
	for i, value := range values {
		if running[i] = value; len(d.Threads) > 0 && d.Threads[i] == 0 {
			running[i] = math.NaN()
		}
	}
	return running
}
