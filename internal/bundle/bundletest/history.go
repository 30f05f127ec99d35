package bundletest

import (
	"bytes"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
)

// A made-up history has a reading every 5 s, from 300 s before Noon until 10 s after it.
const historyFrom, historyTo, historyStep = -300, 10, 5

// Steps returns a series for a [QuietHistory]. It has the first value until a time, in seconds, and the
// value after that time until the next: Steps(0.1, -60, 2) goes from 0.1 to 2 a minute before Noon.
func Steps(first float64, timesAndValues ...float64) (series history.Series) {
	for from := float64(historyFrom); from < historyTo; from += historyStep {
		for len(timesAndValues) > 1 && from >= timesAndValues[0] {
			first, timesAndValues = timesAndValues[1], timesAndValues[2:]
		}
		series = append(series, first)
	}
	return series
}

// QuietHistory is of a node with 4 CPUs and 16 GiB on which nothing changes. Its daemons are the kubelet and containerd.
func QuietHistory() *history.File {
	file := &history.File{
		Began: Noon,
		Node: history.Node{
			CPUs: 4, TotalMemoryBytes: 16 << 30, Cores: Steps(1), MemoryBytes: Steps(6 << 30), OOMKills: Steps(0), Pods: Steps(30),
			CPUPressure: Steps(0.02), MemoryPressure: Steps(0), IOPressure: Steps(0),
		},
		Pods: []history.Pod{{UID: "web-0", Namespace: "shop", Name: "web-0", Cores: Steps(0.03), MemoryBytes: Steps(100 << 20)}},
	}
	for at := float64(historyFrom); at <= historyTo; at += historyStep {
		file.Times = append(file.Times, at)
	}
	for _, name := range []artifact.Daemon{artifact.Kubelet, artifact.Containerd} {
		file.Daemons = append(file.Daemons, history.Daemon{Name: name, Cores: Steps(0.03), RSSBytes: Steps(90 << 20), Threads: Steps(20), OpenFiles: Steps(80)})
	}
	return file
}

// History encodes a history.
func History(file *history.File) []byte {
	var text bytes.Buffer
	if err := history.Write(&text, file); err != nil {
		panic(err)
	}
	return text.Bytes()
}
